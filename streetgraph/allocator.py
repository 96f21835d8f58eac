"""Tunes glibc's heap for large buffers that are allocated afresh on every step."""

import ctypes
import functools
import mmap
import platform
import threading
import time

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_NEVER = -1
_BYTES_IN_HUGE_PAGES = 2**31
_WATCH_SECONDS = 0.2
_STALE_BYTES = 2**27


@functools.cache
def keep_freed_memory() -> None:
    """Call before JAX starts its threads. It affects the whole process, so only programs call it.

    XLA allocates a step's scratch space afresh on every call. By default glibc maps and unmaps
    it each time, and faulting those pages in can take a third of a training step on a CPU.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)  # Other arenas map anything over 64 MB, whatever the settings.
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, _NEVER)
    _ask_for_huge_pages(libc, _BYTES_IN_HUGE_PAGES)
    libc.sbrk.restype = ctypes.c_void_p
    watched = libc, libc.sbrk(ctypes.c_ssize_t(0))
    threading.Thread(target=_release_when_the_heap_grows, args=watched, daemon=True).start()


def _ask_for_huge_pages(libc: ctypes.CDLL, size: int) -> None:
    """Marks the heap's next `size` bytes. They take no memory until they are used."""
    libc.malloc.restype = ctypes.c_void_p
    if start := libc.malloc(ctypes.c_size_t(size)):
        page = ctypes.c_void_p(start - start % mmap.PAGESIZE)
        libc.madvise(page, ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))


def _release_when_the_heap_grows(libc: ctypes.CDLL, end: int) -> None:
    """A freed aligned buffer is a few bytes short for the next, so copies would pile up unused."""
    while True:
        time.sleep(_WATCH_SECONDS)
        if (now := libc.sbrk(ctypes.c_ssize_t(0))) > end + _STALE_BYTES:
            end = now
            libc.malloc_trim(ctypes.c_size_t(2**48))  # Frees the holes, and spares the heap's end.
