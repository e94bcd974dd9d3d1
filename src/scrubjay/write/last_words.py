"""The pages on which a bootstrap keeps how conversations ended: their lines, and how those are taken out again."""

from collections.abc import Collection, Mapping
from typing import Any

from scrubjay.domain.claim import escape
from scrubjay.write.plan import Plan

RECENT_PAGE = "working/recent-"
_STEP_CHARS = 400


def heading_line(episode: str) -> str:
    return _line(f"The end of {episode}:")


def step_line(step: Mapping[str, Any]) -> str:
    return _line(f"{step.get('role', 'user')}: {step['text'][:_STEP_CHARS]}")


def _line(text: str) -> str:
    return escape(" ".join(text.split()))


def drop_last_words(plan: Plan, going: Mapping[str, Collection[str] | None], but_for: Collection[str]) -> list[str]:
    """Take out these lines under these headings, or with None all of them. Returns the pages that had any."""
    changed = []
    for source in plan.space.index.sources if going else ():
        if (
            not source.path.startswith(RECENT_PAGE)
            or source.path in but_for
            or not plan.view.allows(source.header.labels)
        ):
            continue
        places, heading = [], ""
        for place, raw in enumerate((plan.space.store.read(source.path) or b"").splitlines()):
            line = raw.decode(errors="replace").strip()
            heading = line if line in going or not line else heading
            if heading and ((lines := going[heading]) is None or line in lines):
                places.append(place)
        for place in reversed(places):
            plan.edit(source.path, source.header.labels).splice(place, place + 1, [])
        changed += [source.path] * bool(places)
    return changed
