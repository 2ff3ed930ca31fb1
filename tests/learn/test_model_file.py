import json

import numpy as np
import pytest

import remblai
from oracles.blobs import blob
from remblai import Grid, learn

DATA = np.stack([blob((8, 12), (4, x), 1.3) for x in (3, 4.5, 6, 8)])


@pytest.fixture
def saved(tmp_path):
    learn.WassersteinDictionary(max_iter=2).fit(DATA).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("space", [None, Grid((8, 12), (2, 0.5), 3, (False, True))])
def test_the_reloaded_model_gives_the_reported_error(tmp_path, space, dtype):
    data = (100 * DATA).astype(dtype)
    model = learn.WassersteinDictionary(np.int64(2), space=space, max_iter=10).fit(data)
    model.save(tmp_path / "model")
    loaded = learn.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert (loaded.space_, loaded.convergence_) == (model.space_, model.convergence_)
    np.testing.assert_array_equal(loaded.transform(data), model.weights_)
    error = ((loaded.inverse_transform(loaded.weights_) - DATA) ** 2).sum() / 2
    assert error == pytest.approx(loaded.reconstruction_err_, rel=1e4 * float(np.finfo(dtype).eps))
    assert loaded.reconstruction_err_ == model.reconstruction_err_


def test_a_callback_and_a_generator_are_left_out(tmp_path):
    options = {"callback": lambda _: True, "random_state": np.random.default_rng(0)}
    learn.WassersteinDictionary(**options).fit(DATA).save(tmp_path / "model.npz")
    loaded = learn.load(tmp_path / "model.npz")
    assert (loaded.callback, loaded.random_state) == (None, None)


def test_a_cut_or_corrupted_file_is_refused_or_unharmed(saved):
    whole, atoms = saved.read_bytes(), learn.load(saved).components_
    for length in range(0, len(whole), 211):
        saved.write_bytes(whole[:length])
        with pytest.raises(remblai.InputError, match="damaged"):
            learn.load(saved)
    for at in [*range(0, len(whole), 97), *range(len(whole) - 200, len(whole))]:
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            loaded = learn.load(saved)
        except remblai.InputError:
            continue
        np.testing.assert_array_equal(loaded.components_, atoms)


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 99}, {}, "upgrade remblai"),
        ({"kind": "chromatic PSF"}, {}, "holds a chromatic PSF"),
        ({"blur": -1}, {}, "blur must be"),
        ({}, {"atoms": np.ones((2, 3, 3))}, "an atom has shape"),
        ({}, {"atoms": np.full((2, 8, 12), np.nan)}, "NaN"),
        ({}, {"atoms": np.array([{}], object)}, "damaged"),
        ({}, {"weights": np.ones((4, 3))}, "weights has shape"),
    ],
)
def test_an_inconsistent_file_is_refused(saved, header, arrays, message):
    with np.load(saved, allow_pickle=False) as file:
        contents = dict(file)
    contents["header"] = json.dumps(json.loads(contents["header"].item()) | header)
    np.savez(saved, **contents | arrays)
    with pytest.raises(remblai.InputError, match=message):
        learn.load(saved)
