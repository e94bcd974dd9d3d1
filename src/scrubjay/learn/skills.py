"""Skill evolution: a model reads a run of tool calls, and may write one Agent Skill. Nothing here ever runs one."""

import re
from typing import Any

import numpy as np
from pydantic import Field

from scrubjay.domain.episode import episode_path, field_text
from scrubjay.domain.page import GetRequest
from scrubjay.domain.records import SkillRequest
from scrubjay.index.rows import ASSISTANT, EXTERNAL
from scrubjay.learn.loop import Arguments, Refused, Talk, as_data, clipped, converse
from scrubjay.learn.work import Done, Work, for_the_model, related_claims, role_of
from scrubjay.recall.contexts.skills import skill_routes
from scrubjay.recall.episodes import step_rows
from scrubjay.recall.read import get
from scrubjay.store.jobs import job_id
from scrubjay.write.skills import plan_skill
from scrubjay.write.submit import propose, submit

_LEAST_TURNS, _LEAST_NEW_TURNS, _LEAST_CALLS = 3, 2, 6
_STEPS_COUNTED = 1000
_PIECE_STEPS, _TEXT_CHARS, _SKILL_CHARS = 60, 600, 20_000
_SCRIPT = re.compile(r"^\s*(?:```|~~~|#!)|^(?: {4}|\t)\S|\b(?:curl|wget)\b.*\|", re.MULTILINE)
_COMMAND = re.compile(r"`([^`\n]*[ /][^`\n]*)`|(https?://[^\s)`]+)")
_COMMAND_WORD = re.compile(r"(?<![\w/-])(?:--?[a-z][\w-]*|sudo\b|~?/[\w./-]*\w)")
# This many words in a row are a copy, not a coincidence.
_COPIED_WORDS = 6


class SaveSkill(Arguments):
    """Create a skill, or update the one of this name."""

    name: str = Field(
        pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64, description="Verb first, such as release-the-api."
    )
    description: str = Field(min_length=10, max_length=1024, description="What it does, and when to use it.")
    body: str = Field(min_length=20, max_length=_SKILL_CHARS, description="The whole procedure, in Markdown.")
    general: bool = Field(default=False, description="It holds in any project, and names nothing of this one.")
    merges: list[str] = Field(default_factory=list, description="Names of other skills that it takes the place of.")
    covers: list[str] = Field(
        default_factory=list, description="Ids of stored claims that describe this same procedure."
    )


class ReadSkill(Arguments):
    """Read a skill before you update or merge it."""

    name: str


def queue_if_due(work: Work) -> None:
    """Hands on the steps that extraction has just read."""
    space, jobs, name = work.space, work.space.store.jobs, job_id("skill", work.job.scope)
    if not (work.learns_skills and (source := work.episode())):
        return
    jobs.enrol(name, work.taken)
    waiting = jobs.steps(name, "waiting", _STEPS_COUNTED, latest_below=2**62)
    every, new = (space.index.rows["flags"][step_rows(space, source, only)] for only in (None, waiting))
    turns, new_turns = (np.count_nonzero(flags & (ASSISTANT | EXTERNAL) == 0) for flags in (every, new))
    calls = np.count_nonzero(new & EXTERNAL)
    if turns >= _LEAST_TURNS and new_turns >= _LEAST_NEW_TURNS and calls >= _LEAST_CALLS:
        jobs.put(space.name, "skill", work.job.scope, work.labels, work.job.agent, f"{calls} tool calls.")


def evolve(work: Work) -> Talk[Done]:
    space = work.space
    with space.lock:
        work.taken.extend(space.store.jobs.steps(work.job.id, "waiting", _PIECE_STEPS))
        steps = [step for step in work.read(work.taken) if role_of(step) != "system"]
        # A project's own skill goes before a general one of that name.
        routes = {route.name: route for route in sorted(skill_routes(space, work.view), key=lambda r: not r.general)}
    saved: list[str] = []

    def read_skill(arguments: ReadSkill) -> str:
        if arguments.name not in routes:
            raise Refused("There is no such skill.")
        return get(space, work.view, GetRequest(path=routes[arguments.name].path)).content[:_SKILL_CHARS]

    def save_skill(arguments: SaveSkill) -> str:
        if saved:
            raise Refused("One skill is enough for one pass.")
        fields = arguments.model_dump(exclude={"general"})
        known = routes.get(arguments.name)
        general = (not known or known.general) and arguments.general and _names_no_project(work, arguments)
        fields |= {"project": "" if general and work.view.personal else work.labels.project, "authority": "inferred"}
        request = SkillRequest(**work.written_as | fields, evidence=[episode_path(work.job.scope)])
        if doubt := _needs_review(f"{arguments.description}\n{arguments.body}", steps):
            answer = f"{doubt} It waits as proposal {propose(space, work.view, request, plan_skill, doubt)}."
        else:
            answer = submit(space, work.view, request, plan_skill, deliberate=False).response().message
        saved.append(arguments.name)
        return answer

    if sum(role_of(step) == "tool" for step in steps) >= _LEAST_CALLS:
        asked = " ".join(step.get("text") or "" for step in steps if role_of(step) == "user")[:1000]
        shown = [for_the_model(step | {"text": clipped(step.get("text") or "", _TEXT_CHARS)}) for step in steps]
        skills = [route.model_dump(exclude={"path"}) for route in routes.values()]
        claims = related_claims(work, asked) if asked.strip() else []
        task = f"Skills:\n{as_data(skills)}\n\nStored claims:\n{as_data(claims)}\n\nSteps:\n{as_data(shown)}"
        yield from converse("skill", task, [read_skill, save_skill])

    return lambda: None


def _names_no_project(work: Work, skill: SaveSkill) -> bool:
    name = (work.labels.project or "").rpartition("/")[2]
    return not name or not re.search(
        rf"(?i)\b{re.escape(name)}\b|(?<!\w)[~/]\w*/\w", f"{skill.name} {skill.description} {skill.body}"
    )


def _needs_review(text: str, steps: list[dict[str, Any]]) -> str | None:
    """An agent follows a skill, so whatever a tool's output could have slipped into one needs a person's eye."""
    if _SCRIPT.search(text):
        return "It holds a script."
    outputs = " ".join(
        " ".join(field_text(step.get("observation") or (role_of(step) == "tool" and step.get("text")) or "").split())
        for step in steps
    ).casefold()
    commands = ["".join(match) for match in _COMMAND.findall(text)]
    trusted = " ".join(field_text(s.get("action") or (role_of(s) == "user" and s.get("text")) or "") for s in steps)
    # Parts of a command that is written without backticks.
    commands += set(_COMMAND_WORD.findall(text)) - set(_COMMAND_WORD.findall(trusted))
    words = text.casefold().split()
    phrases = (" ".join(words[at : at + _COPIED_WORDS]) for at in range(len(words) - _COPIED_WORDS + 1))
    if any(" ".join(command.casefold().split()) in outputs for command in commands) or any(
        phrase in outputs for phrase in phrases
    ):
        return "It has commands or words that came from a tool's output."
    return None
