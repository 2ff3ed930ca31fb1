import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from remblai import InputError, io
from remblai.io import streams

PLACES = 500 + np.arange(10) / 3
VALUES = np.random.default_rng(0).integers(1, 99, (2, 10))


def save(path, *columns, header="wavelength (nm),flux"):
    np.savetxt(path, np.column_stack(columns), "%.2f", ",", header=header, comments="")
    return path


@pytest.mark.parametrize("ndim", [None, 1])
@pytest.mark.parametrize("read", [io.read_histograms, io.read_stack, io.open_stack])
@pytest.mark.parametrize("places", [PLACES, PLACES[::-1]])
def test_positions_beside_values_are_a_signal_in_the_order_of_its_file(
    tmp_path, monkeypatch, read, ndim, places
):
    monkeypatch.setattr(streams, "_HELD_VALUES", 12)  # So that open_stack streams them.
    data = read([save(tmp_path / f"{i}.csv", places, VALUES[i]) for i in (0, 1)], ndim=ndim)
    assert_array_equal(data.masses[:], VALUES)
    assert_allclose(abs(data.space.axes[0]), places)


def test_signals_must_share_even_positions(tmp_path):
    first = save(tmp_path / "a.csv", PLACES, VALUES[0])
    for places, cause in (PLACES + 1, "other positions"), (np.geomspace(1, 9, 10), "uneven"):
        with pytest.raises(InputError, match=cause):
            io.read_histograms([first, save(tmp_path / "b.csv", places, VALUES[1])])
    assert io.read_histograms(tmp_path / "b.csv", ndim=2).masses.shape == (1, 10, 2)


def test_a_column_of_wavelengths_is_not_taken_for_mass(tmp_path):
    path = save(tmp_path / "a.csv", PLACES, *VALUES, *VALUES, header="Wavelength [nm],a,b,c,d")
    with pytest.raises(InputError, match="looks like positions"):
        io.read_stack(path)
