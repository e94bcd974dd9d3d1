"""Recall for one prompt."""

import time
from dataclasses import replace

from scrubjay.domain.blocks import ActiveMemoryRequest, ActiveMemoryResponse
from scrubjay.recall.contexts.items import Asking
from scrubjay.recall.contexts.pack import Section, pack
from scrubjay.recall.contexts.relevant import relevant
from scrubjay.recall.contexts.wake import wake_sections
from scrubjay.recall.hits import confidence
from scrubjay.recall.readiness import await_index

_SUMMARY_CHARS = 160


def active_memory(asking: Asking, request: ActiveMemoryRequest) -> ActiveMemoryResponse:
    space, started = asking.space, time.monotonic()
    asking.shortfalls.deadline = started + request.timeout_ms / 1000
    await_index(space, asking.shortfalls)
    asking, memo = replace(asking, rerank=request.rerank in (True, "true")).beyond_its_context(request.compacted)
    items, strength = relevant(asking, request.prompt, request.budget_tokens, given=memo.given if memo else ())
    with space.lock:
        standing = (
            [replace(section, share=section.share / 10) for section in wake_sections(asking)]
            if request.include_wake
            else []
        )
        recalled = Section("Recalled", items, share=3, titled=any(section.items for section in standing))
        packed = pack([recalled, *standing], request.budget_tokens, known=memo.given if memo else ())
        if memo:
            space.store.conversations.add(memo, packed.digests)
    return ActiveMemoryResponse(
        kind="memory" if packed.block else "none",
        summary=" ".join(packed.items[0].text.split())[:_SUMMARY_CHARS] if packed.block else "",
        confidence=confidence(strength) if request.debug else None,
        took_ms=round((time.monotonic() - started) * 1000, 2) if request.debug else None,
        **asking.answer(packed),
    )
