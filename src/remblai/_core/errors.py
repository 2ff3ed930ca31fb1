"""The two ways in which a call declines to answer."""

from typing import Any


class InputError(ValueError):
    """An argument or file cannot be used. The message names it, the fault and the mend."""


class ConvergenceError(RuntimeError):
    """A solver missed its tolerance. The message says what to change.

    Attributes
    ----------
    result
        The last iterate, in the form that the solver would have returned.
    """

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
