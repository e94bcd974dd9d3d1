"""Applies a forget to steps that were said by then and arrive later, such as those of the turn that asked for it."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from scrubjay.domain.moments import seconds
from scrubjay.domain.view import OWNER, Labels, View
from scrubjay.index.space import Space
from scrubjay.recall.statements import statements_of
from scrubjay.store.episodes import dump
from scrubjay.write.sayings import Episode, Sought, is_comparable, reach_of

# The reply that confirms a forget comes within this time.
_REPLY_SECONDS = 600


def cover_late_steps(space: Space, view: View, path: str, labels: Labels, steps: Sequence[Mapping[str, Any]]) -> None:
    """Add tombstones for what these steps say of forgotten claims to the changes that forgot those."""
    store, now = space.store, time.time()
    times = [seconds(step["at"]) - _REPLY_SECONDS if step.get("at") else now - _REPLY_SECONDS for step in steps]
    earliest = min(times, default=now)
    if not (forgets := [forget for forget in store.standing.forgets if forget.at >= earliest]):
        return
    known = store.episodes.outline(path)
    # Each is numbered by its place here.
    lines = [
        dump({**step, "step": place, "recorded": now})
        for place, step in enumerate(steps)
        if step.get("id") not in known.ids and step.get("step") not in known.contents
    ]
    episode, index = Episode(path, b"\n".join([b"", *lines])), space.index
    for forget in forgets if lines else ():
        for row in index.catalog.with_claim_id(forget.claim_id)[:1]:
            header, (stored,) = index.sources.by_id[index.rows["source"][row]].header, index.catalog.stored([row])
            # The forgetter's view is not on record, so only what surely lies within it is covered.
            if forget.actor not in (OWNER.name, view.name) and labels != header.labels:
                continue
            statements = statements_of(stored.text, header.title) if is_comparable(stored.text) else []
            projects = reach_of(store, header.labels)
            sought = [Sought(statement, stored.at or "", projects=projects) for statement in statements]
            digests = [
                digest
                for step, clauses in episode.sayings([one for one in sought if one.reaches(labels)])
                if times[step["step"]] <= forget.at
                for digest in store.standing.clause_digests(path, step, clauses, labels, everywhere=False)
            ]
            if digests:
                store.records.add_tombstones(forget.change_id, digests, path)
                store.standing.reload()
