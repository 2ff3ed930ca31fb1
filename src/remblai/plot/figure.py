"""The figure that every plot returns."""

from io import BytesIO

import matplotlib.figure


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure that a notebook shows even if pyplot has never been used."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
