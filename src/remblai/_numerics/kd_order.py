"""An order of points that keeps neighbours together."""

import numpy as np


def kd_order(points: np.ndarray) -> np.ndarray:
    """Return an order in which every aligned run of 2^k points is a cell of a kd-tree."""
    order, size = np.arange(len(points)), 1 << (len(points) - 1).bit_length()
    while size > 8:
        whole = len(order) // size * size
        for cells in (order[:whole].reshape(-1, size), order[None, whole:]):
            if len(cells) and cells.shape[1] > size // 2:
                coordinates = np.stack([axis[cells] for axis in points.T])
                widest = coordinates[np.ptp(coordinates, axis=2).argmax(axis=0), range(len(cells))]
                cells[:] = np.take_along_axis(cells, widest.argpartition(size // 2, axis=1), axis=1)
        size //= 2
    return order
