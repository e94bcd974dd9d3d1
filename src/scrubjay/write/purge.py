"""Erases a page, a claim or an episode from every file of ours. Salted hashes remain, to keep it from returning."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from scrubjay.domain.claim import Claim, escape, gist, is_claim_id
from scrubjay.domain.episode import episode_path, step_text
from scrubjay.domain.errors import Invalid, Rejected
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import View
from scrubjay.domain.writes import PurgeRequest, PurgeResponse
from scrubjay.index.sources import Source
from scrubjay.index.space import PURGING, Space
from scrubjay.recall.read import visible_source
from scrubjay.recall.readiness import await_index
from scrubjay.store.episodes import Cursor
from scrubjay.write.claims import bury, open_claim
from scrubjay.write.draft import parsed
from scrubjay.write.gate import assess, judge
from scrubjay.write.paths import check_hash
from scrubjay.write.plan import Plan

# Shorter text, such as "ok", is in the journal by chance, and scrubbing it would erase others' history.
_TELLING_CHARS = 12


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
    with space.exclusively():
        plan, erasure = Plan.begin(space, view, "purge", request), _Erasure()
        _plan(plan, erasure, request.target)
        if not plan.path.startswith("inbox/"):
            view.require("purge", "Purging outside inbox/")
        check_hash(plan.path, erasure.data, request.expected_hash)
        answer = PurgeResponse(
            path=plan.path,
            action="would_purge",
            paths=list(dict.fromkeys([plan.path, *erasure.steps])),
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
    if is_claim_id(target):
        draft, claim = open_claim(plan, target)
        edit = draft.edit
        doomed = [passage for passage in draft.page.claims if passage.gist == gist(claim.text)]
        for passage in reversed(doomed):
            edit.splice(passage.first_line - 1, passage.last_line, [])
    else:
        named = space.index.sources.by_path.get(episode_path(target))
        source = named if named and view.allows(named.header.labels) else visible_source(space, view, target)
        if source.episode is not None:
            _plan_episode(plan, erasure, source)
            return
        edit = plan.edit(source.path, source.header.labels)
        page = parsed(edit)
        doomed, edit.deleted = page.claims, True
        erasure.targets.append(source.path)
        erasure.texts += [
            line for passage in page.body.passages if not passage.quiet for line in passage.text.split("\n")
        ]
        plan.change.tombstones.append(space.store.standing.text_digest(content_hash(edit.before or b"")))
    erasure.data, erasure.size = edit.before or b"", len(edit.before or b"") - len(edit.after or b"")
    # The inverse of this change is the very text that is to go.
    edit.splices.clear()
    steps: defaultdict[str, set[int]] = defaultdict(set)
    for passage in doomed:
        assert passage.claim
        erasure.claims.append(passage.claim)
        erasure.targets.append(passage.claim.id)
        erasure.texts += [passage.claim.text, escape(passage.claim.text)]
        # Tidying the inbox gives no right to erase conversations.
        for cited in bury(plan, passage.claim, with_steps="purge" in view.permissions):
            assert cited.source and cited.step
            steps[cited.source.path].add(cited.step["step"])
            erasure.texts.append(step_text(cited.step))
    erasure.steps.update(steps)


def _plan_episode(plan: Plan, erasure: _Erasure, source: Source) -> None:
    store, plan.path = plan.space.store, source.path
    erasure.data = store.read(source.path) or b""
    erasure.size, erasure.steps[source.path] = len(erasure.data), None
    for _, _, step in store.episodes.lines(source.path, Cursor()):
        plan.change.tombstones += store.standing.step_digests(source.path, step) if step else []


def _also_in(plan: Plan, erasure: _Erasure) -> list[str]:
    index, paths = plan.space.index, set()
    for text in [claim.text for claim in erasure.claims[:20] if len(claim.text) >= _TELLING_CHARS]:
        for row in np.array(index.catalog.containing(text[:200].rstrip(".")), np.intp):
            source = index.sources.by_id[index.rows["source"][row]]
            going = source.path in erasure.targets or index.rows["step"][row] in (erasure.steps.get(source.path) or ())
            going = going or (source.path == plan.path and index.rows["claim"][row])
            if not going and plan.view.allows(source.header.labels):
                paths.add(source.path)
    return sorted(paths)


def _erase(plan: Plan, erasure: _Erasure) -> None:
    """The page goes last. So a purge that is cut short can be asked for again, or else start-up ends it."""
    store, texts = plan.space.store, [text for text in erasure.texts if len(text.strip()) >= _TELLING_CHARS]
    quoted = {plan.space.index.sources.by_path[path].episode: steps for path, steps in erasure.steps.items()}
    store.ledger.set(PURGING, "yes")
    store.records.scrub(erasure.targets, texts, quoted)
    plan.change.episodes.clear()
    if whole := [path for path, steps in erasure.steps.items() if steps is None]:
        store.commit(plan.change)
    for path, steps in erasure.steps.items():
        store.episodes.remove(path, steps)
    store.refresh(erasure.steps)
    if not whole:
        store.commit(plan.change)
    # Once more, for the purge's own entry: it names the page, and its reason may quote it.
    store.records.scrub(erasure.targets, texts, quoted)
    plan.space.erase_traces()
