"""The Rayleigh-Taylor instability.

A heavy fluid falls through a light one. Particles keep their volume, and the energy holds.
"""

from remblai import apps, plot

motion = apps.fluid.simulate(apps.fluid.rayleigh_taylor(2000), duration=0.9, n_frames=16)

figure = plot.fluid(motion)
figure.savefig("fluid.png")
