"""Adds steps to an episode."""

from dataclasses import replace

from scrubjay.domain.episode import Episode, IngestRequest, IngestResponse, episode_path
from scrubjay.domain.errors import Conflict
from scrubjay.domain.view import View
from scrubjay.index.space import Space
from scrubjay.store.episodes import BeforeAppend
from scrubjay.write.late_steps import cover_late_steps
from scrubjay.write.purged_steps import without_purged


def ingest(space: Space, view: View, request: IngestRequest, before: BeforeAppend | None = None) -> IngestResponse:
    path = episode_path(request.episode)
    with space.writing():
        episode = episode_for(space, view, request)
        steps = without_purged(space.store, path, episode.labels, request.steps)
        cover_late_steps(space, view, path, episode.labels, steps)
        added, total = space.store.append(replace(episode, name=request.episode), steps, before)
    space.catch_up(path=path)
    return IngestResponse(
        episode=request.episode,
        path=path,
        added=added,
        duplicates=len(steps) - added,
        purged=len(request.steps) - len(steps),
        steps=total,
    )


def episode_for(space: Space, view: View, request: IngestRequest) -> Episode:
    """The episode as it is, or as this request would begin it."""
    if episode := space.store.episodes.header(episode_path(request.episode)):
        _check_labels(episode, view, request)
        return episode
    return Episode(
        request.episode, view.labels_for_write(request.project, request.sensitivity), request.agent, request.channel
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
