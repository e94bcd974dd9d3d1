"""Recall for one prompt."""

import time
from dataclasses import replace

from scrubjay.domain.blocks import ActiveMemoryRequest, ActiveMemoryResponse
from scrubjay.domain.context import reranks
from scrubjay.domain.moments import time_of_asking
from scrubjay.domain.named_periods import period_asked_about
from scrubjay.recall.contexts.handoff import asks_to_go_on, handoff_sections, named_section, own_work, period_section
from scrubjay.recall.contexts.items import Asking
from scrubjay.recall.contexts.pack import Section, pack
from scrubjay.recall.contexts.relevant import relevant
from scrubjay.recall.contexts.wake import project_section, standing_sections
from scrubjay.recall.hits import confidence
from scrubjay.recall.readiness import await_index

_SUMMARY_CHARS = 160
_HANDED_OVER = 3
# Among the digests of a conversation that has sent a prompt.
_PROMPTED = "prompted"


def _about_the_work(
    asking: Asking, request: ActiveMemoryRequest, given: list[str]
) -> tuple[list[Section], Asking | None]:
    """Return what cards answer a prompt with, and what is left to recall for it, if anything."""
    prompt, may_be_first = request.prompt, bool(request.session_id) or request.include_wake
    if not (asking.profile.recall and asking.profile.sessions):
        return [], asking
    period = period_asked_about(prompt, time_of_asking(request.asked_at))
    with asking.space.lock:
        if period:
            # A journal or a chat may answer it too.
            return [period_section(asking, period)], replace(asking, wanted=asking.wanted._replace(work=False))
        # Later in a conversation, "continue" is about that conversation. Its capture may lag, or be paused.
        if _PROMPTED in given or own_work(asking):
            return [], asking
        if asks_to_go_on(prompt, may_be_first):
            return [*handoff_sections(asking, _HANDED_OVER, request.branch)[:-1], project_section(asking)], None
        return [named_section(asking, prompt, request.branch)] if may_be_first else [], asking


def active_memory(asking: Asking, request: ActiveMemoryRequest) -> ActiveMemoryResponse:
    space, started = asking.space, time.monotonic()
    asking.shortfalls.deadline = started + request.timeout_ms / 1000
    await_index(space, asking.shortfalls)
    asking, memo = replace(asking, rerank=reranks(request.rerank)).beyond_its_context(request.compacted)
    given = memo.given if memo else []
    history, rest = _about_the_work(asking, request, given)
    items, strength = relevant(rest, request.prompt, request.budget_tokens, given=given) if rest else ([], 0.0)
    if history := [section for section in history if section.items]:
        # It was asked for, so it is given even if the wake has told of it.
        strength, given = 1.0, []
    with space.lock:
        standing = (
            [replace(section, share=section.share / 10) for section in standing_sections(asking)]
            if request.include_wake
            else []
        )
        recalled = Section("Recalled", items, share=3, titled=any(section.items for section in history + standing))
        packed = pack([*history, recalled, *standing], request.budget_tokens, known=given)
        if memo:
            space.store.conversations.add(memo, [*packed.digests, _PROMPTED])
    return ActiveMemoryResponse(
        kind="memory" if packed.block else "none",
        summary=" ".join(packed.items[0].text.split())[:_SUMMARY_CHARS] if packed.block else "",
        confidence=confidence(strength) if request.debug else None,
        took_ms=round((time.monotonic() - started) * 1000, 2) if request.debug else None,
        **asking.answer(packed),
    )
