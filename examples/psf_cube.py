"""A chromatic PSF from a cube.

Fitted to every other plane of a simulated telescope, the model predicts the planes between them.
"""

from remblai import datasets, io, plot
from remblai.apps import psf

cube, wavelengths, _ = io.read_psf_cube(datasets.EUCLID_PSFS)
model = psf.fit(cube[::2], wavelengths[::2])
figure = plot.psf(psf.compare(model, cube, wavelengths))
figure.savefig("psf_cube.png")
