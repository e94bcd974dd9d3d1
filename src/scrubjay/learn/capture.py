"""The end of a turn: its steps are stored and its learning is queued, as one act. Our own words are left out."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from scrubjay.domain.episode import episode_path, field_text
from scrubjay.domain.job import TurnEndRequest, TurnEndResponse
from scrubjay.domain.view import View
from scrubjay.index.space import Space
from scrubjay.learn.loop import OUR_CALL
from scrubjay.learn.work import step_rows
from scrubjay.store.jobs import job_id
from scrubjay.write.steps import episode_for, ingest

_INJECTED = re.compile(r"<(scrubjay-memory|system-reminder)>.*?(?:</\1>|\Z)", re.DOTALL)
_OUR_TOOL = re.compile(
    r"""^(?:\{"(?:tool|name)": ?")?(?:mcp_+)?scrubjay[_.]|^(?:\w+: ?\{"command": ?")?scrubjay [a-z]"""
)


def without_our_own(steps: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Were recall captured, it would be recalled and learned again without end."""
    if any((step.get("text") or "").startswith(OUR_CALL) for step in steps):
        return []
    kept = []
    for step in steps:
        cleaned = {
            name: _INJECTED.sub("", value).strip()
            if name in ("text", "observation") and isinstance(value, str) and "<s" in value
            else value
            for name, value in step.items()
        }
        if not _OUR_TOOL.match(field_text(step.get("action"))[:200]) and any(
            map(cleaned.get, ("text", "action", "observation", "info"))
        ):
            kept.append(cleaned)
    return kept


def turn_end(space: Space, view: View, request: TurnEndRequest) -> TurnEndResponse:
    turn, jobs, name = copy(request), space.store.jobs, None
    turn.steps, turn.agent = without_our_own(request.steps), request.agent or (None if view.is_owner else view.name)
    with space.lock:
        episode, path = episode_for(space, view, turn), episode_path(turn.episode)
        space.catch_up(path=path)
        first = jobs.counter(job_id("extract", turn.episode)) is None
        source = space.index.sources.by_path.get(path)
        before = len(step_rows(space, source)) if source and first else 0
        # The job goes first: after a crash an idle job is harmless, but steps without one are never learned.
        with space.store.ledger.transaction():
            if turn.steps:
                name = jobs.put(
                    space.name, "extract", turn.episode, episode.labels, episode.agent or turn.agent, "A turn ended."
                )
            # What the episode had before its first turn was imported, and is learned only on request.
            if name and first:
                jobs.set_counter(name, before)
                jobs.set_counter(f"skipped {name}", before)
        stored = ingest(space, view, turn)
        if name and first and stored.duplicates:
            for counter in (name, f"skipped {name}"):
                jobs.set_counter(counter, max(before - stored.duplicates, 0))
    return TurnEndResponse(
        episode=turn.episode,
        added=stored.added,
        duplicates=stored.duplicates,
        ignored=len(request.steps) - len(turn.steps),
        job_id=name,
    )
