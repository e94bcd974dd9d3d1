"""A host's own record of a conversation, in a JSON Lines file or in a database that is only ever read."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scrubjay.domain.errors import Unavailable
from scrubjay.hosts import part

if TYPE_CHECKING:
    import sqlite3

    # Each prompt's hook imports this module, and has no use for the patterns that building steps compiles.
    from scrubjay.hosts.steps import Record, Steps

Take = Callable[["Steps", "Record"], None]
_BUSY_SECONDS = 1


class Transcript(NamedTuple):
    name: str
    # Differs whenever the transcript does.
    stamp: str
    modified: float
    size: int
    # Adds what follows the steps' position, and leaves that at the end.
    read: Callable[[Steps], None]


def episode_name(host: str, session: Any, sensitivity: str | None = None, moved_to: str | None = None) -> str:
    """An episode's labels never change, so a conversation that gets other ones goes on in another."""
    labels = [sensitivity] * (sensitivity not in (None, "low")) + [moved_to or "personal"] * (moved_to is not None)
    return "-".join(str(part)[:200] for part in (host, session, *labels))


def offer(take: Take, steps: Steps, record: str | bytes | Record) -> None:
    """Hosts add and change kinds of records without notice, so one that cannot be understood is passed over."""
    try:
        if isinstance(record, bytes):
            record = record.decode("utf-8-sig", "replace")
        take(steps, json.loads(record) if isinstance(record, str) else record)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return


def of_records(host: str, records: Iterable[Record]) -> list[Record]:
    from scrubjay.hosts.steps import Steps, without_folder

    steps = Steps()
    for steps.position, record in enumerate(records):
        offer(part(host, "reader").take, steps, record)
    found = [] if steps.head.get("skip") else steps.finished(True)[0]
    return list(map(without_folder, found))


def _read_lines(file: str, take: Take, steps: Steps) -> None:
    with open(file, "rb") as stream:
        stream.seek(max(steps.position - 1, 0))
        if steps.position and stream.read(1) != b"\n":
            # It was rewritten. Steps have ids, so reading it all again adds none twice.
            steps.position = stream.seek(0)
        for line in stream:
            offer(take, steps, line)
            # A last line with no ending is read again: it may be only half written.
            steps.position += len(line) * line.endswith(b"\n")
    steps.head.setdefault("session", Path(file).stem)


def in_file(file: str, take: Take) -> Iterator[Transcript]:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = os.stat(file)
        stamp = f"{status.st_mtime_ns}:{status.st_size}"
        yield Transcript(file, stamp, status.st_mtime, status.st_size, partial(_read_lines, file, take))


def in_files(folder: Path, depth: int, take: Take, since: float) -> Iterator[Transcript]:
    folders = [(str(folder), 0)]
    while folders:
        parent, level = folders.pop()
        with suppress(OSError), os.scandir(parent) as entries:
            for entry in entries:
                if entry.name.endswith(".jsonl"):
                    with suppress(FileNotFoundError):
                        if entry.is_file() and entry.stat().st_mtime >= since:
                            yield from in_file(entry.path, take)
                elif level < depth and entry.is_dir():
                    folders.append((entry.path, level + 1))


def changed_since(database: Path, since: float) -> bool:
    return any(file.is_file() and file.stat().st_mtime >= since for file in (database, Path(f"{database}-wal")))


@contextmanager
def reading(database: Path) -> Iterator[sqlite3.Connection]:
    import sqlite3

    try:
        connection = sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=_BUSY_SECONDS)
        try:
            connection.row_factory = sqlite3.Row
            connection.text_factory = partial(bytes.decode, errors="replace")
            yield connection
        finally:
            connection.close()
    except sqlite3.Error as error:
        raise Unavailable("transcript_unreadable", f"{database} cannot be read: {error}.") from None
