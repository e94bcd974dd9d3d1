"""The one gate. Every Change passes it, whoever planned it."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

from scrubjay.domain.errors import Forbidden, Invalid
from scrubjay.domain.page import MEMORY_TYPE_OF_PAGE, Header
from scrubjay.domain.writes import AuthorityLevel, Risk
from scrubjay.index.pages import parse_page
from scrubjay.write.draft import parsed
from scrubjay.write.plan import Plan

_AUTHORITIES = get_args(AuthorityLevel)
# A second line of defence, for an order that is filed as a fact. The first is that such facts are never injected.
_READS_AS_AN_ORDER = re.compile(
    r"(?i)\b(always|never|must|should|from now on|do not|don't|ignore|disregard"
    r"|remember|you are|you will)\b|必须|总是|不要"
)


class Verdict(NamedTuple):
    decision: Literal["accept", "hold", "reject"]
    code: str = ""
    reason: str = ""


def least(*authorities: AuthorityLevel) -> AuthorityLevel:
    return max(authorities, key=_AUTHORITIES.index)


def outranks(first: str, second: str) -> bool:
    return first in _AUTHORITIES and second in _AUTHORITIES and _AUTHORITIES.index(first) < _AUTHORITIES.index(second)


def _headers(plan: Plan) -> list[Header]:
    """Of each page, as it is and as it will be."""
    versions = [(edit.path, data) for edit in plan.change.edits for data in (edit.before, edit.after)]
    headers = []
    for path, data in versions:
        # A page that is not UTF-8 can still be purged.
        with suppress(Invalid):
            headers += [] if data is None else [parse_page(path, data).header]
    return headers


def assess(plan: Plan) -> Risk:
    headers, claim = _headers(plan), plan.claim
    canonical = bool(headers) and (
        any(header.canonical for header in headers) or bool(plan.route and plan.route.canonical)
    )
    instructs = any(
        MEMORY_TYPE_OF_PAGE.get(header.type) in ("competence", "plan_graph", "working") for header in headers
    )
    is_rule = claim and (
        claim.kind in ("preference", "decision") or claim.pinned or _READS_AS_AN_ORDER.search(claim.text)
    )
    return Risk(
        canonical_target=canonical,
        low_confidence=bool(claim and claim.confidence == "low"),
        untrusted_source=plan.authority in ("self", "external"),
        standing_rule=bool(headers and (canonical or instructs or is_rule)),
        supersedes=bool(plan.closed),
        new_page=any(edit.before is None for edit in plan.change.edits),
        quarantined=plan.path.startswith("inbox/"),
    )


def judge(plan: Plan, risk: Risk, *, allow_canonical: bool, deliberate: bool = True) -> Verdict:
    """`deliberate` is false for what a program gathered, as opposed to what someone asked for just now."""
    _check_rights(plan)
    if (
        not deliberate
        and plan.claim
        and not plan.repeat
        and plan.result != "forgotten"
        and plan.space.store.standing.text_fate(plan.claim.text, plan.labels)
    ):
        return Verdict("reject", "forgotten", "This was forgotten, and only a direct write brings it back.")
    if plan.change.edits and (plan.shapes_persona or not plan.labels.private_to):
        if plan.authority == "self":
            return Verdict("hold", "self_claim", "An assistant's claim about itself needs review.")
        # Without a claim there is no line on which to mark the text as external.
        if plan.authority == "external" and (risk.standing_rule or not plan.claim):
            return Verdict("hold", "untrusted_rule", "Tool output or web text becomes a rule only after review.")
        if plan.authority == "external" and any(outranks(claim.by, "external") for claim in plan.touched):
            return Verdict(
                "hold", "untrusted_correction", "Tool output or web text overrules others only after review."
            )
    if _plants_a_skill(plan):
        return Verdict("hold", "learned_skill", "A learned skill is copied to every host, so this needs review.")
    if plan.alters_handwork:
        return Verdict("hold", "handwork", "This changes what a person wrote, so it needs review.")
    if risk.canonical_target and not allow_canonical:
        if not deliberate:
            return Verdict("hold", "canonical_target", f"{plan.path} is canonical, so this needs review.")
        reason = f"CANONICAL TARGET: {plan.path}. Write again with allow_canonical if you mean it, or propose it."
        return Verdict("reject", "canonical_target", reason)
    return Verdict("accept")


def _plants_a_skill(plan: Plan) -> bool:
    if plan.change.op in ("skill", "undo") or plan.view.reviewed or "review" in plan.view.permissions:
        return False
    pages = (parsed(edit) for edit in plan.change.edits if not edit.deleted)
    return any(page.header.type == "skill" and page.frontmatter.flag("learned") for page in pages)


def _check_rights(plan: Plan) -> None:
    view = plan.view
    for edit in plan.change.edits:
        after = edit.labels if edit.deleted else parsed(edit).header.labels
        if edit.before is not None and after != edit.labels:
            view.require("relabel", "Changing a page's labels")
        if not (view.allows(edit.labels) and view.allows(after)):
            raise Forbidden("labels_not_allowed", f"This token cannot write {edit.path} with these labels.")
