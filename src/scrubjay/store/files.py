"""A folder whose files are named by relative paths that can never lead out of it."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from scrubjay.domain.errors import Invalid, TooLarge


def native(path: str) -> str:
    """File names are UTF-8 on disk, whatever the locale says."""
    return path if path.isascii() else os.fsdecode(path.encode())


def _logical(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")


def _is_skipped(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}:{status.st_ino}"


def size_in(stamp: str) -> str:
    return stamp.split(":")[2]


def check_path(path: str, accepts: Callable[[str], bool]) -> None:
    parts = path.split("/")
    if "\0" in path or any(not part or _is_skipped(part) for part in parts) or not accepts(path):
        raise Invalid(
            "invalid_path",
            f"{path[:200]!r} is not a page's path. One is relative, ends in .md and has no part that starts"
            " with a dot.",
        )


class Folder:
    """Hidden entries and symbolic links are not part of a folder."""

    def __init__(self, root: Path, accepts: Callable[[str], bool]) -> None:
        self.root = root
        self.accepts = accepts

    def locate(self, path: str) -> Path:
        check_path(path, self.accepts)
        file = str(self.root)
        for part in path.split("/"):
            file = os.path.join(file, native(part))
            # On Windows a backslash or a drive inside a part would move elsewhere.
            if os.path.basename(file) != native(part) or os.path.islink(file):
                raise Invalid("invalid_path", f"{path} is behind a symbolic link, and those are never followed.")
        return Path(file)

    def relative(self, file: str) -> str | None:
        """The path of something that the watcher saw, or None if it is no part of this folder."""
        parts = Path(os.path.relpath(file, self.root)).parts
        return None if any(map(_is_skipped, parts)) else "/".join(map(_logical, parts))

    def read(self, path: str, limit: int | None = None) -> bytes | None:
        file = self.locate(path)
        try:
            status = file.stat()
            if not stat.S_ISREG(status.st_mode):
                return None
            if limit and status.st_size > limit:
                raise TooLarge("page_too_large", f"{path} is over the limit of {limit >> 20} MiB; split it.")
            return file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stamp(self, path: str) -> str | None:
        """A value that changes whenever the file does, or None if there is no such file."""
        try:
            status = os.lstat(os.path.join(self.root, native(path)))
        except OSError:
            return None
        return None if stat.S_ISDIR(status.st_mode) else _stamp(status)

    def scan(self) -> tuple[dict[str, str], dict[str, str]]:
        """Every file's stamp, and what had to be passed over, with the reason."""
        stamps, skipped, folders = {}, {}, [("", str(self.root))]
        while folders:
            prefix, folder = folders.pop()
            try:
                entries = [entry for entry in os.scandir(folder) if not _is_skipped(entry.name)]
            except OSError as error:
                skipped[prefix or "."] = f"The folder cannot be read: {error.strerror}."
                continue
            for entry in entries:
                path = prefix + _logical(entry.name)
                if not (entry.is_dir(follow_symlinks=False) or self.accepts(path) or os.path.isdir(entry)):
                    continue
                if entry.is_symlink():
                    skipped[path] = "A symbolic link, and those are never followed."
                elif native(path[len(prefix) :]) != entry.name:
                    skipped[path] = "The name is not UTF-8; rename it."
                elif entry.is_dir():
                    folders.append((f"{path}/", entry.path))
                else:
                    with suppress(OSError):
                        stamps[path] = _stamp(os.lstat(entry.path))
        return stamps, skipped
