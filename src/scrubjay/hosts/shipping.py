"""Sends what is new in a host's transcripts to memory. Live capture, catching up and backfill are all this."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from scrubjay.client.checkout import branch_of
from scrubjay.client.project import main_folder, moved_to, project_of
from scrubjay.domain.errors import Conflict, NotFound, TooMany
from scrubjay.hosts import part
from scrubjay.hosts.clues import Origin, clues_in, is_gone
from scrubjay.hosts.installed import FOLDER, Installed
from scrubjay.hosts.pauses import EVERYWHERE, Pauses, admits
from scrubjay.hosts.steps import Record, Steps, without_folder
from scrubjay.hosts.transcripts import Transcript, episode_name, in_file

Call = Callable[[str, Mapping[str, Any]], Any]
SPOOL = "spool"
# A tool call with no result for this long belongs to a turn that crashed.
QUIET_SECONDS = 3600
_JUST_NOW_SECONDS = 120
MOST_LISTED = 100_000
# A conversation's project is never a short name for another.
_TRUE_NAME = {"new_project": True}
_STEPS_PER_REQUEST, _CHARS_PER_REQUEST = 2000, 4 << 20
# A hook reads this much in well under a tenth of a second.
_REREAD_BYTES = 2 << 20


def _key(*names: object) -> str:
    return hashlib.sha256(repr(names).encode(errors="replace")).hexdigest()[:24]


def _save(file: Path, value: Record) -> None:
    """Without waiting for the disk: to lose such a note only means reading again."""
    if not file.parent.exists():
        file.parents[2].mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value), encoding="utf-8")


def _load(file: Path) -> Record:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


class Shipper:
    def __init__(self, home: Path, installed: Installed, call: Call, learns_since: float | None = None) -> None:
        self._home, self._installed, self._call = home, installed, call
        self._reader, self._pauses = part(installed.host, "reader"), Pauses.of_home(home)
        self._learns_since = installed.since if installed.since is not None else learns_since

    def transcripts(self, since: float = 0, session: str | None = None) -> list[Transcript]:
        """Oldest first."""
        found = self._reader.transcripts(self._installed, since, session)
        return sorted(found, key=lambda transcript: transcript.modified)

    def named(self, file: str | None, session: str | None) -> list[Transcript]:
        if self._installed.host in ("claude-code", "codex", "pi"):
            return list(in_file(file, self._reader.take)) if file else []
        return self.transcripts(session=session) if session else []

    def _cursor_file(self, transcript: Transcript) -> Path:
        return self._home / FOLDER / "read" / _key(self._installed.url, self._installed.space, transcript.name)

    def unread_bytes(self, transcript: Transcript) -> int:
        cursor = _load(self._cursor_file(transcript))
        return transcript.size - int(cursor.get("position", 0)) * (not cursor.get("rewound")) if transcript.size else 0

    def is_lost(self, transcript: Transcript) -> bool:
        """It was read into a memory that has since been emptied or exchanged."""
        episode = _load(self._cursor_file(transcript)).get("head", {}).get("episode")
        return episode is not None and episode not in self._stored

    @cached_property
    def _stored(self) -> set[str]:
        with suppress(NotFound):
            listed = self._call("episodes", {"space": self._installed.space, "limit": MOST_LISTED, "cards": False})
            return {item["episode"] for item in listed["episodes"]}
        return set()

    def ship(self, transcript: Transcript, ended: bool = False, again: bool = False, patient: bool = False) -> int:
        """Returns how many steps were new. With `ended`, no tool call is waiting for its result any more.

        After a rewind the whole transcript is read again. Unless `patient`, a long one is left for the next call.
        """
        file = self._cursor_file(transcript)
        if (cursor := {} if again else _load(file)).get("stamp") == transcript.stamp:
            return 0
        steps = Steps(cursor.get("head"), start := cursor.get("position", 0))
        transcript.read(steps)
        ready, resume = steps.finished(ended or time.time() - transcript.modified > QUIET_SECONDS)
        head, added = steps.head, 0
        if ready and not head.get("skip"):
            if "project" not in head:
                head["project"] = (isinstance(head.get("cwd"), str) and project_of(Path(head["cwd"]))) or ""
            if self._pauses.within(_places(head)).current:
                # A worktree may be gone by the next time, and its project with it.
                _save(file, cursor | {"head": {"project": head["project"], **cursor.get("head", {})}})
                return 0
            if not start and is_gone(head["project"]):
                head["clues"] = clues_in(ready, head)
            if "branch" not in head and isinstance(head.get("cwd"), str):
                _note_branch(ready[-1], head["cwd"])
            for folder, run in groupby(ready, lambda step: step.get("away")):
                added += self._send_from(folder, head, list(map(without_folder, run)), transcript.modified)
        done = {"position": steps.position, "stamp": transcript.stamp} if resume is None else {"position": resume}
        if "episode" in head and (steps.branches.has_jumped or cursor.get("rewound")):
            if start and transcript.size > _REREAD_BYTES and not (patient or cursor.get("rewound")):
                done = {"position": done["position"], "rewound": True}
            else:
                added += self._mark_rewind(_read_whole(transcript) if start else steps, head)
        _save(file, done | {"head": head})
        return added

    def _mark_rewind(self, whole: Steps, head: Record) -> int:
        """Memory keeps, for each of the conversation's episodes, only what concerns it and is news."""
        if not (marker := whole.rewind_marker()):
            return 0
        folders = {step.get("away") for step in whole.finished(True)[0]}
        turns = {turn["episode"]: turn for turn in (self._turn(folder, head) for folder in folders)}
        return sum(self._end_turn(turn | {"steps": [marker], "learn": False}) for turn in turns.values())

    def origin(self, transcript: Transcript) -> Origin | None:
        """Return where a conversation that has been shipped took place."""
        cursor = _load(file := self._cursor_file(transcript))
        if "episode" not in (head := cursor.get("head", {})):
            return None
        if "clues" not in head and is_gone(head["project"]):
            whole = _read_whole(transcript)
            head["clues"] = clues_in(whole.finished(True)[0], whole.head)
            _save(file, cursor)
        return Origin(head["project"], str(head.get("cwd") or ""), head.get("clues", {}))

    def _turn(self, folder: str | None, head: Record) -> Record:
        """Return the episode, with its labels, for what was said in this folder."""
        moved = moved_to(Path(head["cwd"] or ""), Path(folder)) if folder else None
        host, sensitivity = self._installed.host, head.get("sensitivity")
        episode = episode_name(host, head["session"], sensitivity, moved or head.get("moved"))
        turn = {"space": self._installed.space, "agent": host, "channel": host, "project": moved or head["project"]}
        return turn | {"episode": episode, "sensitivity": sensitivity, "folder": folder or head.get("cwd") or None}

    def _send_from(self, folder: str | None, head: Record, steps: list[Record], written: float) -> int:
        here = {"cwd": folder, "project": project_of(Path(folder))} if folder else head
        turn, is_off = self._turn(folder, head), bool(self._pauses.within(_places(here)).current)
        if is_off or head.get("episode", turn["episode"]) != turn["episode"]:
            # From now on, the host's title or summary may tell of what belongs under other labels, or nowhere.
            head["has_gaps"] = True
        if is_off:
            return 0
        places = sorted({*_places(head), *_places(here)} - {turn["project"]})
        pauses = self._pauses.within([EVERYWHERE, turn["project"], *places])
        steps = [
            step
            for step in steps
            if admits(head, step, is_users=step["role"] == "user", in_pause=pauses.covers(step["at"] or written))
        ]
        if not steps:
            return 0
        head["episode"] = turn["episode"]
        return self._send(turn | {"places": places}, steps)

    def _send(self, turn: Record, steps: list[Record]) -> int:
        since, added = self._learns_since, 0
        for learn, run in groupby(steps, lambda step: since is not None and (step["at"] or since) >= since):
            for batch in _batches(run):
                added += self._end_turn(turn | {"steps": batch, "learn": learn})
        return added

    def _end_turn(self, turn: Record) -> int:
        try:
            return int(self._call("turn_end", turn | _TRUE_NAME)["added"])
        except TooMany:
            time.sleep(1)
            return self._end_turn(turn)
        except Conflict as error:
            # Since the conversation began, its folder has gained a remote, or the host has got another token.
            mended = turn | ({"project": None} if error.code == "episode_labels" else {"learn": False})
            if mended == turn:
                raise
            return self._end_turn(mended)


def _places(place: Record) -> list[str]:
    """Return all that a pause or an exclusion may know a place by. For one that is gone, that includes its remotes."""
    folders = (
        [Path(place["cwd"]), main_folder(Path(place["cwd"]))]
        if place.get("cwd") and isinstance(place["cwd"], str)
        else []
    )
    remotes = place.get("clues", {}).get("origins", ())
    return list(filter(None, [place["project"], *(folder.as_posix() for folder in folders), *remotes]))


def _note_branch(step: Record, folder: str) -> None:
    """Give the folder's branch to a step that has only just taken place, where the host records none."""
    if time.time() - (step["at"] or 0) < _JUST_NOW_SECONDS and (branch := branch_of(folder)):
        step["info"] = step.get("info", {}) | {"branch": branch}


def _read_whole(transcript: Transcript) -> Steps:
    transcript.read(steps := Steps())
    return steps


def _batches(steps: Iterator[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += len(step.get("text") or str(step))
        if len(batch) >= _STEPS_PER_REQUEST or size >= _CHARS_PER_REQUEST:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def spool(home: Path, host: str, file: str | None, session: str | None, space: str | None) -> Path:
    """Note that a transcript has a turn to capture. The note holds none of its words."""
    note = home / FOLDER / SPOOL / _key(host, file, session)
    _save(note, {"host": host, "file": file, "session": session, "space": space})
    return note


def spooled(home: Path) -> Iterator[tuple[Path, Record]]:
    with suppress(FileNotFoundError):
        for name in os.listdir(home / FOLDER / SPOOL):
            if note := _load(file := home / FOLDER / SPOOL / name):
                yield file, note
