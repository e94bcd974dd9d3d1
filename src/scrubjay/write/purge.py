"""Erases a claim, a page, a turn, an episode or a project from every file of ours, with every copy of it.

Salted hashes remain, to keep it from returning.
"""

from collections import defaultdict
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from scrubjay.domain.claim import MARK, escape, gist, is_claim_id, parse_claim
from scrubjay.domain.episode import is_hosts_note
from scrubjay.domain.errors import Invalid, NotFound, Rejected
from scrubjay.domain.page import stem_of
from scrubjay.domain.sentences import is_only_gaps, texts_in, with_texts, without_clauses
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import Labels, View
from scrubjay.domain.writes import PurgeRequest, PurgeResponse, Taken
from scrubjay.index.masked_pages import telling_lines
from scrubjay.index.sources import Source
from scrubjay.index.space import PURGING, Space
from scrubjay.recall.citations import short_name
from scrubjay.recall.read import copies_of, not_found
from scrubjay.recall.readiness import await_index
from scrubjay.store.episodes import dump
from scrubjay.write.copies import Copies, Placed
from scrubjay.write.draft import parsed
from scrubjay.write.gate import assess, judge
from scrubjay.write.last_words import RECENT_PAGE
from scrubjay.write.paths import check_hash
from scrubjay.write.plan import Plan
from scrubjay.write.sayings import is_comparable
from scrubjay.write.targets import PROJECT, find_target

_OUT_OF_REACH = [
    "the transcripts that your agents keep themselves, and what was sent to a model's provider",
    "the hooks' bookmarks in those transcripts, which name folders and branches",
    "earlier exports, and backups that you made",
    "the history of a sync tool or of version control",
]


@dataclass
class _Erasure:
    copies: Copies
    # Paths and claim ids, whose records go; and texts, which go from any record.
    targets: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    pages: list[str] = field(default_factory=list)
    episodes: list[str] = field(default_factory=list)
    # In each other episode, the steps that change, with what is left of each.
    steps: dict[str, dict[int, dict[str, Any] | None]] = field(default_factory=dict)
    # The target's own bytes, whose hash confirms the purge.
    data: bytes = b""
    size: int = 0


def purge(space: Space, view: View, request: PurgeRequest) -> PurgeResponse:
    await_index(space)
    with nullcontext() if request.dry_run else space.readers.kept_out(), space.exclusively():
        await_index(space)
        space.store.injections.flush()
        plan = Plan.begin(space, view, "purge", request)
        erasure = _plan(plan, request)
        check_hash(plan.path, erasure.data, request.expected_hash)
        answer = _preview(plan, erasure, request.dry_run)
        if request.dry_run:
            return answer
        if not (request.yes or (request.reason and request.expected_hash)):
            raise Invalid(
                "purge_unconfirmed",
                "A purge cannot be undone. Give yes; or a reason, and the preview's hash as expected_hash.",
            )
        verdict = judge(plan, assess(plan), allow_canonical=request.allow_canonical)
        if verdict.decision != "accept":
            raise Rejected(verdict.code, verdict.reason)
        _erase(plan, erasure)
    answer.action, answer.indexed = "purged", space.catch_up()
    return answer


def _preview(plan: Plan, erasure: _Erasure, with_words: bool) -> PurgeResponse:
    copies = erasure.copies
    paths = [plan.path, *(edit.path for edit in plan.change.edits), *erasure.episodes, *erasure.steps]
    claims = {placed.claim.id: placed.claim.text for placed in copies.claims.values()}
    return PurgeResponse(
        path=plan.path,
        action="would_purge",
        paths=[path for path in dict.fromkeys(paths) if not path.startswith(PROJECT)],
        claims=[Taken(citation=claim_id, text=text * with_words) for claim_id, text in claims.items()],
        copies=[Taken(citation=citation, text=text * with_words) for citation, text in copies.clauses()],
        steps=sum(len(steps.keys() - copies.cut.get(path, {})) for path, steps in copies.whole.items()),
        also_in=sorted(copies.also_in.difference(erasure.pages)),
        out_of_reach=_OUT_OF_REACH,
        bytes_deleted=erasure.size,
        hash=content_hash(erasure.data),
        indexed=False,
        dry_run=with_words,
    )


def _plan(plan: Plan, request: PurgeRequest) -> _Erasure:
    # The target is looked for in the request's view, and its copies in all that the caller may reach.
    name, view = request.target, plan.view
    erasure = _Erasure(Copies(plan, request.all_conversations))
    try:
        (_plan_claim if is_claim_id(name) else _plan_files)(plan, view, erasure, name)
    except NotFound:
        if not _plan_recorded(plan, erasure, name):
            raise
    copies = erasure.copies
    # Tidying the inbox gives no right to erase conversations, or others' records.
    if not plan.path.startswith("inbox/"):
        view.require("purge", "Purging outside inbox/")
    if thorough := "purge" in view.permissions:
        copies.search()
    _remove_claims(plan, erasure)
    if not all(edit.path.startswith("inbox/") for edit in plan.change.edits):
        view.require("purge", "Purging outside inbox/")
    erasure.targets += [claim_id for _, claim_id in copies.claims]
    if thorough:
        _plan_steps(plan, erasure)
        edited = [edit.path for edit in plan.change.edits]
        erasure.targets += copies.drop_quotations(edited, erasure.pages, erasure.episodes)
        erasure.targets += _recorded_last_words(plan, erasure)
        texts = [placed.claim.text for placed in copies.claims.values()]
        proposed = [row["body"]["request"] for row in plan.space.store.records.all_of("proposal")]
        reworded = copies.sentences_in([text for request in proposed for text in texts_in({"info": request})])
        texts = [*filter(copies.shows_a_copy, texts), *reworded]
        erasure.texts += [
            *texts,
            *map(escape, texts),
            *filter(copies.shows_a_copy, (clause for _, clause in copies.clauses())),
        ]
    copies.bury()
    for edit in plan.change.edits:
        erasure.size += len(edit.before or b"") - len(edit.after or b"")
        # The inverse of this change is the very text that is to go.
        edit.splices.clear()
    return erasure


def _plan_claim(plan: Plan, view: View, erasure: _Erasure, claim_id: str) -> None:
    """With its earlier values, and the lines of its page that give its key the same value at other times."""
    if not (found := copies_of(plan.space, view, claim_id)):
        raise not_found(claim_id)
    for source in {source.path: source for source, _ in found}.values():
        erasure.data += plan.edit(source.path, source.header.labels).before or b""
        on_page = erasure.copies.claims_on(source.path)
        for placed in (placed for placed in on_page if placed.claim.id == claim_id):
            erasure.copies.add_with_earlier_values(placed)
            for other in on_page if is_comparable(placed.claim.text) else ():
                if (gist(other.claim.text), other.claim.key) == (gist(placed.claim.text), placed.claim.key):
                    erasure.copies.add_claim(other)


def _plan_files(plan: Plan, view: View, erasure: _Erasure, name: str) -> None:
    store, target, is_project = plan.space.store, find_target(plan.space, view, name), name.startswith(PROJECT)
    plan.path, erasure.episodes = target.path, target.episodes
    for source in target.pages:
        erasure.data += store.read(source.path) or b""
        for page in [source] if is_project else [source, *erasure.copies.conflict_copies(source)]:
            _plan_page(plan, erasure, page, is_project)
    if target.pages:
        erasure.targets += _former_paths(plan, view, erasure.pages)
    for path, steps in target.steps.items():
        data = store.read(path) or b"" if path in target.episodes else dump(steps)
        erasure.data += data
        erasure.size += len(data) * (path in target.episodes)
    if target.steps:
        erasure.copies.add_steps(target.steps)
    if is_project:
        erasure.targets += _other_records_of_project(plan, view)


def _plan_recorded(plan: Plan, erasure: _Erasure, name: str) -> bool:
    """Plan for what was undone, or deleted by hand, and is still in the journal. Returns whether there is any."""
    space = plan.space
    lines = [row for row in space.store.records.recorded_lines() if row[0] == name or f"id={name} " in row[2]]
    is_there = space.index.catalog.with_claim_id(name) or space.store.stamp(name) or space.store.is_left_out(name)
    if is_there or not (plan.view.is_owner and lines):
        return False
    plan.path, erasure.targets, erasure.pages = name, [name], [name]
    for path, labels, line in lines:
        if (claim := parse_claim(line.rstrip())) and not space.index.catalog.with_claim_id(claim.id):
            erasure.copies.add_claim(Placed(claim, path, labels, stem_of(path)))
    return True


def _plan_page(plan: Plan, erasure: _Erasure, source: Source, only_its_project: bool) -> None:
    edit = plan.edit(source.path, source.header.labels)
    with suppress(Invalid):
        for placed in erasure.copies.claims_on(source.path):
            erasure.copies.add_claim(placed, only_its_project)
    edit.deleted = True
    erasure.copies.add_page(source, edit.before or b"")
    plan.change.tombstones += plan.space.store.standing.page_digests(
        source.path, edit.before or b"", edit.labels, plan.view.is_owner
    )
    erasure.pages.append(source.path)
    erasure.targets.append(source.path)


def _former_paths(plan: Plan, view: View, pages: list[str]) -> set[str]:
    """A page that is gone, and had mostly the lines of one of these, is that one before it was renamed by hand."""
    gone: defaultdict[str, set[str]] = defaultdict(set)
    # What was written on a page that is still there, such as a template's lines, shows no renaming.
    common = set[str]()
    for path, labels, line in plan.space.store.records.recorded_lines():
        if path in plan.space.index.sources.by_path:
            common.add(line.strip())
        elif view.allows(labels) and _is_telling(line):
            gone[path].add(line.strip())
    former = set[str]()
    for edit in (edit for edit in plan.change.edits if edit.path in pages and gone):
        body = edit.lines[plan.space.index.sources.by_path[edit.path].header.frontmatter_lines :]
        own = set(filter(_is_telling, (line.decode(errors="replace").strip() for line in body)))
        for path, lines in gone.items():
            shared = (own & lines) - common
            # The journal also has lines that the page lost long ago, so a claim's id lets this page's lines decide.
            size = min(len(own), len(lines)) if any(map(MARK.search, shared)) else len(lines)
            if 2 * len(shared) > size:
                former.add(path)
    return former


def _is_telling(line: str) -> bool:
    return bool(MARK.search(line) or telling_lines(line.encode()))


def _recorded_last_words(plan: Plan, erasure: _Erasure) -> set[str]:
    """Return the bootstrap's pages whose records have lines that go, which a forget may have taken off the page."""
    going = erasure.copies.last_words(erasure.episodes)
    wanted = {line for heading, lines in going.items() for line in ([heading] if lines is None else lines)}
    return {
        path
        for path, labels, line in (plan.space.store.records.recorded_lines() if wanted else ())
        if path.startswith(RECENT_PAGE) and line.strip() in wanted and plan.view.allows(labels)
    }


def _other_records_of_project(plan: Plan, view: View) -> set[str]:
    """Return the project's pages that are only in the journal or in a proposal."""
    records = plan.space.store.records
    known = {(path, labels) for path, labels, _ in records.recorded_lines()}
    known |= {(row["body"]["footing"][0], Labels(**row["body"]["footing"][1])) for row in records.all_of("proposal")}
    existing = plan.space.index.sources.by_path
    return {path for path, labels in known if labels.project and view.allows(labels) and path not in existing}


def _remove_claims(plan: Plan, erasure: _Erasure) -> None:
    claims, sources = erasure.copies.claims, plan.space.index.sources.by_path
    for path in dict.fromkeys(path for path, _ in claims if path in sources and path not in erasure.pages):
        on_page = erasure.copies.claims_on(path)
        if any((path, placed.claim.id) in claims for placed in on_page):
            edit = plan.edit(path, sources[path].header.labels)
            for passage in reversed(parsed(edit).claims):
                if passage.claim and (path, passage.claim.id) in claims:
                    edit.splice(passage.first_line - 1, passage.last_line, [])


def _plan_steps(plan: Plan, erasure: _Erasure) -> None:
    store, copies = plan.space.store, erasure.copies
    for path in dict.fromkeys(path for path in (*copies.whole, *copies.cut) if path not in erasure.episodes):
        labels, left = plan.space.index.sources.by_path[path].header.labels, dict[int, dict[str, Any] | None]()
        for number, (step, clauses) in copies.cut.get(path, {}).items():
            left[number] = rest = _without(step, clauses)
            # It goes as a whole if nothing is left; or if it was forgotten, as its tombstone would not know the rest.
            if all(map(is_only_gaps, texts_in(rest | {"info": None}))) or store.standing.step_fate(path, step, labels):
                copies.whole[path][number] = step
                continue
            # What is left may have clauses that were only forgotten, which must stay hidden.
            plan.change.tombstones += store.standing.clause_digests(path, rest, (), labels, plan.view.is_owner)
        left |= dict.fromkeys(copies.whole.get(path, ()))
        for step in store.episodes.stored_steps(path):
            # The host's title or summary may repeat them.
            left |= {step["step"]: None} if is_hosts_note(step) else {}
            if step["step"] in left:
                erasure.size += max(len(dump(step)) - len(dump(left[step["step"]] or {})), 0)
        erasure.steps[path] = left


def _without(step: dict[str, Any], clauses: set[str]) -> dict[str, Any]:
    gone = set(map(gist, clauses))
    return with_texts(step, lambda text: without_clauses(text, lambda clause: gist(clause) in gone))


def _erase(plan: Plan, erasure: _Erasure) -> None:
    """The target goes last. So a purge that is cut short can be asked for again, or else start-up ends it."""
    store, index, texts = plan.space.store, plan.space.index, erasure.texts
    touched = {path: set(steps) for path, steps in erasure.steps.items()} | dict.fromkeys(erasure.episodes)
    # A proposal keeps its request as it came, which may cite an episode by its short name.
    quoted = {
        name: steps
        for path, steps in touched.items()
        for name in (index.sources.by_path[path].episode, short_name(index, index.sources.by_path[path]))
    }
    targets = [*erasure.targets, *erasure.episodes]
    store.ledger.set(PURGING, "yes")
    store.records.scrub(erasure.copies.reach, targets, texts, quoted)
    plan.change.episodes = [path for path in plan.change.episodes if path not in touched and path not in erasure.pages]
    if is_of_steps := bool(erasure.episodes) or plan.path in erasure.steps:
        store.commit(plan.change)
    for path, steps in erasure.steps.items():
        store.episodes.rewrite(path, steps)
    for path in erasure.episodes:
        store.episodes.remove(path)
    if not is_of_steps:
        store.commit(plan.change)
    # Once more, for the purge's own entry: it names the page, and its reason may quote it.
    store.records.scrub(erasure.copies.reach, targets, texts, quoted)
    gone = [name for name, steps in quoted.items() if name and steps is None]
    store.jobs.drop([*erasure.targets, *gone])
    store.injections.erase_changed(conversations=gone)
    plan.space.erase_traces()
