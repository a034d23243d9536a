"""Give back the memory that the compiler has freed."""

import ctypes
import platform


def release_freed_memory() -> None:
    """Return free pages to the system. glibc keeps them, about a gigabyte after compiling a planner."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
