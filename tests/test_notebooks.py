import sys
from io import BytesIO

import numpy as np
from PIL import Image

from remblai import Barycenter, Convergence
from remblai.plot.figure import Figure


def test_a_result_is_a_table_whose_text_stays_text():
    table = Barycenter(np.zeros((40, 50)), Convergence(True, 3, 0.5))._repr_html_()
    assert "<th>masses</th>" in table
    assert "&lt;40 x 50 float64&gt;" in table
    assert "points" not in table


def test_a_figure_is_a_picture_without_pyplot(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with Image.open(BytesIO(Figure(figsize=(2, 1), dpi=50)._repr_png_())) as picture:
        assert picture.size == (100, 50)


def test_small_arrays_are_shown_by_their_values():
    shown = repr(Barycenter(np.array([0.25, 1 / 3]), Convergence(True, 3, 0.5), np.eye(2)))
    assert "masses=[0.25, 0.333333]" in shown
    assert "points=[[1, 0], [0, 1]]" in shown
