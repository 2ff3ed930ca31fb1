"""Files in and out. A file gives the values that it holds, or an error that names the cause."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.io.histograms import Histograms, read_histograms, read_stack
    from remblai.io.outputs import write_histogram, write_stack
    from remblai.io.weights import read_weights, write_weights

__all__ = [
    "Histograms",
    "read_histograms",
    "read_stack",
    "read_weights",
    "write_histogram",
    "write_stack",
    "write_weights",
]

__getattr__ = lazy_attributes(
    __name__,
    {
        "Histograms": "histograms",
        "read_histograms": "histograms",
        "read_stack": "histograms",
        "read_weights": "weights",
        "write_histogram": "outputs",
        "write_stack": "outputs",
        "write_weights": "weights",
    },
)
