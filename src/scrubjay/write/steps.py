"""Adds steps to an episode."""

from dataclasses import replace

from scrubjay.domain.episode import Episode, IngestRequest, IngestResponse, episode_path
from scrubjay.domain.errors import Conflict
from scrubjay.domain.view import View
from scrubjay.index.space import Space


def ingest(space: Space, view: View, request: IngestRequest) -> IngestResponse:
    path = episode_path(request.episode)
    with space.lock:
        if episode := space.store.episodes.header(path):
            _check_labels(episode, view, request)
        else:
            labels = view.labels_for_write(request.project, request.sensitivity)
            episode = Episode(request.episode, labels, request.agent, request.channel)
        steps = [
            step for step in request.steps if space.store.standing.step_fate(path, step, episode.labels) != "purged"
        ]
        added, total = space.store.append(replace(episode, name=request.episode), steps)
    space.catch_up(path=path)
    return IngestResponse(
        episode=request.episode,
        path=path,
        added=added,
        duplicates=len(steps) - added,
        purged=len(request.steps) - len(steps),
        steps=total,
    )


def _check_labels(episode: Episode, view: View, request: IngestRequest) -> None:
    """Filing steps under other labels than the ones asked for would show them to the wrong people."""
    labels = episode.labels
    if (
        not view.allows(labels)
        or (request.project == "" and labels.project)
        or (request.project and not labels.project)
        or request.sensitivity not in (None, labels.sensitivity)
    ):
        raise Conflict(
            "episode_labels",
            f"The name {request.episode!r} is taken by an episode of another project or sensitivity. Use another name.",
        )
