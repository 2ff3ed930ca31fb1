"""``remblai demo``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import remblai
from remblai.cli import options
from remblai.cli.learn import learn


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("demo"),
    max_iter: options.MaxIter = None,
    as_json: options.Json = False,
) -> None:
    """Learn two atoms from a bundled cube of Euclid-like PSFs."""
    output.mkdir(parents=True, exist_ok=True)
    learn([remblai.datasets.EUCLID_PSFS], output / "psf.npz", max_iter=max_iter, as_json=as_json)
