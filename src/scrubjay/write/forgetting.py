"""Plans a forget: of a claim, a page, a turn, a conversation or a project. It hides, and undo brings all back."""

from collections.abc import Sequence
from dataclasses import replace

from scrubjay.domain.claim import Claim, is_claim_id
from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import Rejected
from scrubjay.domain.page import FORGOTTEN
from scrubjay.domain.view import View
from scrubjay.domain.writes import ForgetRequest
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.write.copies import Copies, Placed
from scrubjay.write.draft import Draft, set_frontmatter
from scrubjay.write.plan import Plan, open_claim
from scrubjay.write.targets import PROJECT, find_target


def plan_forget(space: Space, view: View, request: ForgetRequest) -> Plan:
    plan = Plan.begin(space, view, "forget", request)
    plan.result = "forgotten"
    if is_claim_id(request.target):
        retract(plan, *open_claim(plan, request.target), request.all_conversations)
        return plan.finish()
    if request.target.startswith(PROJECT):
        view.require("purge", "Forgetting a whole project")
    target = find_target(space, view, request.target)
    pages = [source for source in target.pages if source.header.status != FORGOTTEN]
    standing, sources = space.store.standing, space.index.sources.by_path
    steps = {
        path: left
        for path, chosen in target.steps.items()
        if (left := [step for step in chosen if not standing.step_fate(path, step, sources[path].header.labels)])
    }
    if not (pages or steps):
        raise Rejected("already_forgotten", f"{request.target} is already forgotten.")
    plan.path, copies = target.path, Copies(plan, request.all_conversations)
    for source in pages:
        _add_page(copies, plan, source, only_its_project=request.target.startswith(PROJECT))
    if steps:
        copies.add_steps(steps)
    for path in steps:
        plan.note(path, path, "forgotten")
    _forget(plan, copies, [source.path for source in pages], [path for path in target.episodes if path in steps])
    for source in pages:
        set_frontmatter(plan.edit(source.path, source.header.labels), {"status": FORGOTTEN})
    return plan.finish()


def forget_page(plan: Plan, source: Source) -> None:
    """Forget what a page says wherever else it stands. The caller marks the page itself."""
    copies = Copies(plan)
    _add_page(copies, plan, source)
    _forget(plan, copies, [source.path])


def _add_page(copies: Copies, plan: Plan, source: Source, only_its_project: bool = False) -> None:
    copies.add_page(source, plan.edit(source.path, source.header.labels).before or b"")
    for placed in copies.claims_on(source.path):
        copies.add_claim(placed, only_its_project)


def retract(plan: Plan, draft: Draft, claim: Claim, all_conversations: bool = False) -> None:
    if claim.status == "retracted":
        raise Rejected("claim_not_current", f"{claim.id} is already forgotten.")
    plan.claim, copies = claim, Copies(plan, all_conversations)
    copies.add_with_earlier_values(Placed(claim, draft.edit.path, draft.edit.labels, draft.page.header.title))
    _forget(plan, copies)


def _forget(plan: Plan, copies: Copies, pages: Sequence[str] = (), episodes: Sequence[str] = ()) -> None:
    copies.search()
    for placed in copies.claims.values():
        if placed.path not in pages and placed.claim.status != "retracted":
            _mark(plan, placed)
    copies.bury(but_for_ids_on=pages)
    copies.drop_quotations(but_for=[plan.path, *pages], episodes=episodes)
    plan.remark = _remark(plan, copies, pages)


def _mark(plan: Plan, placed: Placed) -> None:
    draft, claim_id = plan.draft(placed.path, placed.labels), placed.claim.id
    for passage in draft.page.claims:
        if (copy := passage.claim) and copy.id == claim_id:
            draft.put(replace(copy, status="retracted", pinned=""), at=passage)
    plan.closed += [claim_id] * (claim_id not in plan.closed)
    plan.note(claim_id, placed.path, "forgotten")


def _remark(plan: Plan, copies: Copies, pages: Sequence[str]) -> str:
    counts = {
        "page": len(pages),
        "step": sum(map(len, copies.whole.values())),
        "other claim" if plan.claim else "claim": len(plan.closed) - bool(plan.claim),
        "sentence": len(list(copies.clauses())),
    }
    parts = [f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
    left = sorted(copies.also_in.difference(pages))
    others = [path for path in left if not is_episode_path(path)][:10]
    if talks := sum(map(is_episode_path, left)):
        others.append(f"{talks:,} other conversation{'s' * (talks > 1)}")
    covered = f" It covers {', '.join(parts)}." if parts else ""
    return covered + (f" The same words stay in {', '.join(others)}." if others else "")
