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
    ink: Annotated[
        Literal["auto", "light", "dark"],
        Option(help="How mass is drawn in PNGs. 'auto' is as in the model's own pictures."),
    ] = "auto",
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Turn rows of weights into histograms."""
    dictionary = remblai.learn.load(model).set_params(device=device)
    space = dictionary.space_
    files.check_stack_output(output, len(space.shape), [model, weights])
    rows = remblai.io.read_weights(weights, len(dictionary.components_))

    masses = dictionary.inverse_transform(rows).reshape(-1, *space.shape)
    remblai.io.write_stack(
        output,
        masses,
        ink=dictionary.ink_ if ink == "auto" else ink,
        spacing=getattr(space, "spacing", None),
        affine=dictionary.affine_,
    )
    reports.report(f"Wrote {output}.", as_json, shape=masses.shape, output=output)
