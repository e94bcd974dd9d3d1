"""A plan is a Change that has not been judged yet, with the facts that the gate needs."""

from dataclasses import dataclass, field

from scrubjay.domain.change import Change, Edit, Event, render_diff
from scrubjay.domain.claim import Claim
from scrubjay.domain.errors import Conflict
from scrubjay.domain.view import Labels, View
from scrubjay.domain.writes import AuthorityLevel, ChangeRequest, Result
from scrubjay.index.masked_pages import mend_restored
from scrubjay.index.space import Space
from scrubjay.recall.read import find_claim
from scrubjay.store.journal import PAGE_CHANGED
from scrubjay.write.draft import Draft, label_keys, parsed, set_frontmatter
from scrubjay.write.subjects import Route

_PROVENANCE = ("agent", "session_id", "origin_surface", "reason", "source")


@dataclass
class Plan:
    space: Space
    view: View
    change: Change
    result: Result = "written"
    # The page that it is mainly about.
    path: str = ""
    labels: Labels = field(default_factory=Labels)
    route: Route | None = None
    authority: AuthorityLevel = "user"
    # The claim that it writes, repeats or revises.
    claim: Claim | None = None
    repeat: bool = False
    # It changes what a person wrote, and nobody asked for that.
    alters_handwork: bool = False
    # It says what its agent is to be, which needs review even in a private note.
    shapes_persona: bool = False
    # It took secrets out of content that came unredacted.
    redacted: bool = False
    # The claims that it closes or alters, as they are now.
    touched: list[Claim] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    evidence_path: str | None = None
    # What else the response should say.
    remark: str = ""
    drafts: dict[str, Draft] = field(default_factory=dict)

    @staticmethod
    def begin(space: Space, view: View, op: str, request: ChangeRequest) -> "Plan":
        provenance = {name: value for name in _PROVENANCE if (value := getattr(request, name, None))}
        return Plan(space, view, Change(op, view.name, provenance), authority="user" if view.is_owner else "agent")

    @property
    def is_empty_repeat(self) -> bool:
        return self.repeat and not (self.change.edits or self.change.events)

    def edit(self, path: str, labels: Labels) -> Edit:
        """Start on a page whose labels, if it exists, the caller has seen to be these."""
        if known := next((edit for edit in self.change.edits if edit.path == path), None):
            return known
        edit = Edit(path, self.space.store.read(path), labels)
        if edit.before is not None and not labels.sealed and parsed(edit).header.labels != labels:
            self.space.store.refresh([path])
            raise Conflict(PAGE_CHANGED, f"The labels of {path} keep changing; try again.")
        if edit.before and not labels.sealed and self.change.op != "purge":
            mend_restored(self.space.store, edit)
        if not self.path:
            self.path, self.labels = path, labels
        self.change.edits.append(edit)
        return edit

    def draft(self, path: str, labels: Labels) -> Draft:
        if path not in self.drafts:
            self.drafts[path] = Draft(self.edit(path, labels))
        return self.drafts[path]

    def open_route(self, route: Route) -> Edit:
        edit = self.edit(route.path, route.labels)
        if edit.before is None and not edit.lines:
            set_frontmatter(edit, {"title": route.title, "type": route.family, **label_keys(route.labels)})
        self.route = self.route or route
        return edit

    def note(self, target: str, path: str, event: str, **detail: object) -> None:
        self.change.events.append(Event(target, path, event, {name: value for name, value in detail.items() if value}))

    def finish(self) -> "Plan":
        for draft in self.drafts.values():
            if draft.added or draft.changed:
                draft.finish()
                self.touched += [passage.claim for passage, _ in draft.changed.values() if passage.claim]
        self.change.edits = [edit for edit in self.change.edits if edit.splices or edit.deleted]
        return self

    def diff(self) -> str:
        return "".join(render_diff(edit.path, edit.splices) for edit in self.change.edits)


def open_claim(plan: Plan, claim_id: str, page: str | None = None) -> tuple[Draft, Claim]:
    source, _ = find_claim(plan.space, plan.view, claim_id, page)
    draft = plan.draft(source.path, source.header.labels)
    if not (passage := draft.page.find(claim_id)) or not passage.claim:
        raise Conflict(PAGE_CHANGED, f"{source.path} keeps changing; try again.")
    return draft, passage.claim
