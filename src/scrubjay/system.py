"""Everything that differs between operating systems."""

import ctypes
import gc
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "malloc_trim") else None
_M_ARENA_MAX = -8
_USUAL_THRESHOLD = gc.get_threshold()[0]


def share_one_heap() -> None:
    """glibc gives each thread a heap that keeps its peak size, which doubles a daemon's memory over time."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_memory() -> None:
    """Hand freed memory back to the system. Other allocators do so unasked."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def collect_seldom(seldom: bool) -> None:
    """Starting would spend a fifth of its time looking for garbage. Later, garbage that waits would cost memory."""
    gc.set_threshold(200_000 if seldom else _USUAL_THRESHOLD)


def most_open_files() -> int:
    """Raises the limit as far as it goes without privileges."""
    if sys.platform == "win32":
        return 2048
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16) if hard > 0 else 1 << 13), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def spawn_detached(command: list[str], folder: Path, log: IO[bytes]) -> "subprocess.Popen[bytes]":
    """Start a process that outlives its parent and that parent's terminal."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
        creationflags=flags,
    )
