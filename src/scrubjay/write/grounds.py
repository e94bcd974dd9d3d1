"""Checks a write's evidence, and works out the labels and the authority that follow from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from scrubjay.domain.episode import is_tool_output, step_text
from scrubjay.domain.errors import Rejected
from scrubjay.domain.sentences import is_only_gaps
from scrubjay.domain.tool_words import quotes_the_user
from scrubjay.domain.view import SENSITIVITIES, Labels
from scrubjay.domain.writes import AuthorityLevel, StatementRequest, StepReference
from scrubjay.recall.evidence import Cited, look_up
from scrubjay.write.gate import least
from scrubjay.write.plan import Plan

# How many references stand on a claim's own line.
ON_THE_LINE = 3


@dataclass(frozen=True)
class Grounds:
    cited: list[Cited]
    at: str

    @property
    def references(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item.reference for item in self.cited))

    @property
    def for_journal(self) -> list[tuple[str, tuple[int, int] | None]]:
        return [(item.reference, item.span) for item in self.cited]

    @property
    def labels(self) -> list[Labels]:
        return [item.source.header.labels for item in self.cited if item.source]


def establish(plan: Plan, request: StatementRequest) -> Grounds:
    cited = [_check(plan, item) for item in request.evidence]
    authorities: list[AuthorityLevel] = [plan.authority, request.authority or "user"]
    if cited and all(map(_is_external, cited, request.evidence)):
        # A person who cites a source still speaks for themselves, unless they say otherwise.
        vouched = plan.view.is_owner and request.authority in (None, "user") and not any(item.step for item in cited)
        authorities.append("user" if vouched else "external")
    plan.authority = plan.authority if plan.view.reviewed else least(*authorities)
    plan.evidence_path = next((item.source.path for item in cited if item.source), None)
    told = [str(item.step["at"]) for item in cited if item.step and item.step.get("at")]
    return Grounds(cited, str(request.at or (told[0] if told else plan.change.at)))


def _is_external(cited: Cited, given: StepReference | str) -> bool:
    if not cited.step:
        return cited.reference.startswith("http")
    quote = "" if isinstance(given, str) else given.get("quote") or ""
    return is_tool_output(cited.step) and not quotes_the_user(cited.step, quote)


def _check(plan: Plan, item: StepReference | str) -> Cited:
    cited = look_up(plan.space, plan.view, item if isinstance(item, str) else f"{item['episode']}#{item['step']}")
    if cited.step and is_only_gaps(step_text(cited.step)):
        raise Rejected("forgotten", f"The step {cited.reference} was forgotten, and supports nothing.")
    if cited.out_of_view and plan.view.is_owner:
        raise Rejected("mixed_sources", f"{cited.reference} belongs to another project than this write.")
    if isinstance(item, str):
        return cited
    if not cited.step:
        raise Rejected(
            "evidence_not_found", f"There is no step {item['step']} in {item['episode']!r}. Ingest it first."
        )
    if not (quote := item.get("quote")):
        return cited
    if not (found := re.search(r"\s+".join(map(re.escape, quote.split())), step_text(cited.step), re.IGNORECASE)):
        # An answer that came as JSON is escaped in the step.
        if quotes_the_user(cited.step, quote):
            return cited
        raise Rejected("quote_not_found", f"The quote is not in the step {cited.reference}. Use the step's own words.")
    return replace(cited, span=found.span())


def derived_labels(plan: Plan, request: StatementRequest, sources: Iterable[Labels]) -> Labels:
    """What is derived is never more open than what it came from."""
    view, sources = plan.view, list(sources)
    owners = {labels.private_to for labels in sources} - {None}
    if request.private:
        owners.add(request.agent or view.name if view.is_owner else view.name)
    projects = {labels.project for labels in sources} - {None}
    # Where the request names a project, the view is narrowed to it, and its sources are that project's or personal.
    if len(owners) > 1 or (request.project is None and len(projects) > 1):
        raise Rejected("mixed_sources", "Its sources belong to several projects or agents, and no page may hold both.")
    labels = view.labels_for_write(
        next(iter(projects), None) if request.project is None else request.project,
        request.sensitivity,
        next(iter(owners), None),
    )
    levels = [len(SENSITIVITIES) - 1 if source.sealed else source.level for source in sources]
    return replace(labels, sensitivity=SENSITIVITIES[max([labels.level, *levels])])


def require_room(plan: Plan, request: StatementRequest, page: Labels, sources: Iterable[Labels]) -> None:
    """A claim is revised on its own page, which must be closed enough for what is added."""
    asked = [
        Labels(
            sensitivity=request.sensitivity or "public", private_to=page.private_to or "?" if request.private else None
        )
    ]
    for labels in (*sources, *asked):
        narrower_project = labels.project not in (None, page.project) and page.project is None and request.project != ""
        if (
            labels.level > page.level
            or labels.private_to not in (None, page.private_to)
            or labels.sealed > page.sealed
            or narrower_project
        ):
            raise Rejected(
                "labels_differ",
                "This is more restricted than the page of the claim, and claims supersede each other only within one"
                " project and sensitivity. Forget the old claim and write a new one.",
            )
