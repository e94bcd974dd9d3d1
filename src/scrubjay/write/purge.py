"""Erases a page, a claim or an episode from every file of ours. Salted hashes remain, to keep it from returning."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

import numpy as np

from scrubjay.domain.change import target_number
from scrubjay.domain.claim import Claim, escape, gist, is_claim_id, parse_claim
from scrubjay.domain.episode import is_hosts_note
from scrubjay.domain.errors import Invalid, NotFound, Rejected
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import View
from scrubjay.domain.writes import PurgeRequest, PurgeResponse
from scrubjay.index.sources import Source
from scrubjay.index.space import PURGING, Space
from scrubjay.recall.citations import cited_path, short_name
from scrubjay.recall.read import copies_of, not_found, visible_source
from scrubjay.recall.readiness import await_index
from scrubjay.store.episodes import Cursor
from scrubjay.write.claims import bury, open_claim
from scrubjay.write.draft import parsed
from scrubjay.write.gate import assess, judge
from scrubjay.write.paths import check_hash
from scrubjay.write.plan import Plan
from scrubjay.write.quotations import claim_cite, drop_quotations, step_cite


@dataclass
class _Erasure:
    # Paths and claim ids, whose records go; and texts, which go from any record.
    targets: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    # Each episode's steps, or None for all of it.
    steps: dict[str, set[int] | None] = field(default_factory=dict)
    data: bytes = b""
    size: int = 0


def purge(space: Space, view: View, request: PurgeRequest) -> PurgeResponse:
    await_index(space)
    with nullcontext() if request.dry_run else space.readers.kept_out(), space.exclusively():
        await_index(space)
        space.store.injections.flush()
        plan, erasure = Plan.begin(space, view, "purge", request), _Erasure()
        _plan(plan, erasure, request.target)
        if not all(path.startswith("inbox/") for path in (plan.path, *(edit.path for edit in plan.change.edits))):
            view.require("purge", "Purging outside inbox/")
        check_hash(plan.path, erasure.data, request.expected_hash)
        answer = PurgeResponse(
            path=plan.path,
            action="would_purge",
            paths=list(dict.fromkeys([plan.path, *(edit.path for edit in plan.change.edits), *erasure.steps])),
            also_in=_also_in(plan, erasure),
            bytes_deleted=erasure.size,
            hash=content_hash(erasure.data),
            indexed=False,
            dry_run=request.dry_run,
        )
        if request.dry_run:
            return answer
        if not (request.reason and request.expected_hash):
            raise Invalid(
                "purge_unconfirmed", "A purge cannot be undone. Give a reason, and the preview's hash as expected_hash."
            )
        verdict = judge(plan, assess(plan), allow_canonical=request.allow_canonical)
        if verdict.decision != "accept":
            raise Rejected(verdict.code, verdict.reason)
        _erase(plan, erasure)
    answer.action, answer.indexed = "purged", space.catch_up()
    return answer


def _plan(plan: Plan, erasure: _Erasure, target: str) -> None:
    space, view = plan.space, plan.view
    try:
        if is_claim_id(target):
            _plan_claim(plan, erasure, target)
        else:
            named = space.index.sources.by_path.get(cited_path(space.index, view, target))
            source = named if named and view.allows(named.header.labels) else visible_source(space, view, target)
            (_plan_page if source.episode is None else _plan_episode)(plan, erasure, source)
    except NotFound:
        # What was undone, or deleted by hand, may still be in the journal.
        lines = [
            line for path, _, line in space.store.records.recorded_lines() if path == target or f"id={target} " in line
        ]
        if not (view.is_owner and lines) or space.index.catalog.with_claim_id(target) or space.store.stamp(target):
            raise
        plan.path, erasure.targets = target, [target]
        erasure.claims = [
            claim
            for line in lines
            if (claim := parse_claim(line.rstrip())) and not space.index.catalog.with_claim_id(claim.id)
        ]
    erasure.data += b"".join(edit.before or b"" for edit in plan.change.edits)
    # Tidying the inbox gives no right to erase conversations, or others' records.
    thorough = "purge" in view.permissions
    for claim in erasure.claims:
        erasure.targets.append(claim.id)
        erasure.texts += [claim.text, escape(claim.text)] * thorough
        for cited in bury(plan, claim, with_steps=thorough):
            assert cited.source and cited.step
            erasure.steps[cited.source.path] = {cited.step["step"], *(erasure.steps.get(cited.source.path) or ())}
    for path, steps in erasure.steps.items():
        if steps:
            # The host's title or summary may repeat them.
            steps.update(step["step"] for step in space.store.episodes.steps(path) if is_hosts_note(step))
    if thorough:
        _plan_quotations(plan, erasure)
    for edit in plan.change.edits:
        erasure.size += len(edit.before or b"") - len(edit.after or b"")
        # The inverse of this change is the very text that is to go.
        edit.splices.clear()


def _plan_quotations(plan: Plan, erasure: _Erasure) -> None:
    cites = list(map(claim_cite, erasure.targets))
    for path, steps in erasure.steps.items():
        episode = plan.space.index.sources.by_path[path].episode
        cites += [f"({episode}#"] if steps is None else [step_cite(episode, step) for step in steps]
    cites += [f"({target}:" for target in erasure.targets]
    erasure.targets += drop_quotations(plan, cites, but_for=erasure.targets)


def _plan_claim(plan: Plan, erasure: _Erasure, claim_id: str) -> None:
    """With its copies, and the lines of its page that give its key the same value at other times."""
    if not (copies := copies_of(plan.space, plan.view, claim_id)):
        raise not_found(claim_id)
    for path in dict.fromkeys(source.path for source, _ in copies):
        draft, claim = open_claim(plan, claim_id, path)
        for passage in reversed(draft.page.claims):
            if (other := passage.claim) and (
                other.id == claim_id or (passage.gist, other.key) == (gist(claim.text), claim.key)
            ):
                draft.edit.splice(passage.first_line - 1, passage.last_line, [])
                erasure.claims.append(other)


def _plan_page(plan: Plan, erasure: _Erasure, source: Source) -> None:
    space, edit = plan.space, plan.edit(source.path, source.header.labels)
    with suppress(Invalid):
        erasure.claims += [passage.claim for passage in parsed(edit).claims if passage.claim]
    edit.deleted = True
    plan.change.tombstones += space.store.standing.page_digests(
        source.path, edit.before or b"", edit.labels, plan.view.is_owner
    )
    # A page that is gone, and had one of this page's lines, is this page before it was renamed by hand.
    own = {
        line.strip()
        for line in edit.lines
        if any(map(str.isalnum, line.decode(errors="ignore"))) and line[:1] not in b"#<"
    }
    former = {
        path
        for path, labels, line in space.store.records.recorded_lines()
        if path not in space.index.sources.by_path and line.encode().strip() in own and plan.view.allows(labels)
    }
    erasure.targets += [source.path, *former]


def _plan_episode(plan: Plan, erasure: _Erasure, source: Source) -> None:
    store, plan.path = plan.space.store, source.path
    erasure.data = store.read(source.path) or b""
    erasure.size, erasure.steps[source.path] = len(erasure.data), None
    for _, _, step in store.episodes.lines(source.path, Cursor()):
        plan.change.tombstones += (
            store.standing.step_digests(source.path, step, source.header.labels, plan.view.is_owner) if step else []
        )


def _also_in(plan: Plan, erasure: _Erasure) -> list[str]:
    index, paths = plan.space.index, set()
    for text in [claim.text for claim in erasure.claims[:20]]:
        for row in np.array(index.catalog.containing(text[:200].rstrip(".")), np.intp):
            source = index.sources.by_id[index.rows["source"][row]]
            going = source.path in erasure.targets or index.rows["step"][row] in (erasure.steps.get(source.path) or ())
            going = going or int(index.rows["claim"][row]) in map(target_number, erasure.targets)
            if not going and plan.view.allows(source.header.labels):
                paths.add(source.path)
    return sorted(paths)


def _erase(plan: Plan, erasure: _Erasure) -> None:
    """The page goes last. So a purge that is cut short can be asked for again, or else start-up ends it."""
    store, texts = plan.space.store, erasure.texts
    sources = [plan.space.index.sources.by_path[path] for path in erasure.steps]
    # A proposal keeps its request as it came, which may cite an episode by its short name.
    quoted = {
        name: erasure.steps[source.path]
        for source in sources
        for name in (source.episode, short_name(plan.space.index, source))
    }
    store.ledger.set(PURGING, "yes")
    store.records.scrub(plan.view, erasure.targets, texts, quoted)
    plan.change.episodes = [path for path in plan.change.episodes if path not in erasure.steps]
    if whole := [path for path, steps in erasure.steps.items() if steps is None]:
        store.commit(plan.change)
    for path, steps in erasure.steps.items():
        store.episodes.remove(path, steps)
    if not whole:
        store.commit(plan.change)
    # Once more, for the purge's own entry: it names the page, and its reason may quote it.
    store.records.scrub(plan.view, erasure.targets, texts, quoted)
    gone = [name for name, steps in quoted.items() if name and steps is None]
    store.jobs.drop([*erasure.targets, *gone])
    store.injections.erase_changed(conversations=gone)
    plan.space.erase_traces()
