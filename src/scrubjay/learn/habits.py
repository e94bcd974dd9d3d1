"""Turns sequences of tool calls that worked in several conversations into proposals, with no model."""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import groupby, pairwise
from typing import Any

from scrubjay.domain.errors import Invalid
from scrubjay.domain.records import RecordRequest
from scrubjay.domain.view import OWNER, Labels
from scrubjay.index.rows import EXTERNAL
from scrubjay.index.space import Space
from scrubjay.learn.work import view_for
from scrubjay.recall.episodes import newest_episodes, step_rows, steps_of
from scrubjay.recall.trajectory.coding import command_line, failed, tool_call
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


def propose_habits(space: Space) -> list[str]:
    seen: defaultdict[Habit, dict[str, int]] = defaultdict(dict)
    with space.lock:
        sources = [space.index.sources.by_id[number] for number in newest_episodes(space, OWNER)[:_EPISODES][::-1]]
    for source in sources:
        with space.lock:
            if source.header.labels.sealed or space.index.sources.by_path.get(source.path) != source:
                continue
            rows = step_rows(space, source)
            steps = [
                step
                for step in steps_of(space, source, rows[space.index.rows["flags"][rows] & EXTERNAL > 0][-_STEPS:])
                if step.get("action")
            ]
        calls = [
            (name, step["step"], failed(step))
            for step in steps
            if (name := _signature(step)) and not _ROUTINE.match(name)
        ]
        for has_failed, stretch in groupby(calls, key=lambda call: call[2]):
            run = [] if has_failed else [next(same) for _, same in groupby(stretch, key=lambda call: call[0])]
            for start in range(len(run)):
                for end in range(start + _SHORTEST, min(start + _LONGEST, len(run)) + 1):
                    seen[source.header.labels, tuple(call[0] for call in run[start:end])].setdefault(
                        source.episode or "", run[start][1]
                    )
    chosen: list[Habit] = []
    for labels, names in sorted(
        (habit for habit in seen if len(seen[habit]) > 1), key=lambda h: (-len(h[1]), -len(seen[h]), h[1])
    ):
        if len(set(names)) >= _SHORTEST and not any(
            labels == other and len(set(names) & set(longer)) > 1 for other, longer in chosen
        ):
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
    for field, shape in shapes.items():
        # The first two uses only, so that a third does not make it a new proposal.
        evidence = [f"{episode}#{step}" for episode, step in list(uses.items())[:2]]
        fields = {field: shape, "evidence": evidence, "project": labels.project, "origin_surface": "dream"}
        with suppress(Invalid):
            made.append(
                propose(
                    space,
                    view_for(space, labels),
                    RecordRequest(subject=subject, **fields),
                    _plan_if_new,
                    "These calls worked in several conversations.",
                )
            )
    return made


def _plan_if_new(*arguments: Any) -> Plan:
    plan = plan_record(*arguments)
    if not plan.change.edits or plan.change.edits[0].before is not None:
        raise Invalid("page_exists", "It is already there.")
    return plan
