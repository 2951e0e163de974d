"""The kernels' machine code, kept between runs. An entry that is stale or damaged is compiled again.

Numba's own cache trusts its files, and misses a change to a helper or a constant in another module. It also
imports the whole compiler just to load an entry. Replacing it takes private parts of Numba, so a Numba
that lacks any of them gets its own cache.
"""

import os
import pickle
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from xxhash import xxh3_128

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import write_atomically
from ion_engine.runtime.folders import cache_dir

try:
    _reduce, _rebuild, _dumps, _start_runtime, *_ = (
        pkgutil.resolve_name(f"numba.core.{name}")
        for name in (
            "compiler:CompileResult._reduce",
            "compiler:CompileResult._rebuild",
            "serialize:dumps",
            "runtime:rtsys.initialize",
            "caching:NullCache.load_overload",
            "caching:NullCache.save_overload",
            "cpu:CPUTargetOptions._nrt",
        )
    )
    USES_INTERNALS = True
except (ImportError, AttributeError):
    USES_INTERNALS = False

_DIGEST_SIZE = 16
# These give kernels their operators and intrinsics, which no name in a kernel's code leads to.
_SHARED = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
# Their versions, or `_SHARED`, stand for the code of these packages' functions.
_KNOWN_BY_NAME = ("numba.", "numpy", "ion_engine.runtime.compiled.")


def attach(dispatcher: Any) -> None:
    if USES_INTERNALS and hasattr(dispatcher, "_cache"):
        dispatcher._cache = _Cache(dispatcher)
        # The hook imports every installed extension of Numba, which only compiling needs.
        dispatcher._compilation_chain_init_hook = lambda: None
        return
    function = dispatcher.py_func
    function.__qualname__ += "_" + _digest(function)  # Numba names its files after it
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()


class _Cache:
    """A file for each kernel and signature: a digest, and then the pickled code."""

    def __init__(self, dispatcher: Any) -> None:
        self._function, self._options = dispatcher.py_func, sorted(dispatcher.targetoptions.items())
        self.cache_path = Path(os.environ.get("NUMBA_CACHE_DIR") or cache_dir(), "kernels")

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # whatever is wrong with an entry, compiling again mends it
            entry = self._path(signature, context.codegen()).read_bytes()
            if entry[:_DIGEST_SIZE] == xxh3_128(code := entry[_DIGEST_SIZE:]).digest():
                _start_runtime(context)
                return _rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        code = _dumps(_reduce(compiled))
        with suppress(OSError, IonError):  # a full or read-only disk only costs time
            self.cache_path.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path(signature, compiled.codegen), xxh3_128(code).digest() + code)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = [getattr(numba.config, name, None) for name in ("BOUNDSCHECK", "OPT", "DEBUGINFO_DEFAULT")]
        target = repr((versions, settings, codegen.magic_tuple(), self._options))
        return self.cache_path / f"{self._function.__name__}-{_digest(self._function, target, *signature)}"


def _digest(*values: object) -> str:
    return xxh3_128(_SHARED + "\0".join(_described(values, set())).encode()).hexdigest()


def _described(value: Any, seen: set[object]) -> Iterator[str]:
    """All that a value brings to the machine code. For a function: its code, and each global that it uses."""
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__name__}"
        if not value.__module__.startswith(_KNOWN_BY_NAME) and value not in seen:
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _described((value.__code__, value.__defaults__, cells), seen)
            yield from _used(_names(value.__code__), value.__globals__, seen)
    elif isinstance(value, CodeType):
        yield from _described((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, numba.types.Type):  # a named tuple's type does not print its fields
        yield from _described((str(value), getattr(value, "fields", ()), getattr(value, "types", ())), seen)
    elif isinstance(value, tuple | list):
        yield repr((len(value), getattr(value, "_fields", ())))
        for item in value:
            yield from _described(item, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, xxh3_128(value.tobytes()).hexdigest()))
    else:
        yield repr((value, getattr(value, "_fields", ())))


def _used(names: list[str], namespace: dict[str, Any], seen: set[object]) -> Iterator[str]:
    for value in (namespace[name] for name in names if name in namespace):
        if not isinstance(value, ModuleType):
            yield from _described(value, seen)
        elif value.__name__.startswith("ion_engine"):  # as in `rule.LETTER`
            members = {name: each for name, each in vars(value).items() if not isinstance(each, ModuleType)}
            yield from _used(names, members, seen)


def _names(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return [*code.co_names, *inner]
