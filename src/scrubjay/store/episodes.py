"""An episode is a header line, then one step a line. A batch is appended whole or not at all."""

import codecs
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import xxhash
from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from scrubjay.domain import limits
from scrubjay.domain.episode import Episode, Step, episode_path
from scrubjay.domain.errors import Conflict, Malformed, TooLarge
from scrubjay.domain.moments import stored_now
from scrubjay.domain.redacted_twins import are_twins
from scrubjay.domain.redaction import REDACTED
from scrubjay.domain.sentences import GAP, with_texts
from scrubjay.domain.view import SENSITIVITIES, Labels
from scrubjay.store.ledger import Ledger

if TYPE_CHECKING:
    from scrubjay.store.standing import Standing

_STEP = TypeAdapter(Step)
_CONTENT = ("role", "speaker", "at", "text", "action", "observation", "info")
_PURGED = {"purged": True}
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
class Outline:
    """An episode's step numbers, with a digest of each step's content, and the numbers of its ids."""

    stamp: str | None
    contents: dict[int, int] = field(default_factory=dict)
    ids: dict[str, int] = field(default_factory=dict)
    # The numbers of steps that were purged.
    blanks: set[int] = field(default_factory=set)
    next_number: int = 0
    rewritten: int = 0
    cursor: Cursor = Cursor()  # noqa: RUF009

    def add(self, step: Mapping[str, Any], content: int) -> None:
        self.contents[step["step"]] = content
        self.next_number = max(self.next_number, step["step"] + 1)
        if step.get("id"):
            self.ids[step["id"]] = step["step"]
        elif is_purged(step):
            self.blanks.add(step["step"])


def is_purged(step: Mapping[str, Any]) -> bool:
    """Return whether this is the blank that a purged step has left."""
    return bool(step.get("info") == _PURGED)


def is_forgotten(step: Mapping[str, Any]) -> bool:
    """Return whether this was read in place of a step that has a tombstone."""
    return "forgotten" in step


def dump(value: object) -> bytes:
    return to_json(value, inf_nan_mode="strings")


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return [_sorted(item) for item in value] if isinstance(value, list | tuple) else value


def step_digest(step: Mapping[str, Any]) -> int:
    return xxhash.xxh3_64_intdigest(dump([_sorted(step.get(name)) for name in _CONTENT]))


def is_redacted_twin(stored: Mapping[str, Any], sent: Mapping[str, Any]) -> bool:
    """Return whether two steps differ only in what was redacted or purged from them."""
    stored, sent = (with_texts(step, lambda text: text.replace(GAP, REDACTED)) for step in (stored, sent))
    return all(are_twins(stored.get(name), sent.get(name)) for name in _CONTENT)


def parse_step(line: bytes) -> dict[str, Any] | None:
    try:
        record = from_json(line)
        recorded = record.pop("recorded", None)
        step: dict[str, Any] = dict(_STEP.validate_python(record))
        if recorded:
            step["recorded"] = _STEP.validate_python({"at": recorded})["at"]
    except (ValueError, ValidationError, AttributeError, TypeError):
        return None
    return step if step.get("step") is not None else None


def header_line(episode: Episode) -> bytes:
    labels = {"project": episode.labels.project, "sensitivity": episode.labels.sensitivity}
    header = {"episode": episode.name, **labels, "agent": episode.agent, "channel": episode.channel}
    return dump({name: value for name, value in header.items() if value}) + b"\n"


def parse_header(path: str, line: bytes) -> Episode:
    """An episode whose header cannot be understood is sealed."""
    with suppress(ValueError, KeyError, AttributeError, TypeError):
        head = from_json(line.removeprefix(codecs.BOM_UTF8))
        names = {name: head.get(name) for name in ("episode", "project", "agent", "channel")}
        if head["sensitivity"] in SENSITIVITIES and all(isinstance(name, str | None) for name in names.values()):
            labels = Labels(names["project"], head["sensitivity"])
            return Episode(names["episode"] or path, labels, names["agent"], names["channel"])
    return Episode(Path(path).stem, Labels(sealed=True))


def blank_line(number: int) -> bytes:
    """A removed step's number stays taken, so that no reference finds another."""
    return dump({"step": number, "info": _PURGED}) + b"\n"


class Episodes(ABC):
    """Each way of writing also records the path in the change sequence.

    Steps are read without what was forgotten, except through `raw_lines` and the methods named `stored_…`.
    """

    standing: "Standing"

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: OrderedDict[str, Outline] = OrderedDict()
        # Each episode's labels, with the time in the change sequence at which it was last rewritten.
        self._labels: dict[str, tuple[int, Labels]] = {}

    @abstractmethod
    def raw_lines(self, path: str, offset: int = 0) -> Iterator[bytes]:
        """With their endings. An episode that is not there has none."""

    @abstractmethod
    def _lines_at(self, path: str, offsets: Sequence[int]) -> list[bytes]: ...

    @abstractmethod
    def _add(self, path: str, lines: list[bytes]) -> None: ...

    @abstractmethod
    def _replace(self, path: str, lines: list[bytes] | None) -> None:
        """None deletes it."""

    def header(self, path: str) -> Episode | None:
        (line,) = self._lines_at(path, [0])
        document = self._ledger.documents.get(path)
        return parse_header(path, line) if line or (document and document.stamp) else None

    def _shown(self, path: str, step: dict[str, Any] | None) -> dict[str, Any] | None:
        if not (step and self.standing.has_fates):
            return step
        document = self._ledger.documents.get(path)
        rewritten, known = document.rewritten if document else 0, self._labels.get(path)
        if not known or known[0] != rewritten:
            known = self._labels[path] = rewritten, parse_header(path, self._lines_at(path, [0])[0]).labels
        return self.standing.shown(path, step, known[1])

    def lines(self, path: str, after: Cursor) -> Iterator[Line]:
        return (Line(start, end, self._shown(path, step)) for start, end, step in self._stored_lines(path, after))

    def shown_line(self, path: str, line: bytes) -> bytes:
        """Return a line of an episode without what was forgotten. Any other keeps its bytes."""
        step = parse_step(line) if self.standing.has_fates else None
        if not (shown := self._shown(path, step)) or shown == step:
            return line
        return dump({name: value for name, value in shown.items() if name != "forgotten"}) + b"\n"

    def _stored_lines(self, path: str, after: Cursor) -> Iterator[Line]:
        offset = after.offset
        for number, line in enumerate(self.raw_lines(path, offset), after.line + 1):
            # The next append gives a torn line its ending.
            start, offset = offset, offset + len(line) + (not line.endswith(b"\n"))
            if number > 1 and line.strip():
                yield Line(start, Cursor(offset, number), parse_step(line))

    def steps(self, path: str) -> list[dict[str, Any]]:
        return [step for _, _, step in self.lines(path, Cursor()) if step]

    def stored_steps(self, path: str) -> list[dict[str, Any]]:
        return [step for _, _, step in self._stored_lines(path, Cursor()) if step]

    def slice(self, path: str, after: Cursor, most: int) -> list[Line]:
        return list(islice(self.lines(path, after), most))

    def steps_at(self, path: str, offsets: Sequence[int]) -> list[dict[str, Any] | None]:
        return [self._shown(path, step) for step in self.stored_steps_at(path, offsets)]

    def stored_steps_at(self, path: str, offsets: Sequence[int]) -> list[dict[str, Any] | None]:
        return list(map(parse_step, self._lines_at(path, offsets)))

    def remove(self, path: str) -> None:
        self._replace(path, None)

    def rewrite(self, path: str, steps: Mapping[int, Mapping[str, Any] | None]) -> None:
        """Put these in place of the steps with their numbers. None leaves a blank."""
        lines = list(self.raw_lines(path))
        for place, step in enumerate(map(parse_step, lines)):
            if place and step and (number := step["step"]) in steps:
                lines[place] = dump(steps[number]) + b"\n" if steps[number] else blank_line(number)
        self._replace(path, lines)

    def append(
        self, episode: Episode, steps: Sequence[Mapping[str, Any]], before: BeforeAppend | None = None
    ) -> tuple[int, int]:
        """Add the steps that are new. Returns how many that was, and how many the episode has now."""
        path = episode_path(episode.name)
        known = self.outline(path)
        batch = Outline(None, next_number=known.next_number)
        lines, recorded = [], stored_now()
        stored = cache(lambda: {step["step"]: step for step in self.stored_steps(path)})
        for position, step in enumerate(steps):
            if step.get("id") in known.ids or step.get("id") in batch.ids:
                continue
            number = step.get("step", batch.next_number)
            record = {"step": number, **step} if "at" in step else {"step": number, **step, "recorded": recorded}
            try:
                line, content = dump(record), step_digest(step)
            except PydanticSerializationError as error:
                raise Malformed("invalid_request", f"steps[{position}] is not JSON: {error}") from None
            if (earlier := known.contents.get(number, batch.contents.get(number))) is not None:
                if earlier == content or (number in known.contents and is_redacted_twin(stored()[number], step)):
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
            self._add(path, lines) if known.stamp else self._replace(path, [header_line(episode), *lines])
            known.contents.update(batch.contents)
            known.ids.update(batch.ids)
            known.blanks.update(batch.blanks)
            known.next_number, known.stamp = batch.next_number, self._ledger.documents[path].stamp
            known.rewritten = self._ledger.documents[path].rewritten
        return len(lines), len(known.contents)

    def outline(self, path: str) -> Outline:
        known, document = self._known.pop(path, None), self._ledger.documents.get(path)
        stamp, rewritten = (document.stamp, document.rewritten) if document else (None, 0)
        if known is None or known.rewritten != rewritten or not stamp:
            known = Outline(None, rewritten=rewritten)
        # Where another daemon has only added to it, the rest is enough.
        for _, end, step in self._stored_lines(path, known.cursor) if known.stamp != stamp else ():
            known.cursor = end
            if step:
                known.add(step, step_digest(step))
        known.stamp, self._known[path] = stamp, known
        if len(self._known) > _OPEN_EPISODES:
            self._known.popitem(last=False)
        return known
