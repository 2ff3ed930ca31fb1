import os

import pytest

from remblai import InputError
from remblai._core.atomic import atomic_path


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "model.npz"
    path.write_text("old")

    def write_half():
        with atomic_path(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.npz", "old")]


def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.npy")
    with pytest.raises(InputError, match="pipe"), atomic_path(pipe) as draft:
        draft.write_text("new")
    assert pipe.is_fifo()
