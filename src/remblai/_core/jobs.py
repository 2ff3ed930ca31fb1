"""Run many independent solves under one progress bar."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from remblai._core.progress import progress
from remblai._core.threads import parallel_fold, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_CELLS = 2**13  # A solve of this size takes a fraction of a second.


def solve_each(
    solve: Callable[[Item], Result], items: Sequence[Item], description: str, cells: int
) -> list[Result]:
    """Return ``[solve(item) for item in items]``, for measures of up to `cells` cells.

    Short solves share the threads. Long ones take turns, since Ctrl-C reaches only one thread.
    """
    if len(items) == 1:
        return [solve(items[0])]
    results: list[Result] = []
    with progress(description, len(items)) as report:

        def keep(result: Result) -> None:
            results.append(result)
            report.update(len(results))

        parallel_fold(solve, items, keep, thread_count() if cells <= _MOST_CELLS else 1)
    return results
