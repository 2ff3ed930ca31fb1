"""Tabulated isotropic materials: read, write, render, and interpolate so that highlights move."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.apps.brdf._interpolate import interpolate
    from remblai.apps.brdf._merl import read_merl, write_merl
    from remblai.apps.brdf._samples import from_samples
    from remblai.apps.brdf._table import BRDF, from_function

__all__ = ["BRDF", "from_function", "from_samples", "interpolate", "read_merl", "write_merl"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "BRDF": "_table",
        "from_function": "_table",
        "from_samples": "_samples",
        "interpolate": "_interpolate",
        "read_merl": "_merl",
        "write_merl": "_merl",
    },
)
