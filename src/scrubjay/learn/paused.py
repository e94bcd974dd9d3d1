"""Holds pauses in a space's ledger, and takes what was said in them out of a turn, whoever sends it."""

import json
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from scrubjay.domain.episode import plain_role
from scrubjay.domain.moments import parse_moment
from scrubjay.domain.text import content_hash
from scrubjay.hosts.pauses import EVERYWHERE, Pauses, admits
from scrubjay.index.space import Space
from scrubjay.store.ledger import PAUSES
from scrubjay.write.captured import is_rewind

# The values of a conversation's counter: it has a gap, or its latest turn even began in a pause.
_HAS_GAPS, _PAUSED = 1, 2


def held_pauses(space: Space, home: Path) -> Pauses:
    """Return the ledger's pauses, with those that the home has noted while no daemon could be told."""
    return Pauses([*json.loads(space.store.ledger.settings.get(PAUSES, "[]")), *Pauses.of_home(home).records])


def hold_pauses(space: Space, pauses: Pauses) -> None:
    if (spelt := json.dumps(pauses.records)) != space.store.ledger.settings.get(PAUSES, "[]"):
        space.store.ledger.set(PAUSES, spelt)


def _counter(*names: object) -> str:
    return f"gap {content_hash(repr(names).encode(errors='replace'))}"


def outside_pauses(space: Space, home: Path, episode: str, places: Collection[str], steps: Sequence[Any]) -> list[Any]:
    """Return the steps that are to be kept. The caller holds the space for writing."""
    hold_pauses(space, pauses := held_pauses(space, home))
    if not pauses.records:
        return list(steps)
    pauses, jobs, kept = pauses.within([EVERYWHERE, *places]), space.store.jobs, []
    before = jobs.counter(_counter(episode)) or 0
    conversation = {"has_gaps": before >= _HAS_GAPS, "paused": before == _PAUSED}
    with space.store.ledger.transaction():
        for step in steps:
            in_pause = pauses.covers(parse_moment(step["at"]).timestamp() if "at" in step else time.time())
            # A step with no time is judged by its arrival, so its name must tell it if it is sent again.
            if "at" not in step and (name := step.get("id", step.get("step"))) is not None:
                if in_pause:
                    jobs.set_counter(_counter(episode, name), 1)
                in_pause = in_pause or bool(before and jobs.counter(_counter(episode, name)))
            is_users = plain_role(step.get("role")) == "user"
            if is_rewind(step) or admits(conversation, step, is_users=is_users, in_pause=in_pause):
                kept.append(step)
        if (after := _PAUSED if conversation["paused"] else _HAS_GAPS * conversation["has_gaps"]) != before:
            jobs.set_counter(_counter(episode), after)
    return kept
