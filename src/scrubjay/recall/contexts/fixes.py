"""Recall for a command that has just failed."""

from scrubjay.domain.blocks import ActiveMemoryRequest, BlockResponse, KnownFixRequest
from scrubjay.recall.contexts.active import active_memory
from scrubjay.recall.contexts.items import Asking


def known_fix(asking: Asking, request: KnownFixRequest) -> BlockResponse:
    asked = ActiveMemoryRequest(
        prompt=request.output, budget_tokens=request.budget_tokens, timeout_ms=request.timeout_ms, include_wake=False
    )
    return BlockResponse(**active_memory(asking, asked).model_dump(include=set(BlockResponse.model_fields)))
