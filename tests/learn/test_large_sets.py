import tracemalloc

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal

from oracles.blobs import blob
from remblai import InputError, io, learn
from remblai.learn import WassersteinDictionary

CORNERS = np.array([(3, 3), (3, 9), (9, 6)])
PLANTED = np.random.default_rng(0).dirichlet(np.ones(3), 60)
BLOBS = np.stack([blob((12, 12), centre, 1.2) for centre in PLANTED @ CORNERS])
NOISY = BLOBS * np.random.default_rng(1).gamma(20, size=BLOBS.shape)


class Lazy:
    """Gives runs of rows and nothing else, as a file on disk might."""

    def __init__(self, values):
        self._values, self.shape, self.dtype, self.longest = values, values.shape, values.dtype, 0

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        self.longest = max(self.longest, len(self._values[rows]))
        return self._values[rows].copy()


def test_mini_batches_come_near_the_full_batch_error():
    full = WassersteinDictionary(3, n_steps=12, max_iter=40).fit(NOISY)
    batched = WassersteinDictionary(3, n_steps=12, max_iter=40, batch_size=10).fit(NOISY)
    start = WassersteinDictionary(3, n_steps=12, max_iter=1).fit(NOISY)
    errors = [model.reconstruction_err_ for model in (full, batched, start)]
    assert errors[1] - errors[0] < 0.3 * (errors[2] - errors[0])


def test_partial_fit_improves_and_goes_on_from_a_saved_model(tmp_path):
    model = WassersteinDictionary(3, n_steps=12, batch_size=10).partial_fit(NOISY[:10])
    first = model.score(NOISY[::3])
    model.save(tmp_path / "model.npz")
    model = learn.load(tmp_path / "model.npz").partial_fit(NOISY).partial_fit(NOISY)
    assert model.score(NOISY[::3]) > 0.7 * first
    assert model.n_iter_ == 13
    residuals = model.inverse_transform(model.weights_) - NOISY / NOISY.sum((1, 2), keepdims=True)
    assert model.reconstruction_err_ == pytest.approx((residuals**2).sum() / 2)
    with pytest.raises(InputError, match="features"):
        model.partial_fit(NOISY[:, :5])


@pytest.mark.parametrize(("noise", "helps"), [(0, True), (0.1, False)])
def test_a_rehearsal_on_a_few_data_is_kept_only_if_it_helps_all(
    noise, helps, monkeypatch, tmp_path
):
    data = np.stack([blob((24,), 7 + 9 * t, 1.5 + t) for t in np.linspace(0, 1, 30)])
    data *= 1 + noise * np.random.default_rng(0).uniform(-2, 2, data.shape)
    monkeypatch.setattr("remblai.learn._fit._CHEAP", 0)
    monkeypatch.setattr("remblai.learn._fit._REHEARSAL", 40)
    errors = []

    def watch(snapshot):
        errors.append(snapshot.error)
        return snapshot.iteration in (9, 40)

    model = WassersteinDictionary(callback=watch, checkpoint=tmp_path / "fit.npz")
    model.fit(data).fit(data)
    assert (np.diff(errors) <= 0).all()
    assert (len(errors) < 40) == helps


def test_lazy_arrays_are_streamed_to_the_same_model(monkeypatch):
    expected = WassersteinDictionary(max_iter=2, n_steps=3).fit(NOISY)
    monkeypatch.setattr("remblai.learn._histograms._RESIDENT_CELLS", 0)
    monkeypatch.setattr("remblai.learn._histograms._CHUNK_CELLS", 1000)
    lazy = Lazy(NOISY)
    assert_array_equal(
        WassersteinDictionary(max_iter=2, n_steps=3).fit(lazy).components_, expected.components_
    )
    lazy.longest = 0
    assert_allclose(expected.transform(lazy), expected.weights_, atol=1e-6)
    assert lazy.longest < len(NOISY) / 3


def test_a_memory_map_is_never_read_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("REMBLAI_NUM_THREADS", "1")
    np.save(tmp_path / "many.npy", np.tile(NOISY.astype(np.float32), (600, 1, 1)))
    mapped, sizes = np.load(tmp_path / "many.npy", mmap_mode="r"), []

    def stop(_):
        sizes.append(tracemalloc.get_traced_memory()[1])
        raise KeyboardInterrupt

    WassersteinDictionary(n_steps=1, max_iter=1).fit(mapped[:9])  # Imports and compiles.
    tracemalloc.start()
    with pytest.raises(KeyboardInterrupt):
        WassersteinDictionary(n_steps=1, batch_size=32, callback=stop).fit(mapped)
    tracemalloc.stop()
    assert sizes[0] < mapped.nbytes / 2


@pytest.mark.parametrize("names", [["a.npy"], ["a.fits"], ["a.npz"], ["a.fits", "b.npy", "c.fits"]])
def test_a_large_stack_stays_in_its_files_and_reads_the_same(names, tmp_path, monkeypatch):
    values = (NOISY - 1e-3).astype(np.float32)
    values[7, 2, 2] = np.nan
    writers = {".npy": np.save, ".fits": fits.writeto, ".npz": np.savez}
    paths = [tmp_path / name for name in names]
    for path, part in zip(paths, np.split(values, len(paths)), strict=True):
        writers[path.suffix](path, part)
    monkeypatch.setattr("remblai.io.streams._HELD_VALUES", 100)

    lazy, whole = io.open_stack(paths, fill=2), io.read_stack(paths, fill=2)
    assert not isinstance(lazy.masses, np.ndarray)
    assert_array_equal(lazy.masses[5:47], whole.masses[5:47])
    assert (lazy.names, lazy.space, lazy.masses.shape) == (whole.names, whole.space, values.shape)
    assert lazy.clipped == pytest.approx(whole.clipped)
    with pytest.raises(InputError, match="#7 has 1 blank"):
        io.open_stack(paths)


def test_data_that_arrive_one_by_one_do_not_ruin_a_good_start():
    images = np.stack([blob((14, 18), (7, x), 1.2 + x / 12) for x in np.linspace(4, 13, 7)])
    model = WassersteinDictionary(n_steps=12).partial_fit(images)
    first = model.score(images)
    for index in range(100):
        model.partial_fit(images[[index % 7]])
    assert model.score(images) > first


def test_partial_fit_refuses_too_few_first_data_and_another_number_of_atoms():
    with pytest.raises(InputError, match="too few to start"):
        WassersteinDictionary().partial_fit(NOISY[:1])
    model = WassersteinDictionary(n_steps=2).partial_fit(NOISY[:2])
    with pytest.raises(InputError, match="n_components was 2"):
        model.set_params(n_components=3).partial_fit(NOISY)
