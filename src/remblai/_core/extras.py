"""Import an optional dependency, or say how to install it."""

from importlib import import_module
from typing import Any

from remblai._core.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed. The message holds the command that installs it."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Return `module`, which the project's `extra` installs and `purpose` needs.

    Examples
    --------
    >>> import_extra("OpenEXR_", "exr", "reading sky.exr")  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    MissingExtraError: reading sky.exr needs OpenEXR_; run pip install OpenEXR_, or ...
    """
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise MissingExtraError(
            f"{purpose} needs {package}; run pip install {package}, "
            f'or pip install ".[{extra}]" in a clone of remblai'
        ) from None
