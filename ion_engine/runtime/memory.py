"""Giving freed memory back to the system."""

import ctypes
import mmap
import sys

import numpy as np


def release_freed_memory() -> None:
    """glibc keeps the pages of small blocks that were freed, and a large array cannot use them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def release_pages(array: np.ndarray) -> None:
    """Give back the whole pages of a stretch that nobody will read again, while the rest stays in use."""
    if sys.platform == "linux":
        skipped = -array.ctypes.data % mmap.PAGESIZE
        size = max(array.nbytes - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        start = ctypes.c_void_p(array.ctypes.data + skipped)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(size), mmap.MADV_DONTNEED)
