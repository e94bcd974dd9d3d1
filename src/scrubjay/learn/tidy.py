"""A model tidies one page's claims. Its wordings must keep every fact, and a person's own words only get proposals."""

import re
from dataclasses import replace
from typing import Any

from pydantic import Field

from scrubjay.domain.claim import Claim
from scrubjay.domain.moments import day, seconds
from scrubjay.domain.page import GetRequest
from scrubjay.domain.writes import ReviseRequest, WriteRequest
from scrubjay.index.terms import query_terms
from scrubjay.learn.loop import Arguments, Refused, Talk, as_data, converse
from scrubjay.learn.work import Done, Work
from scrubjay.recall.read import get, read_page
from scrubjay.write.paths import plan_write
from scrubjay.write.revisions import plan_revision
from scrubjay.write.submit import propose, submit

_MOST_CLAIMS, _PROSE_CHARS = 80, 4000
# Numbers, names and identifiers: a wording without one of these has lost a fact.
_SPECIFIC = re.compile(r"\S*\d\S*|\b[A-ZÀ-Þ]\w+|\w+[._/]\w\S*")
_NEGATION = re.compile(
    r"(?i)\b(?:not|never|no|none|nobody|neither|cannot|without|except|only)\b|n['’]t\b|[不没無无未]|ない|ません"
)
_WORDS_KEPT = 0.7
_THEIRS = "These are a person's own words."


class Merge(Arguments):
    """Put one statement in the place of several claims about the same thing. It must keep every fact of each."""

    claim_ids: list[str] = Field(min_length=2, max_length=20)
    statement: str = Field(min_length=1, max_length=2000)


class Shorten(Arguments):
    """Say a wordy claim in fewer words, keeping every fact."""

    claim_id: str
    statement: str = Field(min_length=1, max_length=2000)


class Resolve(Arguments):
    """Two claims cannot both hold now. The earlier one moves to the page's history."""

    earlier_id: str
    later_id: str


class SuggestEdit(Arguments):
    """Suggest a correction of the page's prose, for its author to review."""

    old_text: str = Field(min_length=1, description="Copied exactly, and found only once on the page.")
    new_text: str
    reason: str = Field(max_length=400)


def tidy(work: Work) -> Talk[Done]:
    space, path = work.space, work.job.scope
    with space.lock:
        space.store.refresh([path])
        space.catch_up(path=path)
        page = read_page(space, path) if work.source(path) else None
    claims = [passage.claim for passage in page.claims if passage.claim] if page else []
    current = [claim for claim in claims if claim.is_current and claim.by != "external"]
    if page and len(current) > 1:
        tools = _Tools(work, {claim.id: claim for claim in current[-_MOST_CLAIMS:]})
        listed = [
            {"id": c.id, "kind": c.kind, "since": day(c.since), "text": c.text[:1000]} for c in tools.claims.values()
        ]
        prose = "\n\n".join(p.text for p in page.body.passages if not p.claim and not p.quiet)[:_PROSE_CHARS]
        task = f"Page: {as_data([page.header.title])}\n\nClaims:\n{as_data(listed)}\n\nProse:\n{as_data([prose])}"
        yield from converse("tidy", task, [tools.merge, tools.shorten, tools.resolve, tools.suggest_edit])

    return lambda: space.store.jobs.set_counter(work.job.id, space.store.ledger.sequence)


def _negations(text: str) -> set[str]:
    return {"not" if word.lower().endswith(("n't", "n’t", "not")) else word.lower() for word in _NEGATION.findall(text)}


def _check_nothing_is_lost(statement: str, sources: list[Claim]) -> None:
    kept = set(query_terms(statement).content)
    negations = _negations(statement)
    if added := negations.difference(*(_negations(claim.text) for claim in sources)):
        raise Refused(f"That adds {', '.join(sorted(added))}.")
    for claim in sources:
        if missing := _negations(claim.text) - negations:
            raise Refused(f"That loses {', '.join(sorted(missing))} from {claim.id}.")
        # A capital makes no name of a word such as "The".
        specifics = (
            w.strip(".,;:!?()\"'") for w in _SPECIFIC.findall(claim.text) if not w.istitle() or query_terms(w).content
        )
        if lost := [word for word in specifics if not re.search(rf"(?i)(?<![\d]){re.escape(word)}(?!\w)", statement)]:
            raise Refused(f"That loses {', '.join(lost)} from {claim.id}.")
        words = set(query_terms(claim.text).content)
        if len(words & kept) < _WORDS_KEPT * len(words) / (2 if len(sources) == 1 else 1):
            raise Refused(f"That loses too much of {claim.id}.")


class _Tools:
    def __init__(self, work: Work, claims: dict[str, Claim]) -> None:
        self._work, self.claims = work, claims

    def _known(self, ids: list[str]) -> list[Claim]:
        if unknown := set(ids) - self.claims.keys():
            raise Refused(f"{unknown.pop()} is not one of the listed claims.")
        return [self.claims[name] for name in dict.fromkeys(ids)]

    def _revise(self, altered: list[Claim], action: Any, statement: str = "", **fields: Any) -> str:
        work = self._work
        at = max((claim.since for claim in altered if claim.since), key=seconds, default=None)
        fields |= {"at": at, "authority": "inferred"}
        request = ReviseRequest(action=action, target=altered[0].id, content=statement, **work.written_as | fields)
        if any(claim.by == "user" for claim in altered):
            return f"{_THEIRS} It waits as proposal {propose(work.space, work.view, request, plan_revision, _THEIRS)}."
        return submit(work.space, work.view, request, plan_revision, deliberate=False).response().message

    def merge(self, arguments: Merge) -> str:
        sources = self._known(arguments.claim_ids)
        if len({claim.key for claim in sources}) > 1:
            raise Refused("These are about different attributes, which must stay apart to be corrected apart.")
        _check_nothing_is_lost(arguments.statement, sources)
        return self._revise(sources, "merge", arguments.statement, others=[claim.id for claim in sources[1:]])

    def shorten(self, arguments: Shorten) -> str:
        sources = self._known([arguments.claim_id])
        if len(arguments.statement) >= len(sources[0].text):
            raise Refused("That is no shorter.")
        _check_nothing_is_lost(arguments.statement, sources)
        return self._revise(sources, "merge", arguments.statement, others=[])

    def resolve(self, arguments: Resolve) -> str:
        earlier, later = self._known([arguments.earlier_id])[0], self._known([arguments.later_id])[0]
        if not (earlier.since and later.since and seconds(earlier.since) < seconds(later.since)):
            return self._revise([replace(earlier, by="agent")], "contest", others=[later.id])
        return self._revise([earlier], "supersede", others=[later.id])

    def suggest_edit(self, arguments: SuggestEdit) -> str:
        work = self._work
        page = get(work.space, work.view, GetRequest(path=work.job.scope))
        if page.content.count(arguments.old_text) != 1:
            raise Refused("That text is not on the page exactly once.")
        content = page.content.replace(arguments.old_text, arguments.new_text)
        request = WriteRequest(
            kind="replace",
            target=page.path,
            content=content,
            expected_hash=page.hash,
            reason=arguments.reason,
            **work.written_as,
        )
        return f"It waits as proposal {propose(work.space, work.view, request, plan_write, _THEIRS)}."
