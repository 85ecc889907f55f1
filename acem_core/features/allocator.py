"""Keeping freed memory for the next batch.

glibc hands the space of large tensors back to the system as soon as they are freed, and the next
batch then faults in every page again: up to a fifth of a training step or a forward pass.
"""

import ctypes
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
LARGEST_BLOCK = 32 * 2**20
"""glibc allows no more. Larger blocks still go straight back."""
MOST_IDLE = 128 * 2**20
HEAP = 64 * 2**20
"""A thread's memory comes in heaps of this size. With less padding, an empty one is unmapped."""


def keep_freed_memory() -> None:
    """For the whole process."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK)
        libc.mallopt(M_TRIM_THRESHOLD, MOST_IDLE)
        libc.mallopt(M_TOP_PAD, HEAP)
