"""Point spread functions that vary with wavelength, and across the field.

Wavelengths are astropy quantities in any spectral unit, or plain numbers in nanometres.
"""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.apps.psf._compare import Comparison, Errors, compare
    from remblai.apps.psf._cube import fit
    from remblai.apps.psf._light import Bandpass
    from remblai.apps.psf._match import StarMatch, match_stars
    from remblai.apps.psf._model import ChromaticPSF
    from remblai.apps.psf._model_file import load
    from remblai.apps.psf._moments import Moments, moments
    from remblai.apps.psf._stars import fit_stars

__all__ = [
    "Bandpass",
    "ChromaticPSF",
    "Comparison",
    "Errors",
    "Moments",
    "StarMatch",
    "compare",
    "fit",
    "fit_stars",
    "load",
    "match_stars",
    "moments",
]
__getattr__ = lazy_attributes(
    __name__,
    {
        "Bandpass": "_light",
        "ChromaticPSF": "_model",
        "Comparison": "_compare",
        "Errors": "_compare",
        "Moments": "_moments",
        "StarMatch": "_match",
        "compare": "_compare",
        "fit": "_cube",
        "fit_stars": "_stars",
        "load": "_model_file",
        "match_stars": "_match",
        "moments": "_moments",
    },
)
