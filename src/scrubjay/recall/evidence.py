"""References from a claim to what supports it: `EPISODE#STEP`, a page's path, or any other citation."""

from dataclasses import dataclass
from typing import Any

from scrubjay.domain.claim import Claim
from scrubjay.domain.view import View
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.citations import cited_path
from scrubjay.recall.read import clean_path


@dataclass(frozen=True)
class Cited:
    reference: str
    source: Source | None = None
    step: dict[str, Any] | None = None
    row: int | None = None
    out_of_view: bool = False
    # Where its quote is in the step's text. The journal keeps this instead of the words.
    span: tuple[int, int] | None = None


def look_up(space: Space, view: View, reference: str) -> Cited:
    """What a view does not allow is only a citation, like what does not exist."""
    index, (name, mark, part) = space.index, reference.rpartition("#")
    name = name if mark else reference
    paths = [clean_path(space, reference), clean_path(space, name), cited_path(index, view, name)]
    if is_step := part.isascii() and part.isdigit() and len(part) < 17 and bool(mark):
        paths.reverse()
    found = [index.sources.by_id[index.rows["source"][row]] for row in index.catalog.with_claim_id(reference)]
    found += [index.sources.by_path[path] for path in paths if path in index.sources.by_path]
    if not (source := next((source for source in found if view.allows(source.header.labels)), None)):
        return Cited(reference, out_of_view=bool(found))
    if not (is_step and source.episode is not None):
        return Cited(reference, source)
    row, step = index.step(source, int(part)) or (None, None)
    return Cited(f"{source.episode}#{int(part)}", source, step, row)


def references(space: Space, claim: Claim) -> dict[str, tuple[int, int] | None]:
    """All of a claim's evidence: the first few from its line, and the rest from the journal."""
    found: dict[str, tuple[int, int] | None] = dict.fromkeys(claim.src)
    for event in space.store.records.events_of(claim.id):
        for reference, span in event.detail.get("evidence", ()) if event.state == "done" else ():
            found[reference] = (span[0], span[1]) if span else found.get(reference)
    return found
