"""An episode's steps, each with the changes that it caused."""

from collections import defaultdict
from collections.abc import Iterable

from scrubjay.domain.review import JournalEntry
from scrubjay.domain.transfer import ReplayedStep, ReplayRequest, ReplayResponse
from scrubjay.domain.view import View
from scrubjay.index.space import Space
from scrubjay.recall.episodes import read_steps
from scrubjay.recall.history import journal_entry, may_see_change
from scrubjay.recall.readiness import await_index


def replay(space: Space, view: View, request: ReplayRequest) -> ReplayResponse:
    await_index(space)
    with space.lock:
        read, records = read_steps(space, view, request), space.store.records
        citing: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for event in records.citing(request.episode):
            for reference, _ in event.detail.get("evidence", ()):
                citing[reference][event.change_id] = None
        cited = {name for names in citing.values() for name in names}
        others = [change.id for change in records.changes_in(request.episode)[::-1] if change.id not in cited]

        def entries(names: Iterable[str]) -> list[JournalEntry]:
            return [
                journal_entry(space, view, records.change(name)) for name in names if may_see_change(space, view, name)
            ]

        steps = [
            ReplayedStep(step=step, changes=entries(citing[f"{request.episode}#{step['step']}"])) for step in read.steps
        ]
        return ReplayResponse(
            episode=read.episode, steps=steps, total_count=read.total_count, other_changes=entries(others)
        )
