"""Finds the page that a subject means, or the place for a new one."""

from dataclasses import dataclass, field
from itertools import count

from scrubjay.domain.errors import Invalid
from scrubjay.domain.page import is_page_path, stem_of
from scrubjay.domain.text import is_portable, name_key, portable_stem
from scrubjay.domain.view import Labels, View
from scrubjay.index.sources import Source
from scrubjay.index.space import Space

# A kind of subject, which is also its page's `type`, to the path of a new page.
FAMILIES = {
    "person": "people/{}.md",
    "project": "projects/{}/state.md",
    "concept": "concepts/{}.md",
    "decision": "decisions/{}.md",
    "core": "core/{}.md",
    "note": "notes/{}.md",
}
_FAMILY_OF_FOLDER = {path.partition("/")[0]: family for family, path in FAMILIES.items()}
# Parts a subject's own page from its siblings, which hold claims of other labels.
_SIBLING = "@"


@dataclass(frozen=True)
class Route:
    path: str
    title: str
    family: str
    labels: Labels
    matched_by: str
    # The subject's own page is protected, and so are its siblings.
    canonical: bool = False

    @property
    def subject_ref(self) -> str:
        return f"{self.family}:{name_key(self.title)}"


@dataclass(frozen=True)
class Ambiguous:
    candidates: list[str] = field(default_factory=list)


def family_of(path: str, page_type: str = "") -> str:
    return page_type if page_type in FAMILIES else _FAMILY_OF_FOLDER.get(path.partition("/")[0].casefold(), "note")


def _own_path(source: Source) -> str:
    """The path of the subject's own page, whether this is that page or a sibling."""
    folder, slash, name = source.path.rpartition("/")
    if source.header.labels != Labels() and _SIBLING in name[1:]:
        return f"{folder}{slash}{name.rpartition(_SIBLING)[0]}.md"
    return source.path


def route(space: Space, view: View, subject: str, family: str | None, labels: Labels, new_as: str) -> Route | Ambiguous:
    """Only pages that the view allows are matched, so that a subject tells nothing about the others."""
    prefix, colon, rest = subject.partition(":")
    if colon and prefix in FAMILIES and rest and not rest[0].isspace():
        family, subject = prefix, rest
    matched_by, matches = _matches(space, view, subject, family, labels)
    if len(subjects := {_own_path(source) for source in matches}) > 1:
        return Ambiguous(sorted(source.path for source in matches))
    if not matches:
        return _new_page(space, subject, family or new_as, labels)
    own = min(matches, key=lambda source: source.path not in subjects)
    same_labels = [source.path for source in matches if source.header.labels == labels]
    path = same_labels[0] if same_labels else _free_path(space, subjects.pop(), labels, own.header.title)
    return Route(path, own.header.title, family_of(own.path, own.header.type), labels, matched_by, own.header.canonical)


def _matches(space: Space, view: View, subject: str, family: str | None, labels: Labels) -> tuple[str, list[Source]]:
    def fits(source: Source) -> bool:
        header = source.header
        return (
            view.allows(header.labels)
            and header.labels.project in (None, labels.project)
            and family in (None, family_of(source.path, header.type))
            and not source.path.startswith(("inbox/", "archive/"))
        )

    sources, key = space.index.sources, name_key(subject)
    as_path = (key, f"{key}.md") if "/" in subject or is_page_path(subject) else ()
    by_path = [source for source in sources.named(stem_of(subject)) if name_key(source.path) in as_path]
    if by_path := [source for source in by_path if view.allows(source.header.labels)]:
        return "path", by_path
    named = [source for source in sources.named(subject) if fits(source)]
    by_name = [source for source in named if key in (name_key(source.slug), name_key(source.header.title))]
    if by_name:
        return "slug" if any(name_key(source.slug) == key for source in by_name) else "title", by_name
    return "alias", [source for source in named if key in map(name_key, source.header.aliases)]


def _new_page(space: Space, subject: str, family: str, labels: Labels) -> Route:
    path = FAMILIES[family].format(portable_stem(name_key(subject) or subject))
    if "/" in subject and is_page_path(subject):
        space.store.pages.locate(subject)
        if not all(map(is_portable, subject.split("/"))):
            raise Invalid("invalid_path", f"{subject!r} would not be a valid file name on every system.")
        path, subject, family = subject, stem_of(subject), family_of(subject)
    return Route(_free_path(space, path, labels, subject), subject, family, labels, "new", family == "core")


def _free_path(space: Space, own_path: str, labels: Labels, title: str) -> str:
    """The path for these labels: this subject's page if it has one, or else one that no other page has."""
    marks = [labels.project, labels.sensitivity != "low" and labels.sensitivity, labels.private_to]
    sibling = "+".join(portable_stem(mark)[-48:] for mark in marks if mark)
    stem = own_path.rpartition(".")[0] + (_SIBLING + sibling if sibling else "")
    for attempt in count(1):
        path = f"{stem}.md" if attempt == 1 else f"{stem}-{attempt}.md"
        known = space.index.sources.by_path.get(path)
        if space.store.stamp(path) is None or (known and (known.header.title, known.header.labels) == (title, labels)):
            return path
    raise AssertionError
