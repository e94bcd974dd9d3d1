"""Turns sequences of tool calls that worked in several conversations into proposals, with no model."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Any

from scrubjay.domain.coding import command_line, failed, tool_call
from scrubjay.domain.errors import Invalid
from scrubjay.domain.records import RecordRequest
from scrubjay.domain.view import OWNER, Labels
from scrubjay.index.rows import EXTERNAL
from scrubjay.index.space import Space
from scrubjay.learn.work import view_for
from scrubjay.recall.episodes import newest_episodes, step_rows, steps_of
from scrubjay.store.exclusions import with_exclusions
from scrubjay.write.plan import Plan
from scrubjay.write.records import plan_record
from scrubjay.write.submit import propose

_EPISODES, _STEPS = 100, 300
_SHORTEST, _LONGEST, _MOST_PROPOSED = 3, 8, 3
# Every task looks around and edits. A habit is the commands between.
_ROUTINE = re.compile(
    r"(?i)^(?:ls|cd|cat|pwd|echo|find|grep|rg|head|tail|sed|glob|read|view|edit|write|str_replace\w*|todo\w*)\b"
)
# A command that is given as a list often starts a shell, which says nothing of what it does.
_SHELL = re.compile(r"""^\S*sh -l?c (?!['"])""")
_WORD = re.compile(r"-{0,2}[A-Za-z][\w:-]*")
Habit = tuple[Labels, tuple[str, ...]]


def _signature(step: dict[str, Any]) -> str:
    """The tool or the command, without what changes from one use to the next."""
    tool, arguments = tool_call(step["action"])
    command = _SHELL.sub("", command_line(arguments))
    if _ROUTINE.match(tool) or not command:
        return tool
    words = command.rpartition("&&")[2].split()
    return " ".join([*words[:1], *(word for word in words[1:2] if _WORD.fullmatch(word))])[:80]


def _runs(steps: list[dict[str, Any]]) -> Iterator[list[tuple[str, int]]]:
    """Stretches of calls that worked, as signatures and step numbers. A call that is repeated counts once."""
    calls = [(name, step) for step in steps if (name := _signature(step)) and not _ROUTINE.match(name)]
    for has_failed, stretch in groupby(calls, key=lambda call: failed(call[1])):
        if not has_failed:
            yield [(name, next(same)[1]["step"]) for name, same in groupby(stretch, key=lambda call: call[0])]


def _uses(space: Space) -> dict[Habit, dict[str, int]]:
    """Each sequence of calls, with the step at which it first begins in each episode."""
    uses: defaultdict[Habit, dict[str, int]] = defaultdict(dict)
    with space.lock:
        sources = [
            space.index.sources.by_id[number]
            for number in newest_episodes(space, with_exclusions(OWNER, space.store.ledger))[:_EPISODES][::-1]
        ]
    for source in sources:
        with space.lock:
            if source.header.labels.sealed or space.index.sources.by_path.get(source.path) != source:
                continue
            rows = step_rows(space, source)
            steps = steps_of(space, source, rows[space.index.rows["flags"][rows] & EXTERNAL > 0][-_STEPS:])
        for run in _runs([step for step in steps if step.get("action")]):
            for start, (_, number) in enumerate(run):
                for end in range(start + _SHORTEST, min(start + _LONGEST, len(run)) + 1):
                    names = tuple(name for name, _ in run[start:end])
                    uses[source.header.labels, names].setdefault(source.episode or "", number)
    return uses


def propose_habits(space: Space) -> list[str]:
    seen = {habit: uses for habit, uses in _uses(space).items() if len(uses) > 1}
    chosen: list[Habit] = []
    for labels, names in sorted(seen, key=lambda habit: (-len(habit[1]), -len(seen[habit]), habit[1])):
        overlaps = any(labels == other and len(set(names) & set(longer)) > 1 for other, longer in chosen)
        if len(set(names)) >= _SHORTEST and not overlaps:
            chosen.append((labels, names))
    return [name for habit in chosen[:_MOST_PROPOSED] for name in _propose(space, habit, seen[habit])]


def _propose(space: Space, habit: Habit, uses: dict[str, int]) -> list[str]:
    labels, names = habit
    summary = f"Run {', then '.join(names)}."
    nodes = [{"id": f"n{place}", "op": name} for place, name in enumerate(names, 1)]
    shapes: dict[str, Any] = {
        "procedure": {"summary": summary, "steps": [f"Run `{name}`." for name in names]},
        "plan": {
            "summary": summary,
            "nodes": nodes,
            "edges": [{"from": a["id"], "to": b["id"], "kind": "control"} for a, b in pairwise(nodes)],
        },
    }
    subject, made = " ".join(re.findall(r"\w+", f"run {names[0]} to {names[-1]}")), []
    # The first two uses only, so that a third does not make it a new proposal.
    evidence = [f"{episode}#{step}" for episode, step in list(uses.items())[:2]]
    view, reason = view_for(space, labels), "These calls worked in several conversations."
    for field, shape in shapes.items():
        fields = {field: shape, "evidence": evidence, "project": labels.project, "origin_surface": "dream"}
        with suppress(Invalid):
            made.append(propose(space, view, RecordRequest(subject=subject, **fields), _plan_if_new, reason))
    return made


def _plan_if_new(*arguments: Any) -> Plan:
    plan = plan_record(*arguments)
    if not plan.change.edits or plan.change.edits[0].before is not None:
        raise Invalid("page_exists", "It is already there.")
    return plan
