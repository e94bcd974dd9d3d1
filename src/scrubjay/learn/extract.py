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
from scrubjay.domain.text import estimate_tokens, name_key
from scrubjay.domain.tool_words import quotes_the_user, users_words
from scrubjay.domain.writes import Kind, MemoryWriteRequest, StepReference
from scrubjay.domain.zones import as_spoken
from scrubjay.index.steering import topic_terms
from scrubjay.index.terms import query_terms
from scrubjay.learn.loop import Arguments, Refused, Talk, as_data, converse
from scrubjay.learn.skills import queue_if_due
from scrubjay.learn.work import Done, Work, for_the_model, related_claims, role_of
from scrubjay.recall.read import read_page
from scrubjay.write.claims import plan_claim
from scrubjay.write.submit import submit

_PIECE_STEPS, _PIECE_TOKENS, _CONTEXT_STEPS, _CONTEXT_CHARS = 40, 6000, 2, 400
_SEARCHES = 3
_HEARTBEAT = re.compile(r"(?i)^\W*(?:read HEARTBEAT\.md|(?:heartbeat(?:_ok| poll)?|NO_REPLY)\W*$)")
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
    space, jobs = work.space, work.space.store.jobs
    with space.lock:
        numbers = jobs.steps(work.job.id, "waiting", _PIECE_STEPS)
        before = jobs.steps(work.job.id, None, _CONTEXT_STEPS, numbers[0]) if numbers else []
        earlier, fresh = work.read(before), {step["step"]: step for step in work.read(numbers)}
    piece: dict[int, dict[str, Any]] = {}
    size = 0
    for number in numbers:
        step = fresh.get(number)
        if step and role_of(step) != "system" and not _HEARTBEAT.search(step.get("text") or ""):
            if (size := size + estimate_tokens(as_data([for_the_model(step)]))) > _PIECE_TOKENS and piece:
                break
            piece[number] = step
        work.taken.append(number)
    spoken = [step.get("text") or "" for step in piece.values() if role_of(step) != "tool"]
    answers = [words for step in piece.values() for _, words in users_words(step)]
    spoken += answers
    context = [for_the_model(step) for step in earlier if role_of(step) not in ("system", "tool")]
    if answers or _may_hold_something(piece, spoken, context):
        queries = islice((text[:1000] for text in sorted(spoken, key=len, reverse=True) if text.strip()), _SEARCHES)
        known = {claim["id"]: claim for query in queries for claim in related_claims(work, query)}
        shortened = [step | {"text": step.get("text", "")[-_CONTEXT_CHARS:]} for step in context]
        task = f"Project: {as_data([work.labels.project])}\n\nStored claims:\n{as_data(list(known.values()))}"
        task += f"\n\nEarlier steps, for context only:\n{as_data(shortened)}"
        task += f"\n\nNew steps:\n{as_data([for_the_model(step) for step in piece.values()])}"
        tools = _Tools(work, piece)
        yield from converse("extract", task, [tools.remember, tools.forget, tools.search])

    return lambda: queue_if_due(work)


def _may_hold_something(piece: dict[int, dict[str, Any]], spoken: list[str], context: list[dict[str, Any]]) -> bool:
    users = [step.get("text") or "" for step in piece.values() if role_of(step) == "user"]
    # A bare "yes" settles something only as the answer to a question.
    if users and context and context[-1]["role"] == "assistant" and "?" in context[-1].get("text", "")[-200:]:
        return True
    brief = len(spoken) <= 2 and sum(len(step_text(step)) for step in piece.values()) < 200
    return any(map(topic_terms, users if users and brief else spoken))


class _Tools:
    def __init__(self, work: Work, steps: dict[int, dict[str, Any]]) -> None:
        self._work, self._steps = work, steps

    def _step(self, number: int) -> dict[str, Any]:
        if number not in self._steps:
            raise Refused(f"Step {number} is not one of the new steps.")
        return self._steps[number]

    def _submit(self, step: int, quote: str, **fields: Any) -> str:
        work, evidence = self._work, StepReference(episode=self._work.job.scope, step=step, quote=quote)
        fields = {"authority": "inferred", "evidence": [evidence], **fields}
        request = MemoryWriteRequest(**work.written_as | fields)
        answer = submit(work.space, work.view, request, plan_claim, deliberate=False).response()
        return f"{answer.message} {answer.claim_id or ''}".strip()

    def remember(self, arguments: Remember) -> str:
        step = self._step(arguments.step)
        role, fields = _speaker(step, arguments.quote), dict[str, Any]()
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
            # What was said in a project may go to the others. What was said in a personal chat has to show that.
            fields["everywhere"] = bool(
                arguments.kind == "preference" and self._work.labels.project and self._work.view.personal
            )
        at = _event_time(arguments, step)
        if arguments.key and not arguments.replaces:
            self._check_order(arguments, at, _said_at(step))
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
            at=at,
            terms=[term for term in arguments.terms if term],
            **fields,
        )

    def _check_order(self, arguments: Remember, at: datetime, said: datetime) -> None:
        """ "I moved yesterday" would lose to the old address, if that was last stated this morning."""
        space, view = self._work.space, self._work.view
        with space.lock:
            named = space.index.sources.named(arguments.subject)
            paths = [page.path for page in named if page.episode is None and view.allows(page.header.labels)]
            claims = [p.claim for path in paths for p in read_page(space, path).claims]
        for claim in claims:
            same = claim and claim.is_current and name_key(claim.key) == name_key(arguments.key)
            if claim and same and claim.since and at < parse_moment(claim.since) <= said:
                raise Refused(
                    f"{claim.id} has this key and a later date: {as_data([claim.text[:500]])}. If this corrects it,"
                    " give it as `replaces`. If this is only about the past, leave out `key`."
                )

    def _is_echo(self, arguments: Remember) -> bool:
        stored = [
            set(query_terms(f"{c['subject']} {c['text']}").content)
            for c in related_claims(self._work, arguments.statement)
        ]
        said = (set(query_terms(text).content) for text in (arguments.quote, arguments.statement))
        return any(len(words & claim) >= _ECHO * len(words) for words in said if words for claim in stored)

    def forget(self, arguments: Forget) -> str:
        if _speaker(self._step(arguments.step), arguments.quote) != "user":
            raise Refused("Only the user can have something forgotten.")
        return self._submit(arguments.step, arguments.quote, action="forget", claim_id=arguments.claim_id)

    def search(self, arguments: Search) -> str:
        return as_data(related_claims(self._work, arguments.query))


def _speaker(step: dict[str, Any], quote: str) -> str:
    return "user" if quotes_the_user(step, quote) else role_of(step)


def _said_at(step: dict[str, Any]) -> datetime:
    return parse_moment(step.get("at") or step["recorded"])


def _event_time(arguments: Remember, step: dict[str, Any]) -> datetime:
    """Against the step's own time. A claim that is about the future still holds from when it was said."""
    said = _said_at(step)
    spoken = as_spoken(said)
    with suppress(ValueError):
        # The model was shown times on the speaker's clock. A date is stored as a date.
        return min(parse_moment(arguments.since, (spoken.tzinfo or UTC) if ":" in arguments.since else UTC), said)
    period = next(periods(arguments.since or arguments.quote, spoken), None)
    if period is None or period.end > spoken.timestamp():
        return said
    return parse_moment(datetime.fromtimestamp(period.start, spoken.tzinfo).date())
