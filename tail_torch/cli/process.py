"""Process-wide settings that make a run faster. Only the commands apply them."""

import ctypes
import gc
import platform

M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_MAX = 1, -1, -4  # From glibc's malloc.h.


def tune_process() -> None:
    gc.freeze()  # What is imported stays, so the collector need not walk it again and again.
    gc.enable()
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tables for reuse. Fresh pages from the kernel double the time of large runs.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(M_MXFAST, 0)  # Scraps that are never merged would pin the holes between tables.
