"""Each machine operation against NumPy, with and without bounds checks."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from ion_engine.runtime.compiled import intrinsics as ops
from ion_engine.runtime.compiled.kernels import kernel

RANDOM = np.random.default_rng(0)
TEXT = RANDOM.integers(0, 256, 200, np.uint8)


@pytest.fixture(params=[False, True], ids=["unchecked", "checked"])
def checked(request, monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", request.param or None)
    return request.param


def on_bytes(text, at, copied):
    ops.copy_window(text, at, copied, 3)
    ops.prefetch(text, at + 10**6)
    return (
        (ops.eight_bytes(text, at), ops.bits_from(text, 8 * at + 5)),
        ops.choose(at > 0, 7, -7),
        (ops.opaque(at + 1), ops.rarely(at > 0)),
    )


def test_operations_on_bytes(checked):
    run, copied = kernel(on_bytes), np.zeros(67, np.uint8)
    for at in (0, 1, len(TEXT) - 64):
        window = TEXT[at : at + 64]
        numbers = (int.from_bytes(window[:8], "little"), int.from_bytes(window[:4], "little") >> 5)
        assert run(TEXT, at, copied) == (numbers, 7 if at else -7, (at + 1, at > 0))
        assert copied.tolist() == [0, 0, 0, *window]
    for at in (-1, len(TEXT) - 63) * checked:
        with pytest.raises(IndexError):
            run(TEXT, at, copied)


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays():
    engine = Path(__file__).parents[1]
    tests = [
        engine / "tokenizer/formats",
        engine / "building/test_building.py",
        engine / "shards/test_encoding.py",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-x", *tests]
    subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, check=True)
