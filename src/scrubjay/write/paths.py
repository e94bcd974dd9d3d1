"""Plans a write to an exact path."""

from collections import Counter
from dataclasses import replace
from functools import partial

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import MARK
from scrubjay.domain.errors import Conflict, Invalid, Malformed, NotFound, Rejected
from scrubjay.domain.page import FORGOTTEN, stem_of
from scrubjay.domain.redaction import notice, redact
from scrubjay.domain.text import content_hash, lines_of
from scrubjay.domain.view import Labels, View
from scrubjay.domain.writes import WriteRequest, WriteResponse
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.masked_pages import unmasked
from scrubjay.index.pages import Page, page_text, parse_page
from scrubjay.index.space import Space
from scrubjay.recall.read import visible_source
from scrubjay.write.draft import insert_block, label_keys, parsed, set_frontmatter
from scrubjay.write.forgetting import forget_page
from scrubjay.write.plan import Plan
from scrubjay.write.rewrite import rewrite
from scrubjay.write.subjects import check_new_path
from scrubjay.write.submit import submit

_PAST = {"create": "created", "append": "appended", "replace": "replaced", "forget": "forgotten"}


def write(space: Space, view: View, request: WriteRequest, redacting: bool) -> WriteResponse:
    """The content of the owner's replace comes unredacted, because the secrets that the page already has must stay."""
    try:
        outcome = submit(space, view, request, partial(plan_write, redacting=redacting))
    except Rejected as refusal:
        if not (request.soft and request.content and refusal.code == "canonical_target"):
            raise
        return _park(space, view, request, redacting)
    plan = outcome.plan
    edit = plan.change.edits[0] if plan.change.edits else Edit(plan.path, space.store.read(plan.path), plan.labels)
    linked = {link.target for link in parse_page(plan.path, edit.before or b"").links}
    return WriteResponse(
        path=plan.path,
        action=_PAST[request.kind] if outcome.applied else "held" if outcome.proposal_id else f"would_{request.kind}",
        proposal_id=outcome.proposal_id,
        bytes_written=sum(len(line.encode()) for splice in edit.splices for line in splice.new),
        hash=content_hash(edit.after or b""),
        indexed=outcome.indexed,
        edges_added=len({link.target for link in parsed(edit).links} - linked),
        change_id=plan.change.id if outcome.applied else None,
        diff=None if outcome.applied else plan.diff(),
        warnings=[notice(["content"])] if plan.redacted else [],
    )


def _park(space: Space, view: View, request: WriteRequest, redacting: bool) -> WriteResponse:
    with space.lock:
        labels = plan_write(space, view, request, redacting).labels
    target = f"inbox/{stem_of(request.target)}-{content_hash(repr(request).encode())[-8:]}.md"
    frontmatter = {"title": f"For {request.target}", "type": "capture", **label_keys(labels), "canonical": False}
    parked = replace(request, kind="create", target=target, frontmatter=frontmatter, expected_hash=None, soft=False)
    return write(space, view, parked, redacting).model_copy(update={"action": "quarantined"})


def check_hash(path: str, data: bytes | None, expected: str | None) -> None:
    if expected and (data is None or expected.removeprefix("sha256:") != content_hash(data).removeprefix("sha256:")):
        raise Conflict("hash_mismatch", f"{path} is no longer what you read. Get it again, and use its new hash.")


def plan_write(space: Space, view: View, request: WriteRequest, redacting: bool = True) -> Plan:
    kind, plan = request.kind, Plan.begin(space, view, "write", request)
    if kind in ("replace", "forget") and not request.expected_hash:
        raise Invalid("expected_hash_required", f"{kind} needs the expected_hash that get returns.")
    if kind == "forget" and not request.reason:
        raise Invalid("reason_required", "forget needs a reason.")
    if kind == "append" and not request.content.strip():
        raise Malformed("invalid_request", "content: there is nothing to append")
    if request.whole_file:
        view.require("own", "Saving a whole file")
    edit = _open(plan, request)
    check_hash(edit.path, edit.before, request.expected_hash)
    before, values = parsed(edit), dict(request.frontmatter or {})
    content, brings_claims = request.content.removeprefix("\ufeff"), request.whole_file and kind == "create"
    content = unmasked(space.store, content, before, edit) if kind == "replace" or brings_claims else content
    if not brings_claims:
        content = _without_forged_marks(content, edit if kind == "replace" else None, request.whole_file)
    if kind == "forget":
        values["status"] = FORGOTTEN
        forget_page(plan, space.index.sources.by_path[edit.path])
    elif kind == "append" and edit.before is not None:
        insert_block(edit, len(edit.lines), lines_of(content))
    else:
        # Content without frontmatter replaces the body, so that the page keeps its labels.
        whole = request.whole_file or read_frontmatter(page_text(edit.path, content.encode())).lines
        plan.redacted = rewrite(
            edit,
            0 if whole else before.frontmatter.lines,
            len(edit.lines),
            content,
            is_owner=view.is_owner,
            may_drop=view.is_owner,
            redacting=redacting,
        )
    set_frontmatter(edit, values)
    if edit.before is None:
        _label_new_page(plan, edit)

    def claims(page: Page) -> set[object]:
        return {p.claim.mark() if p.claim and request.whole_file else p.claim for p in page.claims}

    if not (brings_claims or claims(parsed(edit)) <= claims(before)):
        raise Invalid("forged_claim", "This would alter a claim. Leave its lines as they are, and use memory-write.")
    return plan.finish()


def _open(plan: Plan, request: WriteRequest) -> Edit:
    space, view = plan.space, plan.view
    space.store.check_path(request.target)
    try:
        source = visible_source(space, view, request.target)
    except NotFound:
        if request.kind in ("replace", "forget") or (request.kind == "append" and not request.frontmatter):
            raise
        source = None
    if source and request.kind != "create":
        labels = source.header.labels
        if Labels(sensitivity=request.sensitivity or "public").level > labels.level:
            raise Rejected("labels_differ", f"{source.path} is less sensitive than that. Write to another page.")
        return plan.edit(source.path, labels)
    check_new_path(space, request.target)
    # Two names that differ only in case are one file once the folder is on macOS or Windows.
    alike = (other.path.casefold() for other in space.index.sources.named(stem_of(request.target)))
    if source or space.store.stamp(request.target) or request.target.casefold() in alike:
        raise Conflict("page_exists", f"The path {request.target} is taken. Append, replace, or choose another.")
    return plan.edit(request.target, view.labels_for_write(request.project, request.sensitivity))


def _label_new_page(plan: Plan, edit: Edit) -> None:
    frontmatter = parsed(edit).frontmatter
    if frontmatter.problem:
        raise Invalid("invalid_frontmatter", frontmatter.problem)
    if not (frontmatter.text("title") and frontmatter.text("type")):
        raise Invalid("frontmatter_required", "A new page needs frontmatter with a title and a type.")
    own = frontmatter.labels
    # Of what the request and the page itself say, the stricter holds.
    asked = label_keys(edit.labels)
    if own.level > edit.labels.level or ("sensitivity" in frontmatter.values and "sensitivity" not in asked):
        asked.pop("sensitivity", None)
    set_frontmatter(edit, asked)
    plan.labels = edit.labels = parsed(edit).header.labels


def _without_forged_marks(content: str, page: Edit | None, may_reword: bool) -> str:
    """A claim's comment survives only on a line that the page already has, and is text anywhere else."""
    if "<!--" not in content:
        return content
    marked = [line.decode().rstrip("\r\n") for line in (page.lines if page else ()) if b"<!--" in line]

    def identity(line: str) -> str:
        return " ".join(MARK.findall(line)) if may_reword else line

    known = Counter(map(identity, marked)) | Counter(map(identity, map(redact, marked)))
    lines = lines_of(content)
    for place, line in enumerate(lines):
        if identity(line) and known[identity(line)] > 0:
            known[identity(line)] -= 1
        elif MARK.search(line.replace("\xa0", " ").replace("\0", " ")):
            lines[place] = line.replace("<!--", "&lt;!--")
    return "\n".join(lines)
