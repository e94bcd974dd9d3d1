"""Recall for one prompt."""

import time
from dataclasses import replace

from scrubjay.domain.blocks import ActiveMemoryRequest, ActiveMemoryResponse
from scrubjay.domain.context import reranks
from scrubjay.recall.contexts.handoff import asks_to_go_on, handoff_sections, own_work, period_section
from scrubjay.recall.contexts.items import Asking
from scrubjay.recall.contexts.pack import Item, Section, pack
from scrubjay.recall.contexts.relevant import relevant
from scrubjay.recall.contexts.wake import project_section, standing_sections
from scrubjay.recall.hits import confidence
from scrubjay.recall.readiness import await_index
from scrubjay.recall.timeline import period_asked_about

_SUMMARY_CHARS = 160
_HANDED_OVER = 3
# Among the digests of a conversation that has sent a prompt.
_PROMPTED = "prompted"


def _about_the_work(asking: Asking, request: ActiveMemoryRequest, given: list[str]) -> list[Section]:
    """Return the handoff or a period's conversations, if the prompt asks for that and there is any."""
    period = period_asked_about(request.prompt, request.asked_at)
    goes_on = asks_to_go_on(request.prompt, may_be_first=bool(request.session_id) or request.include_wake)
    if not (asking.profile.recall and asking.profile.sessions and (period or goes_on)):
        return []
    with asking.space.lock:
        if period:
            sections = [period_section(asking, period)]
        # Later in a conversation, "continue" is about that conversation. Its capture may lag, or be paused.
        elif _PROMPTED not in given and not own_work(asking):
            sections = [*handoff_sections(asking, _HANDED_OVER, request.branch)[:-1], project_section(asking)]
        else:
            sections = []
    return [section for section in sections if section.items]


def active_memory(asking: Asking, request: ActiveMemoryRequest) -> ActiveMemoryResponse:
    space, started = asking.space, time.monotonic()
    asking.shortfalls.deadline = started + request.timeout_ms / 1000
    await_index(space, asking.shortfalls)
    asking, memo = replace(asking, rerank=reranks(request.rerank)).beyond_its_context(request.compacted)
    given = memo.given if memo else []
    if history := _about_the_work(asking, request, given):
        # It was asked for, so it is given even if the wake has told of it.
        items, strength, given = list[Item](), 1.0, []
    else:
        items, strength = relevant(asking, request.prompt, request.budget_tokens, given=given)
    with space.lock:
        standing = (
            [replace(section, share=section.share / 10) for section in standing_sections(asking)]
            if request.include_wake
            else []
        )
        recalled = Section("Recalled", items, share=3, titled=any(section.items for section in standing))
        packed = pack([recalled, *history, *standing], request.budget_tokens, known=given)
        if memo:
            space.store.conversations.add(memo, [*packed.digests, _PROMPTED])
    return ActiveMemoryResponse(
        kind="memory" if packed.block else "none",
        summary=" ".join(packed.items[0].text.split())[:_SUMMARY_CHARS] if packed.block else "",
        confidence=confidence(strength) if request.debug else None,
        took_ms=round((time.monotonic() - started) * 1000, 2) if request.debug else None,
        **asking.answer(packed),
    )
