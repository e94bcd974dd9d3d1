"""Reads other systems' memory. Every file that an importer does not take is listed as left out."""

import re
import zipfile
from importlib import import_module
from pathlib import Path

from scrubjay.client.packing import FOLDER
from scrubjay.domain import limits
from scrubjay.domain.encoding import decode
from scrubjay.domain.errors import Invalid, TooLarge
from scrubjay.domain.transfer import SourceKind
from scrubjay.transfer.archive import FILES, MANIFEST
from scrubjay.transfer.importers.foreign import Foreign
from scrubjay.transfer.incoming import Incoming

_MEMFLYWHEEL_TYPES = ("identity/", "preference/", "style/", "workflow/", "context/", "ambient/")
_HERMES_SEPARATOR = re.compile("\n§[ \t]*\r?\n")


def is_json(file: Path) -> bool:
    with file.open("rb") as stream:
        head = stream.read(4096)
    if head.startswith(b"PK"):
        return False
    if not decode(file.name, head, "replace").lstrip().startswith(("{", "[")):
        raise Invalid("invalid_archive", "That file begins neither as a zip nor as JSON. Nothing was imported.")
    return True


def detect(packed: zipfile.ZipFile | None) -> SourceKind:
    if packed is None:
        return "mem0"
    names = set(packed.namelist())
    folders = {f"{name.partition('/')[0]}/" for name in names if "/" in name}
    memories = {name for name in names if name.rpartition("/")[2].lower() == "memory.md"}
    unpacked = {name.removesuffix(FILES) + MANIFEST for name in names if name.endswith(FILES)} & names
    if unpacked and (packed.comment.startswith(FOLDER) or MANIFEST not in names):
        raise Invalid("invalid_archive", "This is an export that has been unpacked. Give the zip as it was written.")
    if not packed.comment.startswith(FOLDER) and (
        names & {FILES, MANIFEST} or folders & {"pages/", "episodes/"} or not names
    ):
        return "scrubjay"
    if ".dory/" in folders or ("core/" in folders and folders & {"people/", "projects/", "logs/", "decisions/"}):
        return "dory"
    if ".memflywheel/" in folders or (memories and folders.intersection(_MEMFLYWHEEL_TYPES)):
        return "memflywheel"
    separated = any(
        _HERMES_SEPARATOR.search(decode(name, packed.open(name).read(1 << 16), "replace"))
        for name in memories | names & {"USER.md"}
    )
    if "memories/" in folders or separated or packed.comment == FOLDER + b"memories":
        return "hermes"
    if "memory/" in folders or names & {"SOUL.md", "IDENTITY.md"}:
        return "openclaw"
    return "claude-code" if memories else "markdown"


def read(source: SourceKind, given: zipfile.ZipFile | Path, project: str | None, redacting: bool) -> Incoming:
    if isinstance(given, Path) != (source == "mem0"):
        raise Invalid(
            "invalid_request", f"source: {source} is {'a JSON file' if source == 'mem0' else 'a folder or a zip'}."
        )
    size = given.stat().st_size if isinstance(given, Path) else sum(entry.file_size for entry in given.infolist())
    if size > limits.FOREIGN_BYTES:
        raise TooLarge("archive_too_large", f"Another system's memory may be {limits.FOREIGN_BYTES >> 30} GiB.")
    foreign = Foreign(given, source, project, redacting)
    module = source if source in ("dory", "memflywheel", "mem0") else "folders"
    import_module(f"{__name__}.{module}").read(foreign)
    return foreign.finish()
