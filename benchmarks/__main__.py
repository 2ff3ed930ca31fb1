"""Time remblai beside its rivals: python -m benchmarks [AREA...] [--write]."""

import argparse
import os
import pkgutil
import platform
import sys
from importlib import import_module
from pathlib import Path

from benchmarks import harness
from remblai._core.threads import thread_count

HERE = Path(__file__).parent
DOCUMENT = HERE.parent / "docs" / "benchmarks.md"
# These pin OpenBLAS to an older processor's kernels, which would halve the rivals' speed.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def areas():
    modules = (module.name for module in pkgutil.iter_modules([str(HERE)]))
    return [name for name in modules if name != "harness" and not name.startswith("_")]


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def run(area):
    """Print an area's table as its rows arrive, and return it."""
    lines = [harness.TABLE_HEAD]
    print(f"\n{area}\n\n{harness.TABLE_HEAD}", flush=True)
    for row in import_module(f"benchmarks.{area}").rows():
        lines.append(harness.table_line(row))
        print(lines[-1], flush=True)
    lines.append(f"\n`make bench ARGS={area}` on {thread_count()} threads of {processor()}.")
    return "\n".join(lines)


def main():
    if any(name in os.environ for name in HANDICAPS):
        environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        os.execve(sys.executable, sys.orig_argv, environment)

    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(areas())}; by default all")
    parser.add_argument("--write", action="store_true", help="store the tables in the docs")
    options = parser.parse_args()
    if unknown := sorted(set(options.areas) - set(areas())):
        parser.error(f"no area is named {unknown[0]}; there are {', '.join(areas())}")

    for area in options.areas or areas():
        try:
            table = run(area)
        except harness.MissingDataError as reason:
            print(f"Skipped {area}: {reason}", file=sys.stderr)
            continue
        if options.write:
            document = DOCUMENT.read_text(encoding="utf-8")
            DOCUMENT.write_text(harness.with_section(document, area, table), encoding="utf-8")


if __name__ == "__main__":
    main()
