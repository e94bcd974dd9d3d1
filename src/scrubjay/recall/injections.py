"""Logs the blocks that agents are given, and shows a caller those that it may see."""

import os
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from scrubjay.domain.blocks import BlockRequest, BlockResponse, CuesRequest, GraphRequest
from scrubjay.domain.episode import episode_path
from scrubjay.domain.injections import InjectedRequest, InjectedResponse, Injection, InjectionTotals
from scrubjay.domain.job import PromptBuildRequest, PromptBuildResponse
from scrubjay.domain.messages import Response
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.page import FORGOTTEN
from scrubjay.domain.text import estimate_tokens
from scrubjay.domain.view import Labels, View
from scrubjay.index.space import Space
from scrubjay.recall.citations import cited_path
from scrubjay.recall.readiness import await_index
from scrubjay.store.injections import Audience, Entry

# The operations that answer a prompt. An empty answer of theirs is counted, and one of the others is not.
_FOR_A_PROMPT = ("active_memory", "prompt_build", "project", "graph")
_INJECTED = (*_FOR_A_PROMPT, "wake", "known_fix", "cues")


def _is_injection(operation: str, request: BlockRequest) -> bool:
    is_a_search = isinstance(request, GraphRequest) and not request.relevant_only
    is_for_a_file = isinstance(request, CuesRequest) and request.save
    return operation in _INJECTED and not (request.preview or is_a_search or is_for_a_file)


def logged(space: Space, view: View, operation: str, request: BlockRequest, run: Callable[[], Response]) -> Response:
    """Run an operation, and log its block if that goes into a prompt. Nothing of the prompt is logged."""
    ledger = space.store.ledger
    sequence, revision = ledger.sequence, ledger.revision
    response = run()
    if not (isinstance(response, BlockResponse | PromptBuildResponse) and _is_injection(operation, request)):
        return response
    # Not even the times of work in an excluded project are kept.
    if view.excludes(request.project):
        return response
    is_prompt = operation in _FOR_A_PROMPT
    if response.block or is_prompt:
        # A host's skills are files outside memory, which every reader is shown.
        sources = [path for path in dict.fromkeys(response.sources) if path and not os.path.isabs(path)]
        entry = Entry(
            at=time.time(),
            kind=operation,
            agent=request.agent or view.name,
            session_id=(request.episode if isinstance(request, PromptBuildRequest) else None) or request.session_id,
            audience=_audience(space, view, request.project, sources),
            tokens=estimate_tokens(response.block),
            block=response.block,
            sources=sources,
            sequence=sequence,
            revision=revision,
        )
        space.store.injections.add(entry, is_prompt)
    return response


def _audience(space: Space, view: View, project: str | None, sources: list[str]) -> Audience:
    """A reader needs the labels of the block's sources, and those of the place that it was asked from."""
    places: list[str | None] = [project] if project else [*(view.projects or [None])]
    labels = {Labels(place, "public" if view.ceiling == "public" else "low") for place in places}
    for source in map(space.index.sources.by_path.get, sources):
        labels.add(source.header.labels if source else Labels(sealed=True))
    return Audience(places[0] if len(places) == 1 else None, frozenset(labels))


def _is_within(view: View, project: str | None, audience: Audience) -> bool:
    """The view is already narrowed to `project`, and has all its names."""
    is_there = project is None or (audience.project in (view.projects or ()) if project else not audience.project)
    return is_there and all(map(view.allows, audience.labels))


def weeks_totals(space: Space, view: View, project: str | None) -> InjectionTotals:
    counted = (counts for audience, counts in space.store.injections.week() if _is_within(view, project, audience))
    return InjectionTotals(**sum(counted, Counter[str]()))


def injected(space: Space, view: View, request: InjectedRequest) -> InjectedResponse:
    await_index(space)
    log = space.store.injections
    entries = [
        entry
        for entry in log.latest()
        if _is_within(view, request.project, entry.audience) and request.agent in (None, entry.agent)
    ]
    with space.lock:
        if request.session_id:
            path = cited_path(space.index, view, request.session_id)
            # A host's own id for the conversation ends its episode's name.
            own = f"-{request.session_id}"
            entries = [
                e
                for e in entries
                if e.session_id and (episode_path(e.session_id) == path or e.session_id == f"{e.agent}{own}")
            ]
        shown = list(islice(filter(None, (_shown(space, view, entry) for entry in entries)), request.limit))
    return InjectedResponse(injections=shown, warnings=[log.problem] if log.problem else [])


def _shown(space: Space, view: View, entry: Entry) -> Injection | None:
    """Return an entry as this caller may see it under today's labels, if at all."""
    known, documents = space.index.sources.by_path, space.store.ledger.documents
    paths = [*entry.sources, *([episode_path(entry.session_id)] if entry.session_id else ())]
    if not all(view.allows(known[path].header.labels) for path in paths if path in known):
        return None
    # What was taken out of a file since may have gone to a closed page, or have been taken out to hide it.
    has_changed = any(path not in documents or documents[path].rewritten > entry.sequence for path in entry.sources)
    is_forgotten = any(known[path].header.status == FORGOTTEN for path in entry.sources if path in known)
    if is_forgotten or (has_changed and not (view.is_owner and view.ceiling == "hyper")):
        entry = entry.erased()
    return Injection(
        at=format_moment(parse_moment(entry.at)),
        kind=entry.kind,
        agent=entry.agent,
        project=entry.audience.project,
        session_id=entry.session_id,
        tokens=entry.tokens,
        block=entry.block,
        sources=entry.sources,
    )
