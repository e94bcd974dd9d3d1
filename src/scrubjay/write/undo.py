"""Plans the inverse of a journaled Change."""

from collections import Counter
from typing import Any

from scrubjay.domain.change import Edit, Splice, line_hash
from scrubjay.domain.claim import MARK, gist
from scrubjay.domain.errors import Conflict, NotFound
from scrubjay.domain.text import content_hash, name_key
from scrubjay.domain.view import Labels, View
from scrubjay.domain.writes import UndoRequest
from scrubjay.index.masked_pages import RESTORED
from scrubjay.index.pages import Page, parse_page
from scrubjay.index.space import Space
from scrubjay.recall.history import may_see_change
from scrubjay.recall.readiness import await_index
from scrubjay.write.draft import Draft, insert_block, parsed
from scrubjay.write.plan import Plan


def plan_undo(space: Space, view: View, request: UndoRequest) -> Plan:
    """The id may also be a dream's or an import's, for all its changes at once."""
    records, plan = space.store.records, Plan.begin(space, view, "undo", request)
    changes = (
        records.changes_in(request.change_id)
        if request.change_id.startswith(("drm_", "imp_"))
        else [records.change(request.change_id)]
    )
    space.store.refresh(edit.path for change in filter(None, changes) for edit in records.edits(change.id))
    await_index(space)
    if not changes or not all(change and may_see_change(space, view, change.id) for change in changes):
        raise NotFound("change_not_found", f"There is no change {request.change_id!r}. history lists them.")
    plan.result = "undone"
    for change in changes:
        edits = records.edits(change.id)
        if change.actor != view.name or "approved_by" in change.provenance:
            view.require("review", "Undoing another's change")
        if change.state == "undone":
            raise Conflict("already_undone", f"{change.id} is already undone.")
        if change.op == "purge" or "purged" in change.provenance or not all(edit.splices for edit in edits):
            raise Conflict("purged", "A purge cannot be undone, nor can a change that was purged or compacted.")
        plan.change.undoes.append(change.id)
        for done in edits:
            page = space.index.sources.by_path.get(done.path)
            _revert(plan.edit(done.path, page.header.labels if page else Labels(**done.labels)), done)
        for event in records.events_in(change.id):
            plan.path = plan.path or event.path
            plan.note(event.target, event.path, "undone")
    # What a sync tool brought back of it need be hidden no longer.
    plan.change.episodes += [s.path for s in space.index.sources if (s.header.problem or "").startswith(RESTORED)]
    return plan.finish()


def _overlap(path: str) -> Conflict:
    return Conflict("undo_conflict", f"Later edits of {path} overlap this change. Undo those first, or edit by hand.")


def _revert(edit: Edit, done: Any) -> None:
    splices = [Splice(*splice) for splice in reversed(done.splices)]
    current = edit.after if edit.splices else edit.before
    if (None if current is None else content_hash(current)) == done.after:
        for splice in splices:
            edit.splice(splice.line, splice.line + len(splice.new), splice.old, scaffold=splice.scaffold)
    elif current is None or done.after is None:
        raise _overlap(edit.path)
    else:
        for splice in splices:
            _revert_among_edits(edit, splice)
        # A later change can depend on this one without having touched its lines.
        if _faults(parsed(edit)) - _faults(parse_page(edit.path, current)):
            raise _overlap(edit.path)
    edit.deleted = done.before is None and not edit.lines


def _faults(page: Page) -> set[object]:
    """What is there twice, and each point where a key's value ends with no next one."""
    claims = [passage.claim for passage in page.claims if passage.claim]
    current, keyed = [claim for claim in claims if claim.is_current], [claim for claim in claims if claim.key]
    names = [("id", claim.id) for claim in claims] + [("text", gist(claim.text)) for claim in current]
    names += [("key", name_key(claim.key)) for claim in current if claim.key]
    ends = Counter((claim.key, claim.until) for claim in keyed if claim.until)
    ends.subtract((claim.key, claim.since) for claim in keyed)
    return {*(name for name, count in Counter(names).items() if count > 1), *+ends}


def _revert_among_edits(edit: Edit, splice: Splice) -> None:
    hashes = ["", *map(line_hash, edit.lines), ""]
    wanted, size = [line_hash(line.encode()) for line in splice.new], len(splice.new)
    # Each place where its lines are, with how many of its two neighbours are still beside them.
    places = {
        at: (hashes[at] == splice.above) + (hashes[at + size + 1] == splice.below)
        for at in range(len(edit.lines) - size + 1)
        if (not size or hashes[at + 1] == wanted[0]) and hashes[at + 1 : at + 1 + size] == wanted
    }
    is_claim = all(map(MARK.search, splice.new or splice.old))
    # A claim's line is known by its id. Other text needs a neighbour, and scaffolding must be untouched.
    needed = 2 if splice.scaffold else 0 if is_claim and size else 1
    closest = max(needed, *places.values(), 0)
    best = [at for at, fit in places.items() if fit == closest]
    if is_claim and not size and not splice.scaffold and (len(best), closest) != (1, 2):
        # Its old neighbours have moved, so it returns to where current claims are.
        insert_block(edit, Draft(edit).places(len(edit.lines))[0], [line.rstrip("\r\n") for line in splice.old])
        return
    if len(best) == 1:
        at, old = best[0], splice.old
        if old and at + size < len(edit.lines) and not old[-1].endswith(("\n", "\r")):
            old = [*old[:-1], old[-1] + edit.newline]
        edit.splice(at, at + size, old, scaffold=splice.scaffold) if size else edit.insert(
            at, [line.rstrip("\r\n") for line in old]
        )
    elif not splice.scaffold:
        raise _overlap(edit.path)
