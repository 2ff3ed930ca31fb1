"""Saved models: versioned, pickle-free ``.npz`` files of arrays and one JSON header."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from remblai._core.atomic import atomic_path
from remblai._core.errors import InputError

_MOST_BYTES = 2**33
_DAMAGE = (
    KeyError,
    TypeError,
    ValueError,
    IndexError,
    EOFError,
    MemoryError,
    OSError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


def write(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, Any],
) -> None:
    """Write a model to exactly this path, whole or not at all."""
    text = json.dumps(
        {"kind": kind, "version": version, **header}, default=lambda value: value.tolist()
    )
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.array(text), allow_pickle=False, **arrays)


@contextmanager
def read(
    path: str | os.PathLike[str], kind: str, newest: int
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield a model's header and arrays. Whatever the block finds missing or wrong is damage."""
    with Path(path).open("rb") as file:
        with _reporting_damage(path, kind):
            arrays: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if sum(entry.file_size for entry in arrays.zip.infolist()) > _MOST_BYTES:
                raise ValueError(f"it unpacks to more than {_MOST_BYTES >> 30} GB")
            header = json.loads(arrays["header"].item())
            found, version = header["kind"], int(header["version"])
        if found != kind:
            raise InputError(f"{path} holds a {found}, not a {kind}")
        if version > newest:
            raise InputError(
                f"{path} has format version {version}, but this remblai reads up to {newest}; "
                "upgrade remblai"
            )
        with _reporting_damage(path, kind):
            yield header, arrays


@contextmanager
def _reporting_damage(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as fault:
        raise InputError(f"{path} is not a saved {kind}, or is damaged: {fault}") from None
