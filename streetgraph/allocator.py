"""Stops glibc from handing large buffers back to the kernel between steps."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Call before JAX starts its threads. It affects the whole process, so only programs call it.

    XLA allocates a step's scratch space afresh on every call. By default glibc maps and unmaps
    it each time, and faulting those pages in can take a third of a training step on a CPU.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_ARENA_MAX, 1)  # Other arenas map anything over 64 MB, whatever the settings.
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
