"""Finds the page that a subject means, or the place for a new one."""

import re
from dataclasses import dataclass
from itertools import count

from scrubjay.domain import limits
from scrubjay.domain.errors import Invalid, Rejected
from scrubjay.domain.page import FORGOTTEN, is_page_path, original_of, stem_of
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
    "working": "working/{}.md",
    "skill": "skills/{}/SKILL.md",
    "plan": "plans/{}.md",
    **dict.fromkeys(("organization", "tool", "place", "entity"), "entities/{}.md"),
}
_FAMILY_OF_FOLDER = {path.partition("/")[0]: family for family, path in FAMILIES.items()}
# Parts a subject's own page from its siblings, which hold claims of other labels.
_SIBLING = "@"
# A skill's file and folder must keep their names, so its labels go on a folder above.
_SKILL = re.compile(r"skills/(?:@[^/]+/)?([^/]+)/SKILL\.md")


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


def family_of(path: str, page_type: str = "") -> str:
    return page_type if page_type in FAMILIES else _FAMILY_OF_FOLDER.get(path.partition("/")[0].casefold(), "note")


def _own_path(source: Source) -> str:
    """The path of the subject's own page, whether this is that page or a sibling."""
    folder, slash, name = source.path.rpartition("/")
    if skill := _SKILL.fullmatch(source.path):
        return FAMILIES["skill"].format(skill[1])
    if source.header.labels != Labels() and _SIBLING in name[1:]:
        return f"{folder}{slash}{name.rpartition(_SIBLING)[0]}.md"
    return source.path


def _split(subject: str, family: str | None) -> tuple[str, str | None]:
    prefix, colon, rest = subject.partition(":")
    return (rest, prefix) if colon and prefix in FAMILIES and rest and not rest[0].isspace() else (subject, family)


def pages_of(space: Space, view: View, subject: str, family: str | None, labels: Labels) -> list[Source]:
    return _matches(space, view, *_split(subject, family), labels)[1]


def inbox_route(space: Space, subject: str, labels: Labels) -> Route:
    subject = _split(subject, None)[0]
    return Route(
        free_path(space, f"inbox/{portable_stem(name_key(subject))}.md", labels, subject),
        subject,
        "capture",
        labels,
        "inbox",
    )


def route(space: Space, view: View, subject: str, family: str | None, labels: Labels, new_as: str) -> Route:
    """Only pages that the view allows are matched, so that a subject tells nothing about the others."""
    subject, family = _split(subject, family)
    matched_by, matches = _matches(space, view, subject, family, labels)
    if len(subjects := {_own_path(source) for source in matches}) > 1:
        raise Rejected(
            "ambiguous_subject",
            f"The subject could mean {', '.join(source.path for source in matches[:20])}. Give one of these instead.",
            [{"path": source.path, "title": source.header.title} for source in matches],
        )
    if not matches:
        return _new_page(space, subject, family or new_as, labels)
    own = min(matches, key=lambda source: source.path not in subjects)
    same_labels = [source.path for source in matches if source.header.labels == labels]
    path = same_labels[0] if same_labels else free_path(space, subjects.pop(), labels, own.header.title)
    return Route(path, own.header.title, family_of(own.path, own.header.type), labels, matched_by, own.header.canonical)


def _matches(space: Space, view: View, subject: str, family: str | None, labels: Labels) -> tuple[str, list[Source]]:
    def fits(source: Source) -> bool:
        header = source.header
        return (
            view.allows(header.labels)
            and header.labels.project in (None, labels.project)
            and family in (None, family_of(source.path, header.type))
            and header.status != FORGOTTEN
            and not source.path.startswith(("inbox/", "archive/"))
            and original_of(source.path) == source.path
        )

    sources, key = space.index.sources, name_key(subject)
    as_path = (key, f"{key}.md") if "/" in subject or is_page_path(subject) else ()
    by_path = [source for source in sources.named(stem_of(subject)) if name_key(source.path) in as_path]
    if by_path := [
        source for source in by_path if view.allows(source.header.labels) and source.header.status != FORGOTTEN
    ]:
        return "path", by_path
    named = [source for source in sources.named(subject) if fits(source)]
    by_name = [source for source in named if key in (name_key(source.slug), name_key(source.header.title))]
    if by_name:
        return "slug" if any(name_key(source.slug) == key for source in by_name) else "title", by_name
    return "alias", [source for source in named if key in map(name_key, source.header.aliases)]


def check_new_path(space: Space, path: str) -> None:
    space.store.check_path(path)
    if path.count("/") > limits.NESTING or space.store.is_in_the_way(path):
        raise Invalid("invalid_path", f"{path[:200]!r} is too deep, is a folder, or leads through a file.")
    if not all(map(is_portable, path.split("/"))):
        raise Invalid("invalid_path", f"{path[:200]!r} would not be a valid file name on every system.")


def _new_page(space: Space, subject: str, family: str, labels: Labels) -> Route:
    path = FAMILIES[family].format(portable_stem(name_key(subject) or subject))
    if "/" in subject and is_page_path(subject):
        check_new_path(space, subject)
        path, subject, family = subject, stem_of(subject), family_of(subject)
    return Route(free_path(space, path, labels, subject), subject, family, labels, "new", family == "core")


def free_path(space: Space, own_path: str, labels: Labels, title: str) -> str:
    """The path for these labels: this subject's page if it has one, or else one that no other page has."""
    marks = [labels.project, labels.sensitivity != "low" and labels.sensitivity, labels.private_to]
    sibling = "+".join(portable_stem(mark)[-48:] for mark in marks if mark)
    stem = own_path.rpartition(".")[0] + (_SIBLING + sibling if sibling else "")
    ending = ".md"
    if skill := _SKILL.fullmatch(own_path):
        stem, ending = f"skills/{_SIBLING}{sibling}/{skill[1]}" if sibling else f"skills/{skill[1]}", "/SKILL.md"
    for attempt in count(1):
        path = f"{stem}{ending}" if attempt == 1 else f"{stem}-{attempt}{ending}"
        if path not in space.index.sources.by_path and space.store.stamp(path):
            # Another home may have begun this very subject's page a moment ago.
            space.store.refresh([path])
            space.catch_up(path=path)
        known = space.index.sources.by_path.get(path)
        header = known.header if known and known.header.status != FORGOTTEN else None
        if not (space.store.stamp(path) or space.store.is_left_out(path)) or (
            header and (name_key(header.title), header.labels) == (name_key(title), labels)
        ):
            return path
    raise AssertionError
