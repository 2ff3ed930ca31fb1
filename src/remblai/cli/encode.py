"""``remblai encode``."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

import remblai
from remblai._core.errors import InputError
from remblai.cli import files, options, reports
from remblai.io.weights import SUFFIXES


def encode(
    model: options.Model,
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The weights to write, .csv or .npy. By default, printed."),
    ] = None,
    ink: options.Ink = "auto",
    fill: options.Fill = None,
    as_json: options.Json = False,
) -> None:
    """Find the weights with which a model's atoms best reproduce each datum."""
    dictionary = remblai.learn.load(model)
    if output:
        files.check_output(output, SUFFIXES, [model, *inputs])
    space = dictionary.space_
    data = remblai.io.read_stack(inputs, ndim=space.ndim, ink=ink, fill=fill)
    respaced = data.affine is not None and not np.allclose(data.space.spacing, space.spacing, 1e-4)
    if data.space.shape != space.shape or respaced:
        raise InputError(
            f"{data.names[0]} has shape {data.space.shape} and spacing {data.space.spacing} but "
            f"{model} has {space.shape} and {space.spacing}; crop, pad or resample the data"
        )
    reports.describe(data)

    weights = dictionary.transform(data.masses)
    if output:
        remblai.io.write_weights(output, weights)
        summary = f"Wrote {output}."
    else:
        summary = "\n".join(",".join(f"{weight:.6f}" for weight in row) for row in weights)
    reports.report(
        summary, as_json, weights=weights, names=data.names, clipped=data.clipped, output=output
    )
