"""Small samples that come with the package, as paths for `remblai.io` and the commands."""

from pathlib import Path

__all__ = ["EUCLID_PSFS"]

EUCLID_PSFS = Path(__file__).with_name("euclid_psfs.fits")
"""15 Euclid-like PSFs of 48 × 48 pixels, from 550 to 900 nm, by examples/simulate_psfs.py."""
