"""Finds the project that a caller means by a name, among those that the caller's view may see.

`new_project` says how far a name is trusted. With True, as from a hook, it is the project's own. With False, as from a
person or an agent, it must lead to a known project. With None, as from a program, an unknown name starts a project,
and only the names of folders and remotes have short forms, so that two tenants are never taken for one.
"""

import os
from pathlib import Path, PurePosixPath

from scrubjay.api.projects import aliases, visible_names, with_aliases
from scrubjay.client.project import ALL_PROJECTS, git_folder, is_relative, project_of, remote_name
from scrubjay.domain.errors import Forbidden, Invalid, NotFound, ScrubjayError
from scrubjay.domain.project_names import ProjectNames, is_folder_name, is_full_name
from scrubjay.domain.view import View, project_excluded
from scrubjay.index.space import Space
from scrubjay.recall.readiness import await_index

_CANDIDATES_SHOWN = 5
# A read that needs no certainty waits no longer for the index, as a prompt may be waiting for it.
_INDEX_SECONDS = 0.2
_HOW_TO_START = "To start a new project of this name, give --new-project (new_project: true)."


class Resolver:
    """Resolves the names in one request, and collects what its response should say about them."""

    def __init__(self, space: Space, view: View, new_project: bool | None, writes: bool) -> None:
        self._space, self._new_project, self._writes = space, new_project, writes
        self.aliases = aliases(space)
        self._view = with_aliases(view, self.aliases)
        self._notes: list[str] = []
        # The names that were accepted though they have no memory, each with the projects that it is near.
        self._unknown: dict[str, list[str]] = {}

    def resolve(self, name: str, fallback: str | None = None) -> str:
        """Return the name or an alias of the project that is meant."""
        if name == ALL_PROJECTS:
            raise Invalid("one_project_needed", '"*" is for searching and reading. Name one project here.')
        if self._is_known(name) or self._view.excludes(name):
            return name
        if self._new_project is not True and (remote := remote_name(name)) and self._is_known(remote):
            return remote
        if fallback is not None:
            self._space.catch_up(_INDEX_SECONDS)
            if self._is_known(name):
                return name
            return fallback if fallback in ("", ALL_PROJECTS) else self._accept(fallback)
        if self._new_project and not is_relative(name):
            return self._accept(name)
        if is_relative(name):
            raise Invalid("relative_project", f"The daemon cannot tell where {name!r} is. Give the whole path.")
        if self._new_project is False or (self._writes and not is_full_name(name)):
            await_index(self._space)
        elif not self._space.catch_up(_INDEX_SECONDS):
            return name
        return name if self._is_known(name) else self._guess(name)

    def resolve_pair(self, project: str, alias: str) -> tuple[str, str]:
        """Resolve the two names of `alias`. Either may be a new name for the other, so one need not be known."""
        await_index(self._space)
        project = self._beside(project, alias)
        # From a program, the alias is the new name, and to guess at it could join two projects.
        if self._new_project is False or alias == ALL_PROJECTS or is_relative(alias) or is_folder_name(alias):
            alias = self._beside(alias, project)
        if self._new_project is False and not (self._is_known(project) or self._is_known(alias)):
            names = self._names()
            raise self._refusal(alias, names.nearest(alias) or names.nearest(project), names)
        return project, alias

    def _beside(self, name: str, other: str) -> str:
        if name == ALL_PROJECTS or is_relative(name):
            return self.resolve(name)
        if self._is_known(name) or self._new_project:
            return name
        if is_folder_name(name):
            # Only a checkout itself is sure enough to join its whole project to another.
            return (project_of(Path(name)) or "") if git_folder(Path(name)) else Path(name).as_posix()
        names = self._names()
        own = [self.aliases.get(other, other)] if self._is_known(other) else names.ending_in(other)[:1]
        matches = names.ending_in(name)
        is_like_another = self._new_project is False and set(names.nearest(name)) - set(own)
        if is_full_name(name) or set(own) & set(matches) or not (matches or is_like_another):
            return name
        return self._guess(name)

    def warnings(self) -> list[str]:
        """Call this after the operation, which may have started a project."""
        said = list(self._notes)
        for name, near in self._unknown.items():
            if self._is_known(name):
                said += [f"This started the project {name!r}.{_did_you_mean(near)}"] if self._writes else []
            elif not self._space.index.lags:
                said.append(f"The project {name!r} has no memory yet.{_did_you_mean(near)}")
        return said

    def _is_known(self, name: str) -> bool:
        """Every hook's call asks this, so it looks at the labels of this one project only."""
        view, project = self._view, self.aliases.get(name, name)
        if view.projects is not None:
            return name in view.projects
        names = [project, *(alias for alias, target in self.aliases.items() if target == project)]
        if view.is_owner and len(names) > 1:
            return True
        with self._space.lock:
            in_use = self._space.index.sources.labels_by_project
            return any(view.allows(labels) for name in names for labels in in_use.get(name, ()))

    def _is_taken(self, name: str) -> bool:
        """Return whether any project has this name, in view or not."""
        with self._space.lock:
            return name in self.aliases or name in self._space.index.sources.labels_by_project

    def _names(self) -> ProjectNames:
        names = visible_names(self._space, self._view)
        if self._new_project is None:
            names = {name: project for name, project in names.items() if is_full_name(name)}
        return ProjectNames(names)

    def _accept(self, name: str, near: list[str] | None = None) -> str:
        if not self._is_known(name):
            self._unknown[name] = near or []
        return name

    def _guess(self, name: str) -> str:
        is_program, names = self._new_project is None, self._names()
        # The exact name of something that is out of view must not be taken for another project.
        is_free = not self._is_taken(name)
        if is_free and is_folder_name(name) and (project := self._of_folder(name)) is not None:
            return project and self._accept(project)
        may_be_short = is_free and not (is_full_name(name) if is_program else is_folder_name(name))
        matches = names.ending_in(name) if may_be_short else []
        if len(matches) > 1:
            message = f"{name!r} fits several projects: {_listed(matches)}. Give more of its name."
            raise Invalid("project_ambiguous", message)
        if matches:
            self._notes += [f"{name!r} was taken for the project {matches[0]!r}."] if is_program else []
            return matches[0]
        excluded = ProjectNames({each: each for each in self._view.excluded if is_full_name(each) or not is_program})
        # Otherwise its short name would start a project of its own.
        if self._writes and may_be_short and excluded.ending_in(name):
            raise project_excluded(name)
        near = names.nearest(name)
        if is_program:
            may_start = not (self._writes and may_be_short and names.has_typo(name))
        else:
            # A remote's whole name that is like no other is no typo, and a repository has it before it has memory.
            may_start = self._writes and is_full_name(name) and not is_folder_name(name) and not near
        if not may_start or self._view.projects is not None:
            raise self._refusal(name, near, names)
        return self._accept(name, near)

    def _of_folder(self, name: str) -> str | None:
        """Return the project of a folder on the daemon's machine, "" if it is in none, or None if that is not known."""
        folder = Path(name)
        if self._new_project is None:
            # A program may name its tenants by folders, and those may all be inside one repository.
            return project_of(folder) if git_folder(folder) else None
        project = project_of(folder) or ""
        if os.path.isdir(folder) or self._is_known(project):
            return project
        above = (parent.as_posix() for parent in PurePosixPath(project).parents)
        return next((gone for gone in above if self._is_known(gone) and not os.path.exists(gone)), None)

    def _refusal(self, name: str, near: list[str], names: ProjectNames) -> ScrubjayError:
        if self._view.projects is not None:
            allowed = f" It has: {_listed(near or sorted(self._view.projects))}." if self._view.projects else ""
            return Forbidden("project_not_allowed", f"This token has no access to the project {name!r}.{allowed}")
        others = sorted(set(names.projects.values()))
        hint = _did_you_mean(near) or (f" There are: {_listed(others)}." if others else "")
        advice = _HOW_TO_START if self._writes else "`scrubjay projects` lists them, and a first write starts one."
        return NotFound("project_not_found", f"There is no project {name!r}.{hint} {advice}")


def _listed(projects: list[str]) -> str:
    more = len(projects) - _CANDIDATES_SHOWN
    return ", ".join(projects[:_CANDIDATES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _did_you_mean(near: list[str]) -> str:
    return f" Did you mean {' or '.join(near[:_CANDIDATES_SHOWN])}?" if near else ""
