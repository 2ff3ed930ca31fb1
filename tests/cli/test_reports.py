import subprocess
import sys

import pytest

import remblai


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (remblai.InputError("a is bad;\nmend it"), 2, "a is bad; mend it"),
        (PermissionError(13, "Permission denied", "a.png"), 2, "a.png: Permission denied"),
        (MemoryError(), 2, "out of memory; use fewer or smaller inputs"),
        (remblai.ConvergenceError("raise max_iter"), 1, "raise max_iter"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_failure_is_one_line_and_a_status(run, monkeypatch, error, status, line):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(remblai.io, "read_histograms", fail)
    result = run("barycenter a.png b.png -o c.png", status)
    assert (result.stdout, result.stderr) == ("", f"remblai: {line}\n")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "remblai", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "barycenter" in result.stdout
    assert "typer" in imported
    assert not imported & {"astropy", "matplotlib", "nibabel", "numba", "pyvips", "scipy"}


def test_version(run):
    assert run("--version").stdout.strip() == remblai.__version__
