"""Episode files: a header line, then one step a line. A batch is appended whole or not at all."""

import codecs
import os
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import xxhash
from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from scrubjay.disk import replace_private, sync_folder
from scrubjay.domain import limits
from scrubjay.domain.episode import Episode, Step, episode_path
from scrubjay.domain.errors import Conflict, Malformed, TooLarge
from scrubjay.domain.moments import format_moment, now
from scrubjay.domain.view import SENSITIVITIES, Labels
from scrubjay.store.files import Folder

_STEP = TypeAdapter(Step)
_CONTENT = ("role", "speaker", "at", "text", "action", "observation", "info")
# Episodes whose step numbers stay in memory, so that an append does not read the file.
_OPEN_EPISODES = 64
# Given the numbers of the new steps and of those sent again, once all are valid and before any is written.
BeforeAppend = Callable[[list[int], list[int]], None]


class Cursor(NamedTuple):
    offset: int = 0
    line: int = 0


class Line(NamedTuple):
    """A line after the header. `step` is None where it is torn or was edited into something else."""

    start: int
    end: Cursor
    step: dict[str, Any] | None


@dataclass
class _Known:
    stamp: str | None
    contents: dict[int, int] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    next_number: int = 0

    def add(self, step: Mapping[str, Any], content: int) -> None:
        self.contents[step["step"]] = content
        self.next_number = max(self.next_number, step["step"] + 1)
        if step.get("id"):
            self.ids.add(step["id"])


def _dump(value: object) -> bytes:
    return to_json(value, inf_nan_mode="strings")


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return [_sorted(item) for item in value] if isinstance(value, list | tuple) else value


def step_digest(step: Mapping[str, Any]) -> int:
    return xxhash.xxh3_64_intdigest(_dump([_sorted(step.get(name)) for name in _CONTENT]))


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        record = from_json(line)
        recorded = record.pop("recorded", None)
        step: dict[str, Any] = dict(_STEP.validate_python(record))
        if recorded:
            step["recorded"] = _STEP.validate_python({"at": recorded})["at"]
    except (ValueError, ValidationError, AttributeError, TypeError):
        return None
    return step if step.get("step") is not None else None


class Episodes:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._known: OrderedDict[str, _Known] = OrderedDict()

    def _file(self, path: str) -> Path:
        return self._folder.locate(path.partition("/")[2])

    def stamp(self, path: str) -> str | None:
        return self._folder.stamp(path.partition("/")[2])

    def read(self, path: str) -> bytes | None:
        return self._folder.read(path.partition("/")[2])

    def header(self, path: str) -> Episode | None:
        """An episode whose header cannot be understood is sealed."""
        try:
            with self._file(path).open("rb") as stream:
                head = from_json(stream.readline().removeprefix(codecs.BOM_UTF8))
            names = {name: head.get(name) for name in ("episode", "project", "agent", "channel")}
            if head["sensitivity"] in SENSITIVITIES and all(isinstance(name, str | None) for name in names.values()):
                labels = Labels(names["project"], head["sensitivity"])
                return Episode(names["episode"] or path, labels, names["agent"], names["channel"])
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, AttributeError):
            pass
        return Episode(Path(path).stem, Labels(sealed=True))

    def lines(self, path: str, after: Cursor) -> Iterator[Line]:
        with self._file(path).open("rb") as stream:
            stream.seek(after.offset)
            offset = after.offset
            for number, line in enumerate(stream, after.line + 1):
                # The next append gives a torn line its ending.
                start, offset = offset, offset + len(line) + (not line.endswith(b"\n"))
                if number > 1 and line.strip():
                    yield Line(start, Cursor(offset, number), _parse(line))

    def slice(self, path: str, after: Cursor, most: int) -> list[Line]:
        return list(islice(self.lines(path, after), most))

    def steps_at(self, path: str, offsets: Sequence[int]) -> list[dict[str, Any] | None]:
        with self._file(path).open("rb") as stream:
            return [_parse(stream.readline()) for offset in offsets if stream.seek(offset)]

    def remove(self, path: str, numbers: Collection[int] | None) -> None:
        """Delete an episode, or some of its steps. Their numbers stay taken, so that no reference finds another."""
        file = self._file(path)
        if numbers is None:
            file.unlink()
            sync_folder(file.parent)
            return
        head, *lines = file.read_bytes().split(b"\n")
        for place, step in enumerate(map(_parse, lines)):
            if step and step["step"] in numbers:
                lines[place] = _dump({"step": step["step"], "info": {"purged": True}})
        replace_private(file, b"\n".join([head, *lines]))

    def append(
        self, episode: Episode, steps: Sequence[Mapping[str, Any]], before: BeforeAppend | None = None
    ) -> tuple[int, int]:
        """Add the steps that are new. Returns how many that was, and how many the episode has now."""
        path = episode_path(episode.name)
        known = self._load(path)
        batch = _Known(None, next_number=known.next_number)
        lines, recorded = [], format_moment(now())
        for position, step in enumerate(steps):
            if step.get("id") in known.ids or step.get("id") in batch.ids:
                continue
            number = step.get("step", batch.next_number)
            record = {"step": number, **step} if "at" in step else {"step": number, **step, "recorded": recorded}
            try:
                line, content = _dump(record), step_digest(step)
            except PydanticSerializationError as error:
                raise Malformed("invalid_request", f"steps[{position}] is not JSON: {error}") from None
            if (earlier := known.contents.get(number, batch.contents.get(number))) is not None:
                if earlier == content:
                    continue
                raise Conflict(
                    "step_conflict",
                    f"Step {number} of {episode.name!r} is already there with other content. Episodes only grow:"
                    " give the step a new number, or use another episode.",
                )
            if len(line) > limits.STEP_BYTES:
                raise TooLarge("step_too_large", f"steps[{position}] is over {limits.STEP_BYTES >> 20} MiB.")
            batch.add(record, content)
            lines.append(line + b"\n")
        if before:
            before(list(batch.contents), [step["step"] for step in steps if step.get("step") in known.contents])
        if lines:
            self._write(episode, known.stamp is None, b"".join(lines))
            known.contents.update(batch.contents)
            known.ids.update(batch.ids)
            known.next_number, known.stamp = batch.next_number, self.stamp(path)
        return len(lines), len(known.contents)

    def _write(self, episode: Episode, is_new: bool, data: bytes) -> None:
        file = self._file(episode_path(episode.name))
        if is_new:
            labels = {"project": episode.labels.project, "sensitivity": episode.labels.sensitivity}
            header = {"episode": episode.name, **labels, "agent": episode.agent, "channel": episode.channel}
            replace_private(file, _dump({name: value for name, value in header.items() if value}) + b"\n" + data)
            return
        with file.open("r+b", buffering=0) as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(size - 1, 0))
            # A crash may have torn the last line. Ending it keeps the damage to that line.
            remaining = memoryview(data if stream.read(1) == b"\n" else b"\n" + data)
            try:
                while remaining:
                    remaining = remaining[stream.write(remaining) :]
                os.fsync(stream.fileno())
            except OSError:
                stream.truncate(size)
                raise

    def _load(self, path: str) -> _Known:
        known, stamp = self._known.pop(path, None), self.stamp(path)
        if known is None or known.stamp != stamp:
            known = _Known(stamp)
            for _, _, step in self.lines(path, Cursor()) if stamp else ():
                if step:
                    known.add(step, step_digest(step))
        self._known[path] = known
        if len(self._known) > _OPEN_EPISODES:
            self._known.popitem(last=False)
        return known
