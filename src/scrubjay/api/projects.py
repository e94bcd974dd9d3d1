"""Aliases keep a project whole when it moves or gains a remote."""

import json
from dataclasses import replace
from functools import lru_cache

from scrubjay.domain.access import AliasRequest
from scrubjay.domain.errors import Invalid
from scrubjay.domain.view import Sensitivity, View
from scrubjay.index.space import Space
from scrubjay.store.ledger import ALIASES

_parse = lru_cache(maxsize=64)(json.loads)


def aliases(space: Space) -> dict[str, str]:
    known: dict[str, str] = _parse(space.store.ledger.settings.get(ALIASES, "{}"))
    return known


def _with_aliases(view: View, known: dict[str, str]) -> View:
    """A view of a project sees it under all its names."""
    if view.projects is None or not known:
        return view
    projects = {known.get(project, project) for project in view.projects}
    return replace(view, projects=frozenset(projects | {name for name in known if known[name] in projects}))


def narrowed(view: View, known: dict[str, str], project: str | None, ceiling: Sensitivity | None) -> View:
    """The project may be given by any of its names, and is then seen under all of them."""
    return _with_aliases(_with_aliases(view, known).narrowed(project, ceiling), known)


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
