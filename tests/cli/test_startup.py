import subprocess
import sys

SCRIPT = """
import sys
from remblai.cli import startup

with startup.lean():
    import sklearn.base
    assert "scipy.stats.distributions" not in sys.modules
    import numpy, scipy
    numpy.testing.assert_equal(scipy.stats.rankdata([7, 5]), [2, 1])
    from numpy.f2py.auxfuncs import isarray
    assert sys.modules["scipy.stats"] is scipy.stats and scipy.stats.__file__
"""


def test_postponed_modules_are_loaded_when_used_and_not_before():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
