"""Data, a loss and a mixer: all that is needed to score atoms and weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from remblai._core.threads import spans
from remblai.learn._histograms import Histograms
from remblai.learn._losses import Loss
from remblai.learn._mixer import Gradients, Mixer
from remblai.learn._sketch import Picture


@dataclass(frozen=True)
class Problem:
    """The data to explain, and how."""

    data: Histograms
    loss: Loss
    mixer: Mixer
    pictures: tuple[Picture, ...]

    def losses(self, atoms: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the loss of each of the given rows."""
        losses = np.empty(len(rows))

        def score(batch: slice, masses: np.ndarray) -> None:
            losses[batch] = self.loss.compare(masses, self.data[rows[batch]])[0]

        self.mixer.visit(atoms, weights, score)
        return losses

    def gradients(self, atoms: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> Gradients:
        """Return the loss of each of the given rows, with the gradients."""
        return self.mixer.differentiate(
            atoms, weights, lambda batch, masses: self.loss.compare(masses, self.data[rows[batch]])
        )

    @cached_property
    def all_rows(self) -> np.ndarray:
        """The index of every row."""
        return np.arange(len(self.data))

    def spread(self, rows: np.ndarray) -> float:
        """Return the mean loss of explaining histograms by their mean: the scale of all losses."""
        mean = np.broadcast_to(rows.mean(axis=0), rows.shape)
        losses = [self.loss.compare(mean[part], rows[part])[0] for part in spans(len(rows), 16)]
        return max(
            float(np.concatenate(losses).mean()), 1e-12 * float((mean[0] ** self.loss.power).sum())
        )
