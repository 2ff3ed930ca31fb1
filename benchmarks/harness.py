"""What every benchmark uses: timing, peak memory, the data folder and the table."""

import math
import multiprocessing
import os
import re
import resource
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One case: our figure beside each rival's, in one `unit` of which less is better."""

    case: str
    ours: float
    rivals: Mapping[str, float] = field(default_factory=dict)
    note: str = ""
    unit: str = "s"


class MissingDataError(Exception):
    """An area needs the sample data, and is skipped without it."""


def data_path(*parts):
    """Return a path in the folder of sample data."""
    folder = os.environ.get("REMBLAI_DATA")
    if not folder or not Path(folder, *parts).exists():
        raise MissingDataError(f"set REMBLAI_DATA to a folder that holds {Path(*parts)}")
    return Path(folder, *parts)


def best_time(call, *, repeats=5, budget=10.0, warm_up=True):
    """Return the fewest seconds that `call()` took, and its result.

    An untimed call first pays for compilation. Repeats stop once they have spent `budget` seconds.
    """
    if warm_up:
        call()
    times = []
    while not times or (len(times) < repeats and sum(times) < budget):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def isolated(function, *arguments):
    """Call a module-level function in a fresh process, free of other libraries' thread pools."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory(function, *arguments):
    """Return an `isolated` call's peak resident megabytes, imports included, and its result."""
    return isolated(_with_peak_memory, function, *arguments)


def _with_peak_memory(function, *arguments):
    result = function(*arguments)
    # Linux's ru_maxrss starts from the parent's peak, whereas VmHWM is this process's own.
    if (status := Path("/proc/self/status")).exists():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6, result
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result


TABLE_HEAD = "| Case | remblai | Rivals | Best rival ÷ remblai | Notes |\n|---|--:|---|--:|---|"


def table_line(row):
    """Return a row as a line of the Markdown table under `TABLE_HEAD`."""
    rivals = ", ".join(f"{name} {_figure(value, row.unit)}" for name, value in row.rivals.items())
    ratio = ""
    if row.rivals:
        ratio = f"{min(row.rivals.values()) / row.ours if row.ours else math.inf:,.1f}×"
    return f"| {row.case} | {_figure(row.ours, row.unit)} | {rivals} | {ratio} | {row.note} |"


def _figure(value, unit):
    if unit == "s" and value < 1:
        value, unit = value * 1e3, "ms"
    return (f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}").strip()


def with_section(document, area, text):
    """Return a document with `text` between the area's markers, which are appended if missing."""
    start, end = f"<!-- {area}: start -->", f"<!-- {area}: end -->"
    if start not in document:
        document = f"{document.rstrip()}\n\n## {area.capitalize()}\n\n{start}\n{end}\n"
    before, _, rest = document.partition(start)
    return f"{before}{start}\n{text}\n{end}{rest.split(end, 1)[1]}"
