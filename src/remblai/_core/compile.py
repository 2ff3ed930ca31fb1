"""Numba decorators with a disk cache that cannot go stale.

Numba stamps a cached function with its own file only, although the machine code also holds every
callee and constant. We stamp it with all the package's modules that its file imports, directly
or not. That is why the package uses absolute imports alone.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, codegen, compiler
from numba.core.runtime import rtsys

from remblai._core.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (remblai[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# "contract" allows fused multiply-adds; the other fast-math flags would break inf and NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}


class _StepLibrary(codegen.JITCodeLibrary):
    """Code that only ever runs as part of its callers.

    Numba would optimise it and emit machine code, then do both again at each level of callers.
    Leaving both to the outermost halves the time to compile.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Callers get a copy, made now.
        for function in self.get_defined_functions():
            function.linkage = "available_externally"
        super()._finalize_specific()


class _StepCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


_STEP_OPTIONS = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "_nrt": False,
    "pipeline_class": _StepCompiler,
}


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates no array.

    It has no Python wrapper, so it compiles sooner, and counts no references, so passing it
    tuples of arrays is free. It cannot return an array.
    """
    return cast(Function, njit(**_STEP_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a `step` that is always merged into its callers."""
    return cast(Function, njit(**_STEP_OPTIONS, forceinline=True)(function))


@cache
def _digest_and_imports(path: Path) -> tuple[bytes, list[Path]]:
    source = path.read_bytes()
    imports = []
    for module, names in _IMPORT.findall(source):
        home = _SOURCE_ROOT.joinpath(*module.decode().split("."))
        imports += [home, *(home / name for name in re.findall(r"\w+", names.decode()))]
    files = (module.with_suffix(".py") for module in imports)
    return hashlib.sha256(source).digest(), [file for file in files if file.is_file()]


@cache
def source_stamp(path: Path) -> str:
    """Hash a source file together with every module of the package that it depends on."""
    digests, waiting = {}, [path]
    while waiting:
        if (file := waiting.pop()) not in digests:
            digests[file], imports = _digest_and_imports(file)
            waiting += imports
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


class _Entries(caching.IndexDataCacheFile):
    """One file for each signature, named by all that it depends on.

    Numba's numbered files and shared index can hand one process the code that another compiled
    for other types, when both compile at once.
    """

    def __init__(self, folder: str, name: str, stamp: str) -> None:
        super().__init__(folder, name, stamp)
        self._name, self._current = name, f"{name}.{_short_hash(stamp + self._version)}"

    def load(self, key: Any) -> Any:
        return self._load_data(f"{self._current}.{_short_hash(repr(key))}.nbc")

    def save(self, key: Any, data: Any) -> None:
        self._save_data(f"{self._current}.{_short_hash(repr(key))}.nbc", data)
        for file in Path(self._cache_path).glob(f"{self._name}.*.nbc"):
            if not file.name.startswith(self._current):
                file.unlink()


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class _Cache(caching.FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = source_stamp(Path(function.__code__.co_filename))
        self._cache_file = _Entries(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that it needs to compile, which takes 0.3 s. Loading needs
        # only its memory runtime.
        rtsys.initialize(target_context)
        with suppress(Exception):  # A damaged entry is only a miss.
            return self._load_overload(sig, target_context)
        announce("Compiling for this processor; later runs will start at once.")
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # A full disk must not cost the answer.
            super().save_overload(sig, data)
