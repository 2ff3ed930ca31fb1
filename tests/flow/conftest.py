import numpy as np
import pytest
import trimesh

from remblai import Mesh


@pytest.fixture(scope="session")
def ball():
    def make(level):
        sphere = trimesh.creation.icosphere(level)
        return Mesh(sphere.vertices, sphere.faces)

    return make


@pytest.fixture(scope="session")
def sheet():
    """A flat mesh of `rows` × `columns` squares, one unit high."""

    def make(rows, columns):
        index = np.arange((rows + 1) * (columns + 1)).reshape(rows + 1, -1)
        a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
        faces = np.concatenate([np.stack(corners, -1) for corners in ((a, b, c), (a, c, d))])
        return Mesh(np.indices(index.shape).reshape(2, -1).T[:, ::-1] / rows, faces.reshape(-1, 3))

    return make
