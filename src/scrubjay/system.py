"""Everything that differs between operating systems."""

import ctypes
import gc
import os
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "malloc_trim") else None
_M_ARENA_MAX = -8
# A write holds its lock for a few milliseconds.
_LOCK_POLL_SECONDS = 0.0005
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


def folder_identity(folder: Path) -> str | None:
    """Return a folder's drive and its number there, or None if there is no such folder."""
    try:
        status = folder.stat()
        # The file system's own id outlasts a new device number.
        drive = status.st_dev if sys.platform == "win32" else os.statvfs(folder).f_fsid or status.st_dev
    except OSError:
        return None
    return f"{drive}:{status.st_ino}" if stat.S_ISDIR(status.st_mode) else None


@contextmanager
def locked(place: Path, seconds: float) -> Iterator[tuple[int, ...]]:
    """Lock a folder or a file against other processes, and write nothing in it. Raises TimeoutError.

    Yields the descriptors that hold the lock. A child that inherits them holds it for as long as it lives.
    """
    if sys.platform == "win32":
        import tempfile

        import filelock

        status = place.stat()
        with filelock.FileLock(Path(tempfile.gettempdir(), f"scrubjay-{status.st_dev}-{status.st_ino}.lock"), seconds):
            yield ()
        return
    import fcntl

    descriptor, deadline = os.open(place, os.O_RDONLY), time.monotonic() + seconds
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"another process has locked {place}") from None
                time.sleep(_LOCK_POLL_SECONDS)
            except OSError:
                # Some network drives have no locks, and must still be usable.
                break
        yield (descriptor,)
    finally:
        os.close(descriptor)


def spawn_detached(
    command: list[str], folder: Path, log: IO[bytes], inherited: tuple[int, ...] = ()
) -> "subprocess.Popen[bytes]":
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
        pass_fds=inherited,
    )
