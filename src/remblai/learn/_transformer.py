"""What the dictionary and the coder share as scikit-learn transformers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from remblai._core.arrays import Array
from remblai.learn._histograms import Histograms


class HistogramTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A scikit-learn transformer from histograms to the weights of atoms."""

    def transform(self, X: Any, mask: Any = None) -> Array:
        """Return a row of weights for each datum. `mask` is True where observed."""
        return self._explain(X, mask)[0]

    def score(self, X: Any, y: Any = None, mask: Any = None) -> float:
        """Return minus the mean loss of the data's reconstructions, so that higher is better."""
        weights, error = self._explain(X, mask)
        return -error / weights.shape[0]

    @abstractmethod
    def _explain(self, X: Any, mask: Any) -> tuple[Array, float]:
        """Return the weights of the data, and the sum of their losses."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def with_empty_rows(weights: np.ndarray, data: Histograms) -> np.ndarray:
    """Return weights for all the rows given, equal ones for those that were left out."""
    whole = np.full((data.n_given, weights.shape[1]), 1 / weights.shape[1])
    whole[data.kept] = weights
    return whole
