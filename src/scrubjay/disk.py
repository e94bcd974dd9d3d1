"""Writes that survive a power failure."""

import os
import sys
from pathlib import Path


def sync_folder(folder: str | Path) -> None:
    """Make a rename or a new name durable. Windows cannot open a folder, and journals names by itself."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_file(file: Path) -> None:
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())


def write_synced(file: Path, data: bytes, mode: int | None = None) -> None:
    with open(file, "wb", opener=lambda name, flags: os.open(name, flags, 0o666 if mode is None else mode)) as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def replace_private(file: Path, data: bytes) -> None:
    """Atomically write a file that only its owner can read."""
    temporary = file.with_name(f".{file.name}.tmp")
    try:
        write_synced(temporary, data, 0o600)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise
    os.replace(temporary, file)
    sync_folder(file.parent)


def make_folders(folder: Path) -> None:
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)
