"""References from a claim to what supports it: `EPISODE#STEP`, a page's path, or any other citation."""

from dataclasses import dataclass
from typing import Any

from scrubjay.domain.claim import Claim
from scrubjay.domain.episode import episode_path
from scrubjay.domain.view import View
from scrubjay.index.sources import Source
from scrubjay.index.space import Space


@dataclass(frozen=True)
class Cited:
    reference: str
    source: Source | None = None
    step: dict[str, Any] | None = None
    # Where its quote is in the step's text. The journal keeps this instead of the words.
    span: tuple[int, int] | None = None


def look_up(space: Space, view: View, reference: str) -> Cited:
    """What a view does not allow is only a citation, like what does not exist."""
    episode, mark, number = reference.rpartition("#")
    is_step = bool(mark and number.isascii() and number.isdigit() and len(number) < 17)
    source = space.index.sources.by_path.get(episode_path(episode) if is_step else reference)
    if source is None or not view.allows(source.header.labels):
        return Cited(reference)
    if not is_step:
        return Cited(reference, source)
    found = space.index.step(source, int(number))
    return Cited(reference, source, found[1]) if found else Cited(reference)


def references(space: Space, claim: Claim) -> dict[str, tuple[int, int] | None]:
    """All of a claim's evidence: the first few from its line, and the rest from the journal."""
    found: dict[str, tuple[int, int] | None] = dict.fromkeys(claim.src)
    for event in space.store.records.events_of(claim.id):
        for reference, span in event.detail.get("evidence", ()) if event.state == "done" else ():
            found[reference] = (span[0], span[1]) if span else found.get(reference)
    return found
