"""A block within a number of characters, with an audit of how it came about."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from scrubjay.domain.blocks import (
    Audit,
    InspectRequest,
    InspectResponse,
    ProjectionRequest,
    ProjectionResponse,
    SectionAudit,
    Withheld,
)
from scrubjay.domain.episode import episode_path
from scrubjay.domain.status import StatusResponse
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import View
from scrubjay.index.passages import PASSAGE_TOKENS
from scrubjay.index.rows import EXTERNAL
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.pack import Item, Section, pack
from scrubjay.recall.contexts.relevant import RELEVANT, relevant
from scrubjay.recall.contexts.skills import host_skills
from scrubjay.recall.contexts.wake import standing_sections
from scrubjay.recall.episodes import step_rows
from scrubjay.recall.hits import distinct
from scrubjay.recall.readiness import Shortfalls, await_index
from scrubjay.recall.search import retrieve
from scrubjay.recall.selection import Wanted, select
from scrubjay.recall.status import status

_PRESSURE = {"normal": 1.0, "cautious": 0.6, "critical": 0.35}
_MATCHES_INSPECTED, _PARAGRAPHS = 30, 8


def project(asking: Asking, request: ProjectionRequest, skill_folders: Sequence[str]) -> ProjectionResponse:
    space, budget = asking.space, int(request.max_chars * _PRESSURE[request.pressure])
    await_index(space, asking.shortfalls)
    recalled, _ = relevant(asking, request.query, budget, len)
    skills = host_skills(skill_folders if asking.profile.recall else (), request.query, asking.shortfalls.warnings)
    with space.lock:
        recent = _recent(asking, request.recent_messages_limit)
        sections = [
            Section("Recalled", [item for item in recalled if item not in recent], share=8),
            *(section for section in standing_sections(asking) if section.items or section.name == "Core"),
            Section("Host skills", skills, share=2),
            Section("Recent messages, newest first", recent, share=4),
        ]
    packed = pack(sections, budget, len)
    audits = [
        SectionAudit(
            name=section.name,
            candidate_count=len(section.items),
            selected_ids=[item.id for item in items],
            chars=sum(len(item.line) + 1 for item in items),
            miss_reason=None if items else "over_budget" if section.items else "nothing_found",
        )
        for section, items in zip(sections, packed.chosen, strict=True)
    ]
    audit = Audit(
        projection_id=content_hash(packed.block.encode())[-16:],
        caller=asking.wanted.view.name,
        space=space.name,
        project=request.project,
        budget_chars=budget,
        block_chars=len(packed.block),
        injected=bool(packed.block),
        truncated=packed.truncated,
        sections=audits,
    )
    return ProjectionResponse(audit=audit, **asking.answer(packed))


def _recent(asking: Asking, count: int) -> list[Item]:
    index = asking.space.index
    if not (source := index.sources.by_path.get(episode_path(asking.request.session_id or ""))):
        return []
    allowed, members = select(index, asking.wanted).allowed, index.rows.members(source.id)
    steps, items = step_rows(asking.space, source), []
    for row in steps[allowed[steps]][::-1][:count].tolist():
        # A coding conversation's message is in small paragraphs, of which the first few make its opening.
        opening = members[index.rows["order"][row] :][: _PARAGRAPHS if index.rows["kind"][row] else 1]
        first, *rest = items_of(
            asking.space, opening[allowed[opening] & (index.rows["step"][opening] == index.rows["step"][row])]
        )
        text = "\n".join(item.text for item in (first, *rest))
        items.append(replace(first, text=text).shortened(max(4 * PASSAGE_TOKENS, len(first.text))))
    return items


def inspect(
    asking: Asking, request: InspectRequest, skill_folders: Sequence[str], caller: View, model_view: View
) -> InspectResponse:
    """`caller` is who is looking; `asking` may be in the view of one of their tokens."""
    projection, health = project(asking, request, skill_folders), status(asking.space, caller, model_view)
    answer = InspectResponse(**vars(projection), status=health)
    if caller.is_owner:
        answer.withheld = _withheld(asking, request, replace(caller, projects=None, ceiling="hyper"))
        with asking.space.lock:
            answer.next_actions = _next_actions(health, len(asking.space.store.records.proposals("pending")))
    return answer


def _withheld(asking: Asking, request: InspectRequest, owner: View) -> list[Withheld]:
    space, withheld = asking.space, []
    with retrieve(space, Wanted(owner), request.query, Shortfalls(), asked_at=request.asked_at) as found:
        index, ranking = space.index, found.ranking
        allowed = select(index, asking.wanted).allowed & asking.profile.recall
        places = [
            place
            for place in islice(distinct(index, ranking), _MATCHES_INSPECTED)
            if ranking.strength[place] >= RELEVANT
        ]
        for item in items_of(space, [row for row in ranking.ids[places] if not allowed[row]]):
            source = index.sources.by_path[item.path]
            labels, view, unasked = source.header.labels, asking.wanted.view, asking.unasked
            reasons = {
                "private": labels.private_to,
                "labels": not view.allows(labels) or labels.sealed,
                "external": index.rows["flags"][item.row] & EXTERNAL,
                "tentative": not source.is_injectable,
                "opted_out": unasked.choice(source) is False,
                "personal": not unasked.comes_here(source, index.rows["flags"][item.row]),
                "profile": True,
            }
            withheld.append(Withheld.model_validate({"id": item.id, "reason": next(filter(reasons.get, reasons))}))
    # Several passages of one page have one id.
    return list({(item.id, item.reason): item for item in withheld}.values())


def _next_actions(health: StatusResponse, proposals: int) -> list[str]:
    actions = {
        "scrubjay proposals list": proposals,
        "scrubjay jobs retry": health.jobs.failed,
        "scrubjay lint": health.files_with_problems,
        "scrubjay reindex": not health.index_healthy,
        "scrubjay status --wait 60": health.pending_embeddings or health.index_stale,
    }
    return [action for action, due in actions.items() if due]
