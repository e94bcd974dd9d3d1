"""The archive: one zip, as docs/moving.md describes it. Nothing in one is believed until all of it has been checked."""

import errno
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict, is_typeddict

from scrubjay.domain import limits
from scrubjay.domain.change import Splice
from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import Invalid, TooLarge
from scrubjay.domain.job import JobKind, JobStatus
from scrubjay.domain.messages import Name, PathName, explain
from scrubjay.domain.moments import seconds
from scrubjay.domain.review import ProposalStatus
from scrubjay.domain.transfer import SCHEMA_ID, Manifest
from scrubjay.domain.view import Labels, View
from scrubjay.domain.writes import Risk

MANIFEST, FILES, JOURNAL, LEDGER = "manifest.json", "files.jsonl", "journal.jsonl", "ledger.jsonl"
# A change may hold a whole page twice.
_LINE_BYTES = 8 * limits.PAGE_BYTES
_Number = Annotated[int, Field(ge=0, lt=2**63)]
_Time = Annotated[str, AfterValidator(lambda text: (seconds(text), text)[1])]


class Listed(TypedDict):
    path: PathName
    sha256: str
    size: _Number
    modified: _Number
    # Only some claims of the page, to be added to those that it has elsewhere.
    partial: bool
    forgotten: list[_Number]


class _Edit(TypedDict):
    position: _Number
    path: PathName
    before: str | None
    after: str | None
    labels: Labels
    splices: list[Splice]


class _Detail(TypedDict, total=False):
    salience: float
    evidence: list[tuple[str, tuple[int, int] | None]]


class _Event(TypedDict):
    position: _Number
    target: PathName
    path: PathName
    event: Name
    detail: _Detail


class _Tombstone(TypedDict):
    digest: Name


class _Effects(TypedDict, total=False):
    undoes: list[Name]
    proposal: Name
    episodes: list[PathName]


class _Change(TypedDict):
    id: Name
    state: Literal["done", "undone"]
    op: Name
    at: _Time
    actor: Name
    provenance: dict[str, str]
    effects: _Effects
    edits: list[_Edit]
    events: list[_Event]
    tombstones: list[_Tombstone]


class _Held(TypedDict):
    op: Name
    request: dict[str, Any]
    view: View
    footing: tuple[str, Labels, str]
    diff: str
    risk: Risk
    because: str | None


class _Proposal(TypedDict):
    id: Name
    status: ProposalStatus
    at: _Time
    body: _Held
    outcome: dict[str, str]


class _Job(TypedDict):
    id: Name
    kind: JobKind
    scope: Name
    labels: Labels
    agent: Name | None
    reason: str
    detail: dict[str, Any]
    status: JobStatus
    attempts: _Number
    last_error: str | None
    not_before: float
    updated: float


class _JobSteps(TypedDict):
    job: Name
    steps: list[_Number]
    state: Literal["waiting", "done", "set aside"]


class _Settings(TypedDict):
    salts: list[Annotated[str, Field(pattern=r"^\w+$")]]
    aliases: dict[Name, Name]
    redacted: bool
    # Each is a folder, its project or "", and whether it is injected.
    folders: NotRequired[list[tuple[PathName, str, bool]]]


_ROWS: dict[str, Any] = {"proposal": _Proposal, "job": _Job, "job_steps": _JobSteps, "settings": _Settings}
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def member(path: str) -> str:
    return path if is_episode_path(path) else f"pages/{path}"


def spelt(row: Any) -> bytes:
    return json.dumps(row, ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode() + b"\n"


def fingerprint(lines: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line)
    return f"sha256:{digest.hexdigest()}"


def state_fingerprint(files: Iterable[Listed]) -> str:
    return fingerprint(sorted(f"{file['sha256']}  {file['path']}\n".encode() for file in files))


def damaged(cause: str) -> Invalid:
    return Invalid("invalid_archive", f"The archive is damaged: {cause}. Nothing was imported.")


@contextmanager
def opened(file: Path) -> Iterator[zipfile.ZipFile]:
    """A zip whose names stay inside it and whose size is within the limits."""
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if len(entries) > limits.ARCHIVE_FILES or sum(e.file_size for e in entries) > limits.ARCHIVE_BYTES:
                limit = f"{limits.ARCHIVE_BYTES >> 30} GiB and {limits.ARCHIVE_FILES:,} files"
                raise TooLarge("archive_too_large", f"An archive may unpack to {limit}.")
            for entry in entries:
                parts = entry.filename.rstrip("/").replace("\\", "/").split("/")
                if {"", ".."} & set(parts) or entry.filename[1:3] in (":/", ":\\") or entry.external_attr >> 28 == 0o12:
                    raise Invalid("invalid_archive", f"{entry.filename[:200]!r} leads out of the archive.")
                # The others can unpack without bound in one step.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
                    raise damaged(f"{entry.filename[:200]!r} is encrypted, or is packed other than by deflate")
            if len({entry.filename for entry in entries}) < len(entries):
                raise damaged("it has two files of one name")
            yield archive
    # zipfile raises NotImplementedError for a version or a flag that it does not know.
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise damaged(str(error) or "it ends too soon") from None
    except OSError as error:
        # A wrong offset in a zip is a seek to before its start.
        if error.errno != errno.EINVAL:
            raise
        raise damaged("its directory is wrong") from None


class Archive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        head = self._checked(MANIFEST, dict[str, Any], b"".join(islice(self.lines(MANIFEST), 1000)))
        if head.get("schema_id") != SCHEMA_ID:
            found = str(head.get("schema_id"))[:60]
            raise Invalid("invalid_archive", f"This version reads {SCHEMA_ID}, and the archive is {found}. Upgrade.")
        self._checked(MANIFEST, Manifest, spelt(head))
        self.manifest = Manifest.model_validate(head)
        if fingerprint(chain(self.lines(FILES), self.lines(LEDGER))) != self.manifest.ledger_hash:
            raise damaged(f"{FILES} or {LEDGER} does not match the manifest")
        self.files: list[Listed] = [self._checked(FILES, Listed, line) for line in self.lines(FILES)]
        self._verify()

    def lines(self, name: str) -> Iterator[bytes]:
        if name not in self._zip.NameToInfo:
            raise damaged(f"{name[:200]} is missing")
        with io.BufferedReader(self._zip.open(name), 1 << 16) as stream:  # type: ignore[type-var]
            for line in iter(partial(stream.readline, _LINE_BYTES + 1), b""):
                if len(line) > _LINE_BYTES:
                    raise TooLarge("archive_too_large", f"A line of {name[:200]} is over {_LINE_BYTES >> 20} MiB.")
                yield line

    def _checked(self, name: str, kind: Any, line: bytes) -> Any:
        try:
            _adapter(kind).validate_json(line, strict=True)
        except ValidationError as error:
            raise damaged(f"in {name}, {explain(error)}") from None
        value = json.loads(line)
        return {key: value[key] for key in kind.__annotations__ if key in value} if is_typeddict(kind) else value

    def _verify(self) -> None:
        names = [MANIFEST, FILES, JOURNAL, LEDGER, *(member(file["path"]) for file in self.files)]
        if odd := {name for name in self._zip.namelist() if not name.endswith("/")}.symmetric_difference(names):
            raise damaged(f"{min(odd)[:200]} is missing, or is not listed")
        if len(set(names)) < len(names) or state_fingerprint(self.files) != self.manifest.state_fingerprint:
            raise damaged("its files do not match the state fingerprint")
        for file in self.files:
            name = member(file["path"])
            if name != file["path"] and file["size"] > limits.PAGE_BYTES:
                raise TooLarge("archive_too_large", f"{name[:200]} is over {limits.PAGE_BYTES >> 20} MiB.")
            if (
                self._zip.getinfo(name).file_size != file["size"]
                or fingerprint(self.lines(name)) != f"sha256:{file['sha256']}"
            ):
                raise damaged(f"{name[:200]} does not match its hash")
        if fingerprint(self.lines(JOURNAL)) != self.manifest.event_fingerprint:
            raise damaged("its journal does not match the event fingerprint")

    def changes(self) -> Iterator[dict[str, Any]]:
        return (self._checked(JOURNAL, _Change, line) for line in self.lines(JOURNAL))

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for line in self.lines(LEDGER):
            kind, row = self._checked(LEDGER, tuple[Literal["proposal", "job", "job_steps", "settings"], Any], line)
            yield kind, self._checked(LEDGER, _ROWS[kind], spelt(row))
