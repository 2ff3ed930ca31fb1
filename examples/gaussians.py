"""Transport between Gaussians.

Every stage is a Gaussian, in closed form, even on the way to one that is flat.
"""

from remblai import Gaussian, gaussian, plot

source, target = Gaussian([0, 0], [[1, 0.8], [0.8, 1]]), Gaussian([9, 0], [[1, -2], [-2, 4]])

figure = plot.transport(gaussian.transport(source, target))
figure.savefig("gaussians.png")
