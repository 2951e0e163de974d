"""What every Numba kernel shares: how it is compiled, and how a start or a failure of that is reported."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event

from ion_engine.runtime.compiled import cache
from ion_engine.runtime.errors import CompileError
from ion_engine.runtime.events import Compiling, Job

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# A kernel allocates nothing: its caller passes every array. That lets it do without Numba's reference
# counts, whose atomic operations would cost more than the small helpers that they surround.
_UNCOUNTED = {"_nrt": False} if cache.USES_INTERNALS else {}


def kernel(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep the machine code between runs."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _disabled
    dispatcher = numba.njit(**_OPTIONS | options, **_UNCOUNTED)(function)  # type: ignore[call-overload]
    cache.attach(dispatcher)
    _kernels.add(dispatcher)
    return dispatcher


def _disabled(*arguments: object) -> None:
    raise CompileError("ion cannot compile its kernels while NUMBA_DISABLE_JIT is set: unset it.")


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It becomes part of them."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS, **_UNCOUNTED)(function)  # type: ignore[call-overload]


def specialized(function: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel for arguments of these types only. Working the types out again would slow a short call."""
    return function.compile(tuple(map(numba.typeof, arguments)))


_kernels: set[Any] = set()
_announced: list[Job] = []


class _Listener(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if (dispatcher := started.data["dispatcher"]) in _kernels:
            for job in _announced.copy():
                if job.progress:
                    job.progress(Compiling(dispatcher.__name__))

    def on_end(self, ended: event.Event) -> None:
        dispatcher, error = ended.data["dispatcher"], sys.exc_info()[1]
        is_missing = dispatcher in _kernels and tuple(ended.data["args"]) not in dispatcher.signatures
        if is_missing and isinstance(error, Exception):
            cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.100}"
            raise CompileError(
                f"Numba {numba.__version__} cannot compile ion's kernel {dispatcher.__name__} ({cause}): "
                "upgrade ion, or install an earlier Numba."
            ) from error


event.register("numba:compile", _Listener())


@contextmanager
def announcing(job: Job) -> Iterator[None]:
    """Emit a `Compiling` event for each kernel that is compiled, rather than loaded, inside the block."""
    _announced.append(job)
    try:
        yield
    finally:
        _announced.remove(job)
