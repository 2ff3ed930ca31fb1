"""Spare a short command the start-up work that it has no use for."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

# scikit-learn and SciPy import these and never call them for us: a third of `encode`'s time.
_UNUSED = ("scipy.stats", "numpy.f2py", "numpy.testing")


@contextmanager
def lean() -> Iterator[None]:
    """Tune a process that runs one command and ends."""
    for name in _UNUSED:
        postpone(name)
    # Imports make most of a command's objects, and these live to its end. Searching them for
    # cycles, on the way and at exit, would take a quarter of a short command's time.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    try:
        yield
    finally:
        gc.freeze()


def postpone(name: str) -> None:
    """Let ``import name`` pass at once, and load the submodule when something is taken from it.

    importlib's `LazyLoader` will not do: the import statement itself sets that off.
    """

    class StandIn(ModuleType):
        def __getattr__(self, attribute: str) -> Any:
            if attribute == "__file__":  # `inspect` asks every module for this.
                raise AttributeError(attribute)
            if sys.modules.get(name) is self:
                del sys.modules[name]
            return getattr(import_module(name), attribute)

    package, _, child = name.rpartition(".")
    setattr(import_module(package), child, sys.modules.setdefault(name, StandIn(name)))
