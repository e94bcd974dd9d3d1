"""Keeps purged steps and sentences from being stored again.

A tombstone settles most cases. One that knows a step only by its content misses it once the redaction rules have
changed. Such a step is known by its place: where the episode has a blank, or among others that were purged with it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from scrubjay.domain.episode import is_hosts_note, step_text
from scrubjay.domain.moments import seconds
from scrubjay.domain.redaction import REDACTED
from scrubjay.domain.view import Labels
from scrubjay.store.episodes import Outline
from scrubjay.store.store import Store

Steps = Sequence[Mapping[str, Any]]


def without_purged(store: Store, path: str, labels: Labels, steps: Steps) -> list[Mapping[str, Any]]:
    standing = store.standing
    if not standing.last_purge:
        return list(steps)
    store.refresh([path])
    outline = store.episodes.outline(path)
    purged = {place for place, step in enumerate(steps) if standing.step_fate(path, step, labels) == "purged"}
    sent, steps = steps, [standing.masked(path, step, labels, only_purged=True) for step in steps]
    # A step may have lost a sentence before it went as a whole.
    cut = (place for place, step in enumerate(steps) if step != sent[place])
    purged.update(place for place in cut if standing.step_fate(path, steps[place], labels) == "purged")
    purged |= {place for place, step in enumerate(steps) if step.get("step") in outline.blanks}
    for run, after, before in _new_runs(outline, steps):
        if blanks := sum(after < number < before for number in outline.blanks):
            # Only a step's id shows that it is being sent again, and only a neighbour's shows where it belongs.
            is_placed = after >= 0 or before < outline.next_number or not outline.ids
            named = [p for p in run if is_placed and steps[p].get("id") and _was_said(steps[p], standing.last_purge)]
            if len(purged.intersection(run)) < blanks:
                purged.update(named if before < outline.next_number else named[:blanks])
        else:
            purged.update(_of_a_purged_episode(store, path, steps, run))
    if purged or outline.blanks:
        # The host's title or summary may repeat what was purged, and not every purge left a tombstone for those.
        purged.update(place for place, step in enumerate(steps) if is_hosts_note(step))
    return [step for place, step in enumerate(steps) if place not in purged]


def _was_said(step: Mapping[str, Any], by: float) -> bool:
    return bool(step.get("at")) and seconds(step["at"]) <= by


def _new_runs(outline: Outline, steps: Steps) -> Iterator[tuple[list[int], int, int]]:
    """Yield the places of each run of steps that the episode lacks, and the numbers that it lies between."""
    numbers = [outline.ids.get(step.get("id") or "") for step in steps]
    for is_new, places in groupby(range(len(steps)), lambda place: numbers[place] is None):
        if is_new:
            run = list(places)
            after = numbers[run[0] - 1] if run[0] else None
            before = numbers[run[-1] + 1] if run[-1] + 1 < len(steps) else None
            yield run, -1 if after is None else after, outline.next_number if before is None else before


def _of_a_purged_episode(store: Store, path: str, steps: Steps, run: list[int]) -> list[int]:
    """If half of what was said before a purge went with it, the whole episode did. Return the places of all that."""
    times = [at for place in run if (at := store.standing.purged_at(path, steps[place]))]
    if not times:
        return []
    latest = max(times)
    earlier = [
        place
        for place in run
        if _was_said(steps[place], latest) or (not steps[place].get("at") and REDACTED in step_text(steps[place]))
    ]
    return earlier if 2 * len(times) >= len(earlier) else []
