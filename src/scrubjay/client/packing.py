"""Sends an import and receives an export. A folder goes as a zip, with only the names of files that are not memory."""

import json
import os
import re
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scrubjay.domain import limits
from scrubjay.domain.errors import Invalid

# The mark on a file whose name alone is sent. A host's folder also has keys and tokens, which must not travel.
NAME_ONLY = b"name only"
# Begins the comment of such a zip, before the folder's name.
FOLDER = b"folder "
_MEMORY = re.compile(r"(?i).*\.(?:md|markdown)|\.memflywheel/sources/.*\.jsonl|\.dory/claim-store\.db(?:-wal)?")
_NOT_ENTERED = (".git", "node_modules", "__pycache__", ".venv")
_EARLIEST_IN_A_ZIP = 315_532_800


@contextmanager
def packed(place: Path) -> Iterator[Path]:
    if not place.exists():
        raise Invalid("file_not_found", f"There is no file or folder {place}.")
    is_page = place.is_file() and place.suffix.lower() in (".md", ".markdown")
    if place.is_file() and not is_page:
        yield place
        return
    with tempfile.TemporaryDirectory(prefix="scrubjay-") as scratch:
        with zipfile.ZipFile(file := Path(scratch, "folder.zip"), "w") as archive:
            root = place.parent if is_page else place
            archive.comment = FOLDER + os.fsencode(root.resolve().name)[:100]
            for found in [place] if is_page else _files(root):
                name = os.fsencode(found.relative_to(root).as_posix()).decode(errors="replace")
                entry = zipfile.ZipInfo(name, time.gmtime(max(found.lstat().st_mtime, _EARLIEST_IN_A_ZIP))[:6])
                data, entry.comment = b"", NAME_ONLY
                with suppress(OSError):
                    if (
                        _MEMORY.fullmatch(name)
                        and found.is_file()
                        and not found.is_symlink()
                        and found.stat().st_size <= limits.FOREIGN_BYTES
                    ):
                        data, entry.comment = found.read_bytes(), b""
                archive.writestr(entry, data)
        yield file


def _files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        passed_over = [name for name in folders if name in _NOT_ENTERED[1:] or Path(parent, name).is_symlink()]
        folders[:] = sorted(name for name in folders if name not in _NOT_ENTERED)
        yield from (Path(parent, name) for name in sorted(names + passed_over))


def _is_a_projects_memory(folder: Path) -> bool:
    return folder.match("projects/*-*/memory")


def with_its_project(place: Path, fields: dict[str, Any]) -> dict[str, Any]:
    """Claude Code keeps a project's memory beside its transcripts, which name the project's folder."""
    place = place.absolute()
    if fields.get("project") is not None or fields.get("cwd"):
        return fields
    within = (found for depth in ("", "*/", "projects/*/") for found in place.glob(f"{depth}memory/MEMORY.md"))
    if one := next((found.parent for found in within if _is_a_projects_memory(found.parent)), None):
        raise Invalid(
            "project_unknown", f"Each project's memory is imported by itself. Give --project, or one such as {one}."
        )
    if not (memory := next(filter(_is_a_projects_memory, (place, *place.parents)), None)):
        return fields
    for transcript in memory.parent.glob("*.jsonl"):
        with transcript.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):
                    return fields | {"cwd": os.fspath(json.loads(line)["cwd"])}
    raise Invalid("project_unknown", 'No transcript tells which project this is for. Give --cwd DIR, or --project "".')


def save_export(file: Path, write: Callable[[Path], object]) -> Any:
    """The file appears whole or not at all. Returns its manifest."""
    if file.is_dir() or not file.absolute().parent.is_dir():
        raise Invalid("invalid_path", f"{file} cannot be written. Name a file, in a folder that exists.")
    descriptor, partial = tempfile.mkstemp(prefix=f".{file.name[:100]}.", dir=file.absolute().parent)
    try:
        write(Path(partial))
        os.fsync(descriptor)
        with zipfile.ZipFile(partial) as archive:
            manifest = json.loads(archive.read("manifest.json"))
        os.replace(partial, file)
    finally:
        os.close(descriptor)
        Path(partial).unlink(missing_ok=True)
    return manifest
