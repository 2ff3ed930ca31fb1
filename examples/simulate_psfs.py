"""Simulate the bundled cube of Euclid-like PSFs with GalSim (Rowe et al. 2015).

    python examples/simulate_psfs.py src/remblai/datasets/euclid_psfs.fits

The optics alone, with no detector or noise: a 1.2 m mirror with a central obscuration and three
struts. The aberrations are arbitrary, and fixed in nanometres, so they weaken towards the red.
"""

import sys

import galsim
import numpy as np
from astropy.io import fits

DIAMETER = 1.2  # m
PIXEL = 0.02  # arcsec, a fifth of a detector pixel
SIDE = 48
FIRST, STEP, COUNT = 550.0, 25.0, 15  # nm
ABERRATIONS = np.array([0, 0, 0, 0, 18, -12, 14, 10, 9, 0, 0, 8])  # nm, by Noll index

APERTURE = galsim.Aperture(
    diam=DIAMETER,
    lam=FIRST,
    obscuration=0.33,
    nstruts=3,
    strut_thick=0.02,
    strut_angle=20 * galsim.degrees,
    pupil_plane_scale=DIAMETER / 256,
    pupil_plane_size=4 * DIAMETER,
)


def draw(wavelength):
    psf = galsim.OpticalPSF(
        lam=wavelength,
        diam=DIAMETER,
        aper=APERTURE,
        aberrations=ABERRATIONS / wavelength,
        interpolant="lanczos9",
    )
    pixels = psf.drawImage(nx=SIDE, ny=SIDE, scale=PIXEL, method="no_pixel").array
    return pixels / pixels.sum()


if __name__ == "__main__":
    cube = np.stack([draw(FIRST + STEP * index) for index in range(COUNT)])
    header = fits.Header(
        {"CTYPE3": "WAVE", "CUNIT3": "nm", "CRPIX3": 1.0, "CRVAL3": FIRST, "CDELT3": STEP}
    )
    header["PIXSCALE"] = (PIXEL, "arcsec per pixel")
    header["COMMENT"] = f"Simulated with GalSim {galsim.__version__}; not Euclid Consortium data."
    fits.writeto(sys.argv[1], cube.astype(np.float32), header, overwrite=True)
