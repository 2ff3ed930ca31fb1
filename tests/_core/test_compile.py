import os
import shutil
import subprocess
import sys
from pathlib import Path

import remblai

CALLER = """
from remblai._core.compile import compiled
from remblai.callee import constant

@compiled
def answer():
    return constant()
"""
CALLEE = """
from remblai._core.compile import step
from remblai.constants import VALUE

@step
def constant():
    return VALUE
"""
REPORT = "from remblai.caller import answer; print(answer(), len(answer.stats.cache_hits))"


def test_the_cache_is_used_until_a_distant_constant_changes_or_it_is_damaged(tmp_path):
    package, cache = tmp_path / "remblai", tmp_path / "cache"
    shutil.copytree(Path(remblai.__file__).parent / "_core", package / "_core")
    sources = {"__init__": "", "caller": CALLER, "callee": CALLEE, "constants": "VALUE = 1"}
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)

    def answer_and_hits():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(cache)}
        printed = subprocess.check_output([sys.executable, "-B", "-c", REPORT], env=environment)
        return tuple(map(int, printed.split()))

    assert answer_and_hits() == (1, 0)
    assert answer_and_hits() == (1, 1)
    (package / "constants.py").write_text("VALUE = 2")
    assert answer_and_hits() == (2, 0)
    for file in cache.rglob("*.nb?"):
        file.write_bytes(b"damaged")
    assert answer_and_hits() == (2, 0)
    assert answer_and_hits() == (2, 1)
