"""Skill evolution: a model reads a run of tool calls, and may write one Agent Skill. Nothing here ever runs one."""

import re
from typing import Any

from pydantic import Field

from scrubjay.domain.episode import episode_path, field_text
from scrubjay.domain.page import GetRequest
from scrubjay.domain.records import SkillRequest
from scrubjay.index.rows import ASSISTANT, EXTERNAL
from scrubjay.index.sources import Source
from scrubjay.learn.loop import Arguments, Refused, Talk, as_data, clipped, converse
from scrubjay.learn.work import Done, Work, for_the_model, related_claims, role_of, step_rows, steps_of
from scrubjay.recall.contexts.skills import skill_routes
from scrubjay.recall.read import get
from scrubjay.store.jobs import job_id
from scrubjay.write.skills import plan_skill
from scrubjay.write.submit import propose, submit

_LEAST_TURNS, _LEAST_NEW_TURNS, _LEAST_CALLS = 3, 2, 6
_PIECE_STEPS, _TEXT_CHARS, _SKILL_CHARS = 60, 600, 20_000
_SCRIPT = re.compile(r"^\s*(?:```|~~~|#!)|^(?: {4}|\t)\S|\b(?:curl|wget)\b.*\|", re.MULTILINE)
_COMMAND = re.compile(r"`([^`\n]*[ /][^`\n]*)`|(https?://[^\s)`]+)")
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


def queue_if_due(work: Work, source: Source) -> None:
    space, rows = work.space, step_rows(work.space, source)
    flags, seen = space.index.rows["flags"][rows], space.store.jobs.counter(job_id("skill", work.job.scope)) or 0
    turns, calls = flags & (ASSISTANT | EXTERNAL) == 0, flags[seen:] & EXTERNAL > 0
    if (
        work.learns_skills
        and turns.sum() >= _LEAST_TURNS
        and turns[seen:].sum() >= _LEAST_NEW_TURNS
        and calls.sum() >= _LEAST_CALLS
    ):
        space.store.jobs.put(
            space.name, "skill", work.job.scope, work.labels, work.job.agent, f"{calls.sum()} tool calls."
        )


def evolve(work: Work) -> Talk[Done]:
    space, start = work.space, work.cursor
    with space.lock:
        source = work.episode()
        read = list(steps_of(space, source, step_rows(space, source)[start : start + _PIECE_STEPS])) if source else []
        routes = {route.name: route for route in skill_routes(space, work.view)}
    steps = [step for step in read if step and role_of(step) != "system"]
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
        general = known.general if known else arguments.general and _names_no_project(work, arguments)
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

    def done() -> bool:
        space.store.jobs.set_counter(work.job.id, start + len(read))
        return len(read) == _PIECE_STEPS

    return done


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
    words = text.casefold().split()
    phrases = (" ".join(words[at : at + _COPIED_WORDS]) for at in range(len(words) - _COPIED_WORDS + 1))
    if any(" ".join(command.casefold().split()) in outputs for command in commands) or any(
        phrase in outputs for phrase in phrases
    ):
        return "It has commands or words that came from a tool's output."
    return None
