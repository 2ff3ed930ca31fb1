"""``remblai stipple``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import remblai
from remblai.cli import files, options, reports
from remblai.io import formats


def stipple(
    photo: Annotated[Path, Argument(metavar="PHOTO", help="The picture to draw.")],
    output: Annotated[Path, Option("--output", "-o", help="A .svg, .png or .csv to write.")],
    dots: Annotated[int, Option("--dots", "-n", min=1, help="How many dots.")] = 10_000,
    ink: Annotated[
        Literal["dark", "light"], Option(help="Black dots on white, or white dots on black.")
    ] = "dark",
    size: Annotated[float, Option(help="Scales the dots' radius.")] = 1.0,
    width: Annotated[
        int | None, Option(min=1, help="A PNG's width. By default, enough for round dots.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the random choices.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Draw a picture with equal dots, spread as blue noise."""
    files.check_output(output, [".svg", ".png", ".csv"], [photo])
    image = remblai.io.read_photo(photo).in_profile(None)
    if image.pixels.dtype.kind == "f":
        image = image.in_depth("u2")
    if width is not None:
        remblai.apps.stipple.drawn_shape(image.pixels.shape, width)

    drawing = remblai.apps.stipple.dots(
        image.bands(), dots, light=ink == "light", size=size, rng=seed
    )
    if formats.has_suffix(output, [".svg"]):
        remblai.io.write_dots(output, drawing.points, drawing.radius, drawing.shape, drawing.light)
    elif formats.has_suffix(output, [".png"]):
        remblai.io.write_photo(output, remblai.io.Photo(drawing.render(width)).in_depth("u1"))
    else:
        remblai.io.write_cloud(output, drawing.points[:, ::-1] + 0.5)
    reports.report(
        f"Wrote {output}: {dots:,} dots of radius {drawing.radius:.3g} pixels.",
        as_json,
        n_dots=dots,
        radius=drawing.radius,
        capacity_error=drawing.capacity_error,
        convergence=drawing.convergence,
        output=output,
    )
