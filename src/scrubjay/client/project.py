"""Names the project of a folder by reading .git, without running git, and says which project a call is about."""

import os
import re
from collections.abc import Container, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from scrubjay.client.catalogue import catalogue
from scrubjay.domain.errors import Invalid

ALL_PROJECTS = "*"
# What these return goes into a prompt, so it comes from one project.
INJECTING = frozenset(["wake", "active_memory", "known_fix", "prompt_build", "cues", "graph", "project", "inspect"])
_SEARCHING = frozenset(["search", "evidence", "episodes", "pages"])
# These open what a search has cited, which may be in any project.
_OPENING = frozenset(["get", "steps", "replay", "why", "history", "link"])
_RELATIVE = re.compile(r"(\.\.?|~)([/\\]|$)")
_SECTION = re.compile(r'^\s*\[\s*remote\s+"([^"]*)"\s*\]([^\[]*)', re.MULTILINE | re.IGNORECASE)
_URL = re.compile(r'^\s*url\s*=\s*"?([^"\r\n]*?)"?\s*$', re.MULTILINE | re.IGNORECASE)
_REMOTE = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/]*@)?([^/:]{2,}):(?!//))/*(.+)", re.IGNORECASE)


def project_fields(operation: str, given: dict[str, Any], here: str | None, *, person: bool = False) -> dict[str, Any]:
    """Return the fields to lay over those that an agent or a person gave. `here` is the project that they are in.

    A name that they typed must be known, unless they say that it is new. With no name, searches and injection are
    about `here`, and searches from outside any project are about all. An agent's other calls are about `here` too,
    while a person's name no project, but for the claims that they make.
    """
    fields = catalogue()[operation]["schema"]["properties"]
    if "new_project" not in fields:
        return {}
    if given.get("project") or given.get("projects") or given.get("cwd"):
        return {"new_project": given.get("new_project") or False} | _typed_folder(fields, given.get("project"))
    is_a_claim = operation == "memory_write" and not given.get("claim_id")
    if is_a_claim and here and given.get("project") == "" and not person:
        # An agent's tools say that this is for what holds everywhere.
        return {"everywhere": True}
    if "project" not in fields or given.get("project") == "" or given.get("everywhere"):
        return {}
    if operation in _OPENING or (operation == "evidence" and given.get("episode")):
        return {"project": ALL_PROJECTS}
    if operation in _SEARCHING:
        # A folder is a project once it has memory. An agent in a repository stays within it from the start.
        is_loose = here and (person or _is_loose(here))
        return {"project": here or ALL_PROJECTS} | ({"fallback_project": ALL_PROJECTS} if is_loose else {})
    if person and is_a_claim and here:
        return {"project": here} | ({"fallback_project": ""} if _is_loose(here) else {"new_project": True})
    if person and operation not in INJECTING:
        return {}
    return {"project": here if here and here != ALL_PROJECTS else ""}


def _typed_folder(fields: Container[str], name: object) -> dict[str, Any]:
    """Name the project of a folder here, for the case that no project has the folder's path as its name."""
    if "fallback_project" not in fields or not isinstance(name, str) or is_relative(name) or not os.path.isdir(name):
        return {}
    # One word is more likely a short name than some folder that happens to be here.
    if os.path.dirname(name.rstrip("/")) or git_folder(Path(name)):
        return {"fallback_project": project_of(Path(name)) or ""}
    return {}


def with_project(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A folder means something only on the client's machine, so its project is named here."""
    fields = dict(fields)
    if isinstance(cwd := fields.get("cwd"), str | os.PathLike) and cwd:
        del fields["cwd"]
        if fields.get("project") is None:
            return fields | folder_fields(os.fspath(cwd)) | _relative_projects(fields.get("projects"))
    kind, _, name = str(fields.get("target")).partition(":")
    if kind == "project" and is_relative(name):
        fields["target"] = f"project:{folder_fields(name)['project']}"
    if is_relative(fields.get("alias")):
        fields["alias"] = folder_fields(fields["alias"])["project"]
    if is_relative(fields.get("project")):
        fields |= folder_fields(fields["project"])
    return fields | _relative_projects(fields.get("projects"))


def _relative_projects(names: object) -> dict[str, Any]:
    if not isinstance(names, list) or not any(map(is_relative, names)):
        return {}
    named = [folder_fields(name) if is_relative(name) else {"project": name} for name in names]
    all_exist = all("new_project" in fields for fields in named)
    return {"projects": [fields["project"] for fields in named]} | ({"new_project": True} if all_exist else {})


def folder_fields(folder: str) -> dict[str, Any]:
    """Return the fields that name a folder's project. One that exists names it truly, whether it has memory or not."""
    exists = os.path.isdir(os.path.expanduser(folder))
    return {"project": project_of(Path(folder)) or ""} | ({"new_project": True} if exists else {})


def kept_out_fields(name: str) -> dict[str, Any]:
    """Return the fields that name a project to exclude or pause by its folder here, if `name` is such a folder."""
    if not os.path.isdir(os.path.expanduser(name)):
        return {}
    if not (project := project_of(Path(name))):
        raise Invalid("no_project", f"{Path(name).expanduser().resolve()} is no project's folder.")
    return {"project": project, "folder": main_folder(Path(name)).as_posix(), "new_project": True}


def is_relative(name: object) -> bool:
    """Return whether a name is a path that only the client can follow, such as `.` or `~/api`."""
    return isinstance(name, str) and bool(_RELATIVE.match(name))


def _is_loose(project: str) -> bool:
    """Return whether a project is named by a folder that is no repository."""
    return os.path.isabs(project) and not _is_repository(Path(project))


def _is_repository(folder: Path) -> bool:
    """Return whether this is the top of a checkout, or a bare repository."""
    return os.path.exists(folder / ".git") or os.path.exists(folder / "HEAD")


def project_of(folder: Path) -> str | None:
    """The repository's remote, else its main folder, else this folder. The user's home folder is no project."""
    with suppress(OSError, ValueError, RuntimeError):
        folder = folder.expanduser().resolve()
        return None if folder in (Path.home().resolve(), folder.parent) else _repository(folder) or folder.as_posix()
    return folder.as_posix()


def moved_to(start: Path, now: Path) -> str | None:
    """The other repository that a conversation has gone to. One inside its own, or /tmp, is still its own work."""
    with suppress(OSError, ValueError, RuntimeError):
        if now != start and not ((own := project_of(start)) and now.is_relative_to(start)):
            return there if (there := _repository(now.resolve())) != own else None
    return None


def _git_above(folder: Path) -> Path | None:
    # A repository of dotfiles in the home folder does not make all its folders one project.
    for place in takewhile(Path.home().resolve().__ne__, (folder, *folder.parents)):
        if (place / ".git").exists():
            return _common_folder(place / ".git")
    return None


def _repository(folder: Path) -> str | None:
    return (_remote(git) or main_folder(folder).as_posix()) if (git := _git_above(folder)) else None


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace").strip() if file.is_file() else ""


def head_folder(git: Path) -> Path:
    """Return the folder with a checkout's HEAD. In a worktree or a submodule, `.git` is a file that points to it."""
    return git.parent / _read(git).removeprefix("gitdir:").strip() if git.is_file() else git


def _common_folder(git: Path) -> Path:
    git = head_folder(git)
    return (git / _read(git / "commondir")).resolve()


def _remote(git: Path) -> str | None:
    urls = {name: line[1] for name, body in _SECTION.findall(_read(git / "config")) if (line := _URL.search(body))}
    if not urls:
        return None
    url = urls.get("origin") or next(iter(urls.values()))
    return remote_name(url) or (git.parent / url.removeprefix("file://")).resolve().as_posix()


def remote_name(url: str) -> str | None:
    """Return the project that a remote's URL names, such as github.com/a/api."""
    remote = _REMOTE.fullmatch(url)
    return remote and f"{remote[1] or remote[2]}/{remote[3]}".lower().rstrip("/").removesuffix(".git")


def main_folder(folder: Path) -> Path:
    """Return the main checkout of the repository that a folder or a worktree is in, or else the folder itself."""
    with suppress(OSError, ValueError, RuntimeError):
        folder = folder.expanduser().resolve()
        if git := _git_above(folder):
            return git.parent if git.name == ".git" else git
    return folder


def git_folder(folder: Path) -> Path | None:
    """Return the git folder that a checkout shares with its worktrees, if this is the top of one."""
    with suppress(OSError, ValueError, RuntimeError):
        return _common_folder(folder / ".git") if (folder / ".git").exists() else None
    return None
