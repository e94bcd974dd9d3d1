"""A profile says which pages a kind of work starts with, and which it must not be shown."""

from pydantic import BaseModel, ConfigDict


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Pages for wake, in order. Each brings its siblings of other labels.
    pages: tuple[str, ...] = ()
    # Globs. With `allow`, only these pages are recalled.
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    sessions: bool = True
    # Without it, what is about people or the user's private life is left out, wherever it lies.
    people: bool = True
    # Without it, a profile has only its pages and the user's boundaries.
    recall: bool = True


def _core(names: str) -> tuple[str, ...]:
    return tuple(f"core/{name}.md" for name in names.split())


_GENERAL = Profile(pages=_core("user soul env active identity defaults"))
_PERSONAL = Profile(pages=_core("user soul identity defaults active env"))
PROFILES = {
    **dict.fromkeys(("default", "general", "auto"), _GENERAL),
    **dict.fromkeys(("personal", "casual"), _PERSONAL),
    "coding": Profile(pages=_core("active env defaults"), deny=("core/soul*", "knowledge/personal"), people=False),
    "writing": Profile(
        pages=(*_core("soul"), "knowledge/personal/writing-voice.md", *_core("defaults active")), people=False
    ),
    "privacy": Profile(pages=_core("defaults soul"), sessions=False, recall=False),
}
