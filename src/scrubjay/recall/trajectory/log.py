"""An episode as events and state. It is worked out on first use, and then grows with the episode."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from scrubjay.domain.coding import STATUS_KEYS, coding_events, command_line, failed, is_shell, tool_call
from scrubjay.domain.episode import field_text, step_text
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.store.episodes import Cursor, is_forgotten

# Of one item in an inventory.
MOST_COUNTED = 99
_WORD = re.compile(r"[^\W\d_]+|\d+")
_TAKES = re.compile(r"(?:take|pick up|get|grab) (?:the )?(.+?)(?: from .*)?$")
_DROPS = re.compile(r"(?:drop|put|move|place) (?:the )?(.+?)(?: (?:to|in|on|in/on|into) .*)?$")
_GOES = re.compile(r"(?:go|walk|teleport|navigate) to (?:the )?(.+)$|goto \[?(\S+?)\]?$")
_REFUSAL = re.compile(
    r"(?i)nothing happens|n['’]t\b|\b(?:cannot|not|no known action|no such|unable|fail\w*|invalid|is locked|is blocked"
    r"|too (?:heavy|big|far|dark)|already|there is no|need|must|stuck|but|are full)\b"
)
# What follows such an opening describes the world, in which a thing may well be locked.
_DONE = re.compile(r"(?:You|On the|In the) [^.!\n]*")
# How an observation begins if a move, a take or a drop surely worked.
_CONFIRMS = re.compile(
    r"(?i)\W*(?:$|(?:ok|okay|done|taken|dropped|success|on the|in the)\b|you(?: are|'re)(?: now| back)? (?:in|on|at)\b"
    r"|you (?:take|pick|grab|get|drop|put|place|move|set|go|walk|enter|arrive|reach|step|climb|head|return)\b)"
)
_IS_AT = re.compile(r"You(?: are|'re)(?: standing)? (?:in|on|at) the ([a-z]+(?: [a-z\d]+)?)[.,]")
# Actions that may move the agent, or change what it holds, in a way that their words do not tell.
_MAY_MOVE = re.compile(r"(?:go|walk|run|enter|exit|leave|climb|return|north|south|east|west|up|down|[nsew])\b")
_MAY_TRADE = re.compile(r"(?:buy|sell|craft|steal|catch|give|throw|drop|put|eat|drink)\b")
_KEEPS = re.compile(r"(?:look|examine|inspect|read|open|close|clean|heat|cool|light|wear|turn|take)\b")
_VERDICT = re.compile(r"(?i)\bpassed\b|\bok\b|success|exit(?:ed with)? (?:code|status)")
# What may stand before the program, or the task, that a command is about.
WRAPPERS = re.compile(
    r"(?:(?:sudo|time|env|npx|uvx|(?:uv|poetry|npm|pnpm|yarn) run|python(?: \d+)* m|cargo|make|go) (?=\w))*"
)
_CREATES = re.compile(r"(?i)write|create|touch|Add File|>")
_FILE = re.compile(r"[\w./~-]*\w\.[A-Za-z]\w{0,7}\b")
# Commands that may be said to read or to edit the files that they name.
_UNCLEAR = {
    "maybe read": re.compile(r"\b(?:grep|rg|awk|diff|jq|wc|show|open)\b"),
    "maybe edited": re.compile(r"\b(?:rm|mv|cp|perl|patch|checkout|restore|apply|format|fix|write|black|prettier)\b"),
}
_LOOKS_LIKE_CODE = re.compile(
    r"[:/.({_=-]|^(?:ls|pwd|make|pytest|tox|git|npm|npx|pnpm|yarn|pip|uv|poetry|cargo|edit)\b|^go (?:test|build|run)\b"
)
_LOGS_KEPT = 8
NAME_WORDS = 12
OUTCOMES = ("failed", "passed")
# The kinds of event that items, places, files and commands have.
FAMILIES = (
    ("gained", "lost", "held", "saw", "tried to take"),
    ("entered", "left", "tried to enter"),
    ("read", "edited"),
    ("ran", *OUTCOMES),
)


def words(text: str) -> list[str]:
    """`Soap_Bar2` and `soap bar 2` give the same."""
    return _WORD.findall(text.casefold())


def _is_refused(step: Mapping[str, Any]) -> bool:
    said = field_text(step.get("observation"))[:200].strip().partition("\n\n")[0]
    return bool(_REFUSAL.search(opening[0] if (opening := _DONE.match(said)) else said))


def _confirms(observation: str, goal: str | None) -> bool:
    describes_goal = goal and re.match(
        rf"(?i)(?:(?:the|an?) )?{re.escape(goal)}(?:[.,\n]|$| is (?:open|closed))", observation
    )
    return bool(describes_goal or _CONFIRMS.match(observation))


def _listed(value: Any) -> list[str]:
    """With an item once for each of it that there is."""
    if isinstance(value, dict):
        return [
            str(name)
            for name, count in value.items()
            for _ in range(min(count, MOST_COUNTED) if isinstance(count, int) else 1)
        ]
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    if isinstance(value, list):
        return [str(item.get("name", item) if isinstance(item, dict) else item) for item in value]
    return []


class Log:
    """A place is a step's position here, which its number need not be."""

    def __init__(self, rewritten: int) -> None:
        self.rewritten, self.cursor = rewritten, Cursor()
        self.numbers: list[int] = []
        self.offsets: list[int] = []
        self.actions: list[str] = []
        self.locations: list[str | None] = []
        # Kind, then entity, to places in order. The entity "" stands for any.
        self.events: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.events_at: dict[int, list[tuple[str, str]]] = {}
        # How an entity may be called, with its words run together, to the entities that it may be.
        self.names: defaultdict[str, set[str]] = defaultdict(set)
        # The last word of a longer name, as "key" is of "iron key", to the entities that it may be.
        self.nouns: defaultdict[str, set[str]] = defaultdict(set)
        self.tools: defaultdict[str, list[int]] = defaultdict(list)
        # An action's first word, then its other words, to places.
        self.by_verb: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        # The words of each shell command, to places.
        self.commands: defaultdict[str, list[int]] = defaultdict(list)
        # How commands, and the objects of actions, begin.
        self.beginnings: set[str] = set()
        # Places that have an action; whose action did not work; that wrote a whole file; that ran several commands.
        self.acted: list[int] = []
        self.refused: set[int] = set()
        self.created: set[int] = set()
        self.compound: set[int] = set()
        # Steps with no word in them, and forgotten ones.
        self.blank: set[int] = set()
        # Commands with no exit status, whose output does not say how they ended.
        self.unclear_outcome: set[int] = set()
        # In a log without state: the kinds of event that some action may have caused unseen, from which place on.
        self.blind_from: dict[str, int] = {}
        # The words that were observed before any location was known.
        self.opening = ""
        # From one location to the next, with the first place at which that way was taken.
        self.ways: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._inventories: list[list[str]] = []
        self._inventory_from: list[int] = []
        self._named: set[str] = set()
        self._open_file: str | None = None
        self.has_state = False

    def place_of(self, number: int) -> int | None:
        place = bisect_left(self.numbers, number)
        return place if self.numbers[place : place + 1] == [number] else None

    @property
    def starts_by_moving(self) -> bool:
        return bool(_GOES.match(self.actions[0]) or _MAY_MOVE.match(self.actions[0]))

    @property
    def is_a_world(self) -> bool:
        """Return whether the run has places or items, and not only tool calls or talk."""
        return self.tracks("entered") or self.tracks("gained")

    def tracks(self, kind: str) -> bool:
        """Return whether the log would show an event of this kind, so that having none means that there was none."""
        if kind in ("gained", "lost"):
            return bool(self._inventories)
        if kind in ("entered", "left"):
            return "entered" in self.events
        return kind in self.events or (kind != "saw" and not self.events.keys().isdisjoint(("read", "edited", "ran")))

    def is_blind(self, kind: str, place: int | None = None) -> bool:
        """Return whether "entered", "held" or "gained" may be wrong by this place, or else by the end."""
        return kind in self.blind_from and (place is None or place >= self.blind_from[kind])

    def inventory_at(self, place: int) -> list[str] | None:
        return self._inventories[at - 1] if (at := bisect_right(self._inventory_from, place)) else None

    def inventories(self) -> Iterator[tuple[int, list[str]]]:
        return zip(self._inventory_from, self._inventories, strict=True)

    def add(self, offset: int, step: Mapping[str, Any]) -> None:
        place, action = len(self.numbers), field_text(step.get("action"))
        self.numbers.append(step["step"])
        self.offsets.append(offset)
        self.actions.append(action[:300])
        if action:
            self.acted.append(place)
        if not _WORD.search(action) and not _WORD.search(step_text(step)):
            self.blank.add(place)
        events = list(self._world_events(place, action, step))
        if action and not self.has_state and _LOOKS_LIKE_CODE.search(action[:200]):
            events += coding_events(step, self._open_file)
            self._add_call(place, step, {kind for kind, _ in events})
        else:
            self._add_action(place, action[:300])
            if not any(kind in ("entered", "gained", "lost") for kind, _ in events) and _is_refused(step):
                self.refused.add(place)
        if events:
            self.events_at[place] = events = [(kind, sys.intern(entity)) for kind, entity in dict.fromkeys(events)]
        for kind, entity in events:
            self._name(entity)
            if " " in entity and (kind in FAMILIES[0] or kind in FAMILIES[1]):
                self.nouns[entity.rpartition(" ")[2].casefold()].add(entity)
            self.events[kind][entity].append(place)
            if self.events[kind][""][-1:] != [place]:
                self.events[kind][""].append(place)
            self._open_file = entity if kind in ("read", "edited") else self._open_file

    def _add_action(self, place: int, action: str) -> None:
        if said := [word for word in words(action) if word != "the"]:
            self._add_phrase(self.by_verb[said[0]], said[1:], place)

    def _add_phrase(self, phrases: defaultdict[str, list[int]], said: list[str], place: int) -> None:
        if (phrase := " ".join(said)) not in phrases:
            self.beginnings.update(" ".join(said[:size]) for size in range(1, min(len(said), NAME_WORDS) + 1))
        if phrases[phrase][-1:] != [place]:
            phrases[phrase].append(place)

    def _add_call(self, place: int, step: Mapping[str, Any], kinds: set[str]) -> None:
        tool, arguments = tool_call(step["action"])
        line = command_line(arguments)[:2000]
        if tool:
            self.tools[" ".join(words(tool))].append(place)
        info = step.get("info") or {}
        has_status = any(info.get(key) is not None for key in STATUS_KEYS)
        # The text of a file that was read may well speak of errors.
        if (has_status or kinds.isdisjoint(("read", "edited"))) and failed(step):
            self.refused.add(place)
        elif not has_status and not _VERDICT.search(field_text(step.get("observation"))[-1500:]):
            self.unclear_outcome.add(place)
        if "edited" in kinds and _CREATES.search(f"{tool} {line}"):
            self.created.add(place)
        if not is_shell(tool):
            return
        parts = [said for part in re.split(r"&&|[;|\n]", line) if (said := words(part[:300])) and said[0] != "cd"]
        for said in parts:
            self._add_phrase(self.commands, said, place)
            self.beginnings.add(WRAPPERS.sub("", " ".join(said), count=1).partition(" ")[0])
        if len(parts) > 1:
            self.compound.add(place)
        for kind, programs in _UNCLEAR.items():
            for path in _FILE.findall(line[:300]) if programs.search(line) else ():
                for entity in self.names.get("".join(words(path)), {path}):
                    self.events[kind][entity].append(place)

    def _name(self, entity: str) -> None:
        if entity not in self._named:
            self._named.add(entity)
            parts = [] if " " in entity else entity.split("/")
            for spelling in (words(entity), *(words("/".join(parts[start:])) for start in range(1, len(parts)))):
                if 0 < len(spelling) <= NAME_WORDS:
                    self.names["".join(spelling)].add(entity)
                    # "A mug" is any of them.
                    if len(spelling) > 1 and spelling[-1].isdecimal():
                        self.names["".join(spelling[:-1])].add(entity)

    def _note_blindness(self, place: int, action: str, held: list[str], moved: bool, traded: bool) -> None:
        if not moved and _MAY_MOVE.match(action):
            self.blind_from.setdefault("entered", place)
        uses_up = not _KEEPS.match(action) and any(
            f"{action.partition(' ')[2]} ".startswith(f"{item} ") for item in held
        )
        if not traded and (uses_up or _MAY_TRADE.match(action)):
            self.blind_from.setdefault("held", place)

    def _world_events(self, place: int, action: str, step: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        info, was_at = step.get("info") or {}, self.locations[-1] if self.locations else None
        self.has_state |= not info.keys().isdisjoint(("location", "inventory"))
        held, location = self.inventory_at(place), field_text(info.get("location")) or None
        gained, lost = _listed(info.get("gained_items")), _listed(info.get("lost_items"))
        # A log with no state of its own still says what was done, unless the world refused.
        if not self.has_state and not _is_refused(step):
            gained = gained or ([match[1]] if (match := _TAKES.match(action[:100])) else [])
            lost = lost or ([match[1]] if (match := _DROPS.match(action[:100])) and match[1] in (held or ()) else [])
            location = match[1] or match[2] if (match := _GOES.match(action[:300])) else None
            self._note_blindness(place, action, held or [], moved=bool(location), traded=bool(gained or lost))
            if not _confirms(field_text(step.get("observation")), location):
                for kind in ("entered",) if location else ("held", "gained") if gained or lost else ():
                    self.blind_from.setdefault(kind, place)
            if not place and not location and (match := _IS_AT.match(field_text(step.get("observation")))):
                location = match[1]
        elif not self.has_state:
            for kind, pattern in (("tried to take", _TAKES), ("tried to enter", _GOES)):
                if match := pattern.match(action[:100]):
                    yield kind, match[match.lastindex or 1]
        if not (location or was_at or self.opening):
            self.opening = f" {' '.join(words(field_text(step.get('observation'))[:500]))} "
        holds = held
        if info.get("inventory") is not None:
            holds = _listed(info["inventory"])
        elif gained or lost:
            holds = list((Counter(held or ()) + Counter(gained) - Counter(lost)).elements())
        if holds is not None and holds != held:
            self._inventories.append(holds)
            self._inventory_from.append(place)
            # What it has at the very first step, it started with.
            if held is not None or place or _TAKES.match(action):
                gained = gained or list(Counter(holds) - Counter(held or ()))
            lost = lost or list(Counter(held or ()) - Counter(holds))
            yield from (("held", item) for item in holds)
        self.locations.append(location or was_at)
        if location and location != was_at:
            yield "entered", location
            if was_at:
                self.ways[was_at].setdefault(location, place)
                yield "left", was_at
        yield from (("gained", item) for item in gained)
        yield from (("lost", item) for item in lost)
        yield from (("saw", item) for item in _listed(info.get("objects")))
        if isinstance(event := info.get("event"), str) and event:
            yield "happened", event
        if info.get("reward"):
            yield "rewarded", "reward"


def log_of(space: Space, source: Source) -> Log:
    """The caller holds the space's lock."""
    logs, store = space.index.derived, space.store
    log = logs.pop(source.path, None)
    if not isinstance(log, Log) or log.rewritten != source.rewritten:
        log = Log(source.rewritten)
    lines = list(store.episodes.lines(source.path, log.cursor)) if log.cursor != source.cursor else []
    if log.numbers and any(step and step["step"] < log.numbers[-1] for _, _, step in lines):
        log, lines = Log(source.rewritten), list(store.episodes.lines(source.path, Cursor()))
    for start, step in sorted(((start, step) for start, _, step in lines if step), key=lambda pair: pair[1]["step"]):
        # A forgotten step keeps its place, so that offsets still count it.
        log.add(start, {"step": step["step"]} if is_forgotten(step) else step)
    log.cursor = lines[-1].end if lines else log.cursor
    logs[source.path] = log
    if len(logs) > _LOGS_KEPT:
        del logs[next(iter(logs))]
    return log
