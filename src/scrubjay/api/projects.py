"""The projects of a space, and the aliases that keep one whole when it moves or gains a remote."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from scrubjay.domain.access import AliasRequest
from scrubjay.domain.errors import Invalid
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.places import ProjectsResponse, ProjectSummary
from scrubjay.domain.project_names import ProjectNames, is_folder_name
from scrubjay.domain.view import Sensitivity, View
from scrubjay.index.rows import CLAIM
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import Wanted, select, visible_sources
from scrubjay.store.ledger import ALIASES

_parse = lru_cache(maxsize=64)(json.loads)


def aliases(space: Space) -> dict[str, str]:
    known: dict[str, str] = _parse(space.store.ledger.settings.get(ALIASES, "{}"))
    return known


def with_aliases(view: View, known: dict[str, str]) -> View:
    """A view of a project sees it under all its names."""
    if view.projects is None or not known:
        return view
    projects = {known.get(project, project) for project in view.projects}
    return replace(view, projects=frozenset(projects | {name for name in known if known[name] in projects}))


def narrowed(view: View, known: dict[str, str], project: str | None, ceiling: Sensitivity | None) -> View:
    """The project may be given by any of its names, and is then seen under all of them."""
    return with_aliases(with_aliases(view, known).narrowed(project, ceiling), known)


def asked_from(view: View) -> str:
    """Return the project of a prompt that names none: the token's only one, or else "" for none."""
    return next(iter(view.projects)) if view.projects and len(view.projects) == 1 else ""


def visible_names(space: Space, view: View) -> dict[str, str]:
    """Return each name and alias that the view may know of, with its project. A token knows those that it was given."""
    known = aliases(space)
    if view.projects is not None:
        names = set(view.projects)
    else:
        with space.lock:
            in_use = space.index.sources.labels_by_project
            names = {name for name, labels in in_use.items() if any(map(view.allows, labels))}
        names.update(known if view.is_owner else ())
    projects = {known.get(name, name) for name in names if not view.excludes(name)}
    return {name: name for name in projects} | {name: known[name] for name in known if known[name] in projects}


def list_projects(space: Space, view: View, caller: View) -> ProjectsResponse:
    """List the projects in `view`, with short names that hold among all that the caller may see."""
    await_index(space)
    members: defaultdict[str | None, list[Source]] = defaultdict(list)
    with space.lock:
        index, listed = space.index, visible_names(space, view)
        names = ProjectNames(visible_names(space, caller))
        for number in np.flatnonzero(visible_sources(index, view)).tolist():
            source = index.sources.by_id[number]
            members[listed.get(source.header.labels.project or "")].append(source)
        holding = select(index, Wanted(view)).allowed & (index.rows["flags"] & CLAIM > 0)
        claims = np.bincount(index.rows["source"][holding], minlength=index.sources.size)
    others: defaultdict[str, list[str]] = defaultdict(list)
    for name, project in sorted(listed.items()):
        others[project] += [name] if name != project else []

    def summary(project: str) -> ProjectSummary:
        sources = members[project]
        episodes = sum(source.episode is not None for source in sources)
        return ProjectSummary(
            name=project,
            short_name=names.short_name(project, others[project]),
            aliases=others[project],
            folders=list(filter(is_folder_name, [project, *others[project]])),
            episodes=episodes,
            pages=len(sources) - episodes,
            claims=sum(int(claims[source.id]) for source in sources),
            last_at=format_moment(parse_moment(max(source.date for source in sources))) if sources else None,
        )

    return ProjectsResponse(projects=sorted(map(summary, others), key=lambda item: item.last_at or "", reverse=True))


def change_alias(space: Space, request: AliasRequest) -> dict[str, str]:
    with space.writing():
        known = dict(aliases(space))
        project = known.get(request.project, request.project)
        if request.remove:
            known.pop(request.alias, None)
        elif project == request.alias:
            raise Invalid("invalid_alias", "These two are already one project.")
        else:
            known = {name: project if old == request.alias else old for name, old in known.items()}
            known[request.alias] = project
        space.store.ledger.set(ALIASES, json.dumps(known))
    return known
