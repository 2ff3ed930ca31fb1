"""Progress bars and notices, on stderr and only when it is a terminal."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_QUIET_SECONDS = 0.5
_terminal = threading.Lock()  # The outermost job owns the terminal; nested ones stay silent.


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@cache
def announce(message: str) -> None:
    """Say something once per process."""
    if _on_terminal():
        print(message, file=sys.stderr)


class Progress:
    """A bar that appears once its job has run long enough to need one."""

    def __init__(self, description: str, total: float | None, visible: bool) -> None:
        self._description, self._total, self._visible = description, total, visible
        self._started = time.monotonic()
        self._bar: Any = None

    def update(self, completed: float, detail: str = "") -> None:
        """Report how much is done, with a few words such as the current error."""
        if not self._visible or time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if self._bar is None:
            self._bar = _start_bar(self._description, self._total)
        self._bar.update(self._bar.task_ids[0], completed=completed, detail=detail)

    def close(self) -> None:
        """Remove the bar."""
        if self._bar is not None:
            self._bar.stop()


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Progress]:
    """Show the progress of a job of `total` units, or of unknown length."""
    visible = _on_terminal() and _terminal.acquire(blocking=False)
    report = Progress(description, total, visible)
    try:
        yield report
    finally:
        report.close()
        if visible:
            _terminal.release()


def _start_bar(description: str, total: float | None) -> Any:
    from rich import progress as bars
    from rich.console import Console

    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(description, total=total, detail="")
    bar.start()
    return bar
