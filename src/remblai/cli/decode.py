"""``remblai decode``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import remblai
from remblai.cli import files, options, reports


def decode(
    model: options.Model,
    weights: Annotated[
        Path, Argument(metavar="WEIGHTS", help="A table or array with one column for each atom.")
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", help="A .fits, .npy, .npz, .tif, .nii or a new folder for PNGs."),
    ],
    ink: Annotated[Literal["light", "dark"], Option(help="How mass is drawn in PNGs.")] = "light",
    as_json: options.Json = False,
) -> None:
    """Turn rows of weights into histograms of unit mass."""
    dictionary = remblai.learn.load(model)
    files.check_stack_output(output, dictionary.space_.ndim, [model, weights])
    rows = remblai.io.read_weights(weights, len(dictionary.components_))

    masses = dictionary.inverse_transform(rows)
    remblai.io.write_stack(output, masses, ink=ink, spacing=dictionary.space_.spacing)
    reports.report(f"Wrote {output}.", as_json, shape=masses.shape, output=output)
