"""``remblai barycenter``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import remblai
from remblai._core import checks
from remblai.cli import files, options, reports
from remblai.io.outputs import suffixes


def barycenter(
    inputs: options.Inputs,
    output: Annotated[
        Path, Option("--output", "-o", help="A .png, .npy, .fits, .tif, .nii or .csv to write.")
    ],
    weights: Annotated[
        str | None, Option(help="One for each input, as in 0.3,0.7. By default, equal.")
    ] = None,
    blur: options.Blur = None,
    debias: Annotated[bool, Option(help="Undo the blur in the result.")] = True,
    max_iter: options.MaxIter = None,
    tol: options.Tol = None,
    ndim: options.Ndim = None,
    ink: options.Ink = "auto",
    fill: options.Fill = None,
    as_json: options.Json = False,
) -> None:
    """Average images, volumes or signals by moving their mass."""
    data = remblai.io.read_histograms(inputs, ndim=ndim, ink=ink, fill=fill)
    files.check_several(data.names)
    files.check_output(output, suffixes(data.space.ndim), inputs)
    listed = None if weights is None else options.numbers(weights, "--weights")
    shares = checks.mixture_weights(listed, len(data.masses), "--weights")
    reports.describe(data)

    result = remblai.entropic.barycenter(
        data.masses,
        shares,
        space=data.space,
        debias=debias,
        **options.given(blur=blur, max_iter=max_iter, tol=tol),
    )
    remblai.io.write_histogram(
        output, result.masses, ink=data.ink, spacing=data.space.spacing, affine=data.affine
    )
    reports.report(
        f"Wrote {output} after {result.convergence.iterations} iterations.",
        as_json,
        weights=shares,
        convergence=result.convergence,
        clipped=data.clipped,
        output=output,
    )
