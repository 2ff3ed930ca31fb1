"""Write a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from remblai._core.errors import InputError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path to write to, which replaces `path` only if the block succeeds.

    The draft's name ends like the final one, for writers that choose a format by extension.
    """
    final = Path(path).resolve()
    if final.exists() and not final.is_file():
        raise InputError(f"{path} is a folder, a device or a pipe; name a plain file")
    draft = final.with_name(f".{secrets.token_hex(4)}-{final.name}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
