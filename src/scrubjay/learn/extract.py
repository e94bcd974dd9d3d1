"""Extraction: a model reads an episode's new steps, and may only make claims that quote them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from scrubjay.domain.episode import step_text
from scrubjay.domain.moments import parse_moment
from scrubjay.domain.periods import periods
from scrubjay.domain.text import estimate_tokens
from scrubjay.domain.writes import Kind, MemoryWriteRequest, StepReference
from scrubjay.index.terms import query_terms
from scrubjay.learn.loop import Arguments, Refused, Talk, as_data, converse
from scrubjay.learn.skills import queue_if_due
from scrubjay.learn.work import Done, Work, for_the_model, related_claims, role_of, step_rows, steps_of
from scrubjay.recall.contexts.relevant import topic_terms
from scrubjay.write.claims import plan_claim
from scrubjay.write.submit import submit

_PIECE_STEPS, _PIECE_TOKENS, _CONTEXT_STEPS, _CONTEXT_CHARS = 40, 6000, 2, 400
_SEARCHES, _MOST_WRITES = 3, 20
_HEARTBEAT = re.compile(r"(?i)^\W*(?:read )?heartbeat|^NO_REPLY$")
_ABOUT_ITSELF = re.compile(r"(?i)\b(?:I am|I'm|as an AI|my (?:name|personality|purpose))\b")
# The share of a quote's words that a stored claim must have for the quote to be its echo.
_ECHO = 0.6


class Remember(Arguments):
    """Store one lasting statement, with the words that support it."""

    subject: str = Field(description='Who or what it is about: "user", or the name of a person, project or thing.')
    statement: str = Field(min_length=1, max_length=1000, description="One self-contained sentence or two.")
    kind: Kind = "fact"
    step: int = Field(description="The step that supports it.")
    quote: str = Field(min_length=2, description="Words copied exactly from that step.")
    key: str = Field(default="", description="The attribute, if it has one value at a time: employer, home, database.")
    replaces: str = Field(default="", description="The id of a stored claim that this corrects.")
    since: str = Field(
        default="", description="When it became true, if the step says: a date, or the step's own phrase."
    )
    terms: list[str] = Field(
        default_factory=list, max_length=8, description="Other words by which it may be asked for."
    )
    subject_type: Literal["person", "project", "concept", "other"] = "other"
    everywhere: bool = Field(
        default=False, description="It is about the user as a person, and holds outside this project."
    )


class Forget(Arguments):
    """Drop a stored claim because the user asked for that, or said that it was never true."""

    claim_id: str
    step: int = Field(description="The user's step that says so.")
    quote: str = Field(min_length=2, description="Words copied exactly from that step.")


class Search(Arguments):
    """Look for stored claims."""

    query: str = Field(min_length=1, max_length=500)


def extract(work: Work) -> Talk[Done]:
    space, start = work.space, work.cursor
    with space.lock:
        source = work.episode()
        rows = step_rows(space, source) if source else None
        steps = (
            list(steps_of(space, source, rows[max(start - _CONTEXT_STEPS, 0) : start + _PIECE_STEPS]))
            if source and rows is not None
            else []
        )
    earlier, fresh = steps[: min(start, _CONTEXT_STEPS)], steps[min(start, _CONTEXT_STEPS) :]
    piece: dict[int, dict[str, Any]] = {}
    taken = size = 0
    for step in fresh:
        if step and role_of(step) != "system" and not _HEARTBEAT.search(step.get("text") or ""):
            if (size := size + estimate_tokens(as_data([for_the_model(step)]))) > _PIECE_TOKENS and piece:
                break
            piece[step["step"]] = step
        taken += 1
    spoken = [step.get("text") or "" for step in piece.values() if role_of(step) != "tool"]
    context = [for_the_model(step) for step in earlier if step and role_of(step) not in ("system", "tool")]
    # A bare "yes" settles something only as the answer to a question.
    if any(map(topic_terms, spoken)) and not (len(spoken) <= 2 and _only_pleasantries(piece, context)):
        queries = islice((text[:1000] for text in sorted(spoken, key=len, reverse=True) if text.strip()), _SEARCHES)
        known = {claim["id"]: claim for query in queries for claim in related_claims(work, query)}
        shortened = [step | {"text": step.get("text", "")[-_CONTEXT_CHARS:]} for step in context]
        task = f"Project: {as_data([work.labels.project])}\n\nStored claims:\n{as_data(list(known.values()))}"
        task += f"\n\nEarlier steps, for context only:\n{as_data(shortened)}"
        task += f"\n\nNew steps:\n{as_data([for_the_model(step) for step in piece.values()])}"
        tools = _Tools(work, piece)
        yield from converse("extract", task, [tools.remember, tools.forget, tools.search])

    def done() -> bool:
        space.store.jobs.set_counter(work.job.id, start + taken)
        if not (source := work.episode()):
            return False
        queue_if_due(work, source)
        return start + taken < len(step_rows(space, source))

    return done


def _only_pleasantries(piece: dict[int, dict[str, Any]], context: list[dict[str, Any]]) -> bool:
    users = [step.get("text") or "" for step in piece.values() if role_of(step) == "user"]
    was_asked = bool(context) and "?" in context[-1].get("text", "")[-200:]
    brief = sum(len(step_text(step)) for step in piece.values()) < 200
    return bool(users) and brief and not was_asked and not any(map(topic_terms, users))


class _Tools:
    def __init__(self, work: Work, steps: dict[int, dict[str, Any]]) -> None:
        self._work, self._steps, self._writes = work, steps, 0

    def _step(self, number: int) -> dict[str, Any]:
        if number not in self._steps:
            raise Refused(f"Step {number} is not one of the new steps.")
        if self._writes >= _MOST_WRITES:
            raise Refused("That is enough for one pass.")
        return self._steps[number]

    def _submit(self, step: int, quote: str, **fields: Any) -> str:
        work, evidence = self._work, StepReference(episode=self._work.job.scope, step=step, quote=quote)
        fields = {"authority": "inferred", "evidence": [evidence], **fields}
        request = MemoryWriteRequest(**work.written_as | fields)
        answer = submit(work.space, work.view, request, plan_claim, deliberate=False).response()
        self._writes += 1
        return f"{answer.message} {answer.claim_id or ''}".strip()

    def remember(self, arguments: Remember) -> str:
        step = self._step(arguments.step)
        role, fields = role_of(step), dict[str, Any]()
        if role == "assistant":
            if arguments.kind == "preference":
                raise Refused("A preference must quote the user.")
            if self._is_echo(arguments):
                raise Refused("The assistant is repeating what is already stored.")
            fields["authority"] = "self" if _ABOUT_ITSELF.search(arguments.quote) else "inferred"
        elif role != "user":
            fields["authority"] = "external"
        elif arguments.everywhere and (arguments.kind == "preference" or arguments.subject.casefold() == "user"):
            fields["project"] = "" if self._work.view.personal else self._work.labels.project
        family = "person" if arguments.subject.casefold() == "user" else arguments.subject_type
        # A type would keep a subject from finding a page of another type that it already has.
        with self._work.space.lock:
            is_new = not self._work.space.index.sources.named(arguments.subject)
        return self._submit(
            arguments.step,
            arguments.quote,
            content=arguments.statement,
            subject=arguments.subject,
            scope=family if is_new and family != "other" else None,
            kind=arguments.kind,
            key=arguments.key or None,
            action="replace" if arguments.replaces else "write",
            claim_id=arguments.replaces or None,
            at=_event_time(arguments, step),
            terms=[term for term in arguments.terms if term],
            **fields,
        )

    def _is_echo(self, arguments: Remember) -> bool:
        stored = [
            set(query_terms(f"{c['subject']} {c['text']}").content)
            for c in related_claims(self._work, arguments.statement)
        ]
        said = (set(query_terms(text).content) for text in (arguments.quote, arguments.statement))
        return any(len(words & claim) >= _ECHO * len(words) for words in said if words for claim in stored)

    def forget(self, arguments: Forget) -> str:
        if role_of(self._step(arguments.step)) != "user":
            raise Refused("Only the user can have something forgotten.")
        return self._submit(arguments.step, arguments.quote, action="forget", claim_id=arguments.claim_id)

    def search(self, arguments: Search) -> str:
        return as_data(related_claims(self._work, arguments.query))


def _event_time(arguments: Remember, step: dict[str, Any]) -> datetime:
    """Against the step's own time. A claim that is about the future still holds from when it was said."""
    said = parse_moment(step.get("at") or step["recorded"])
    with suppress(ValueError):
        return min(parse_moment(arguments.since), said)
    period = next(periods(arguments.since or arguments.quote, said), None)
    if period is None or period.end > said.timestamp():
        return said
    return datetime.fromtimestamp(period.start, said.tzinfo or UTC)
