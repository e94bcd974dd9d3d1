"""Puts a request in its project: resolves the names in it, and narrows the caller's view to them."""

from dataclasses import replace
from typing import Any

from scrubjay.api.projects import asked_from, narrowed, with_aliases
from scrubjay.api.registry import Operation
from scrubjay.api.resolver import Resolver
from scrubjay.client.project import ALL_PROJECTS, INJECTING, folder_fields
from scrubjay.domain.access import AliasRequest, NewTokenRequest
from scrubjay.domain.blocks import GraphRequest, ResearchRequest
from scrubjay.domain.errors import Invalid, Malformed
from scrubjay.domain.injections import InjectRequest
from scrubjay.domain.messages import ProjectRequest, ReadRequest, Request
from scrubjay.domain.project_names import ProjectNames
from scrubjay.domain.view import View, project_excluded
from scrubjay.domain.writes import MemoryWriteRequest
from scrubjay.index.space import Space
from scrubjay.write.targets import PROJECT

# A host calls these by itself, so for an excluded project they store nothing and do not fail.
_CAPTURING = ("turn_end", "capture", "session_end")


def scope(space: Space, view: View, operation: Operation, request: Request) -> tuple[View, dict[str, Any], Resolver]:
    """Return the view for the handler, the fields to change in the request, and the resolver, which has warnings."""
    writes = operation.permission != "read" and operation.name != "export"
    fields = {name: getattr(request, name, None) for name in ("project", "new_project")}
    if isinstance(request, MemoryWriteRequest) and request.everywhere:
        if request.project:
            raise Malformed("invalid_request", "Give either everywhere or a project.")
        fields["project"] = ""
    elif isinstance(request, ProjectRequest) and request.project is None and request.cwd:
        fields |= folder_fields(request.cwd)
    resolver = Resolver(space, view, fields["new_project"], writes)
    changes: dict[str, Any] = {}
    if isinstance(request, GraphRequest | NewTokenRequest) and request.projects:
        changes["projects"] = list(dict.fromkeys(map(resolver.resolve, request.projects)))
        if not all(changes["projects"]):
            raise Invalid("no_project", "projects: the home folder is no project.")
    if isinstance(request, InjectRequest) and request.project:
        changes["project"] = resolver.aliases.get(name := resolver.resolve(request.project), name)
        if not name:
            raise Invalid("no_project", "The home folder is no project.")
    if isinstance(request, AliasRequest):
        changes |= _alias_names(resolver, request)
    if isinstance(request, ProjectRequest):
        may_span = not writes and operation.name not in INJECTING
        project = _project(resolver, fields["project"], request, may_span)
        # `inspect` takes the default of the token that it looks as.
        names_none = not (getattr(request, "projects", None) or getattr(request, "as_token", None))
        if project is None and names_none and operation.name in INJECTING:
            project = asked_from(view)
        view, project = _narrow(view, request, project, resolver)
        if writes and project and view.excludes(project) and operation.name not in _CAPTURING:
            raise project_excluded(project)
        # A proposal keeps its request, so nothing is left in it that would be resolved again.
        changes |= {"project": project, "cwd": None, "new_project": None, "fallback_project": None}
    return view, changes, resolver


def view_of_target(space: Space, view: View, target: str) -> View:
    """Return the view in which to look for what is to be forgotten or purged. A project's is narrowed to it."""
    if not target.startswith(PROJECT):
        return view
    whole = view.narrowed_from or view
    resolver = Resolver(space, whole, new_project=False, writes=True)
    if not (project := target.removeprefix(PROJECT) and resolver.resolve(target.removeprefix(PROJECT))):
        raise Invalid("no_project", "Name a project, as in project:api. The home folder is none.")
    return replace(narrowed(view, resolver.aliases, project, None), narrowed_from=whole)


def _alias_names(resolver: Resolver, request: AliasRequest) -> dict[str, str]:
    if request.remove:
        found = ProjectNames({name: name for name in resolver.aliases}).ending_in(request.alias)
        is_short = request.new_project is False and request.alias not in resolver.aliases and len(found) == 1
        return {"alias": found[0]} if is_short else {}
    project, alias = resolver.resolve_pair(request.project, request.alias)
    if not (project and alias):
        raise Invalid("no_project", "The home folder is no project.")
    return {"project": project, "alias": alias}


def _project(resolver: Resolver, name: str | None, request: ProjectRequest, may_span: bool) -> str | None:
    """Return the project, "" for none, or None for all that the view has."""
    if name and name != ALL_PROJECTS:
        name = resolver.resolve(name, request.fallback_project)
    if name == ALL_PROJECTS:
        return None if may_span else resolver.resolve(name)
    return name


def _narrow(view: View, request: ProjectRequest, project: str | None, resolver: Resolver) -> tuple[View, str | None]:
    """A request narrows its view, and never widens it."""
    reads = isinstance(request, ReadRequest)
    if project is None and not reads and view.projects and len(view.projects) == 1:
        (project,) = view.projects
    ceiling = request.max_sensitivity if isinstance(request, ReadRequest) else None
    within = project if reads or isinstance(request, ResearchRequest) else project or None
    scoped = narrowed(view, resolver.aliases, within, ceiling)
    if within and not reads:
        scoped = replace(scoped, narrowed_from=with_aliases(view, resolver.aliases))
    return scoped, project and resolver.aliases.get(project, project)
