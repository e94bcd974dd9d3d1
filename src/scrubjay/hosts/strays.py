"""Works out which repository a deleted or renamed folder belonged to. A likeness of names alone settles nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from scrubjay.client.project import git_folder, project_of
from scrubjay.hosts.clues import Origin, is_gone

# Unrelated repositories have these branches too.
_COMMON_BRANCHES = frozenset(["main", "master", "trunk", "dev", "develop", "development", "staging", "production"])
_COMMON_BRANCHES |= {"release", "next", "stable", "test", "fix", "wip", "docs", "gh-pages"}
_MADE_HERE = re.compile(r"(?m)^[0-9a-f]+ ([0-9a-f]{40,64}) [^\t\n]*\tcommit")
_BRANCH = re.compile(r'(?m) refs/(?:heads|remotes/[^/\n]+)/(\S+)$|^\[branch "([^"\n]+)"\]|\tmerge (\S+): ')
_SHORT_HASH = 7


class Stray(NamedTuple):
    folder: str
    # The project that it belongs to if `settled`, or else a guess, or None.
    project: str | None
    settled: bool


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8", errors="replace")
    return ""


class _Repository:
    def __init__(self, git: Path, project: str) -> None:
        self._git, self.project = git, project
        self.checkouts: set[Path] = set()

    @cached_property
    def worktrees(self) -> set[Path]:
        """Git lists a deleted worktree until it is pruned."""
        return {(file.parent / _text(file).strip()).resolve().parent for file in self._git.glob("worktrees/*/gitdir")}

    @cached_property
    def commits(self) -> set[str]:
        """The short hashes of commits that were made in this very clone."""
        logs = [*self._git.glob("logs/HEAD"), *self._git.glob("logs/refs/heads/**/*")]
        return {commit[:_SHORT_HASH] for log in logs for commit in _MADE_HERE.findall(_text(log))}

    @cached_property
    def branches(self) -> set[str]:
        roots = [self._git / "refs/heads", *self._git.glob("refs/remotes/*")]
        loose = {file.relative_to(root).as_posix() for root in roots for file in root.rglob("*") if file.is_file()}
        listed = "\n".join(_text(self._git / name) for name in ("packed-refs", "config", "logs/HEAD"))
        return (loose | {"".join(names) for names in _BRANCH.findall(listed)}) - _COMMON_BRANCHES

    def is_named_in(self, folder: Path) -> bool:
        """Tell whether the folder is where a worktree of this repository would be, by its name."""
        names = {checkout.name for checkout in self.checkouts} | {self.project.rpartition("/")[2]}
        if workspaces := _conductor_folder(folder):
            return workspaces.name in names
        stems = tuple(f"{checkout}{mark}" for checkout in self.checkouts for mark in "-_.")
        return str(folder).startswith(stems)


def _conductor_folder(folder: Path) -> Path | None:
    """Conductor keeps the worktrees of one repository in conductor/workspaces/REPO."""
    return next((parent for parent in folder.parents if parent.parts[-3:-1] == ("conductor", "workspaces")), None)


def _neighbours(folder: Path) -> Iterator[Path]:
    if workspaces := _conductor_folder(folder):
        yield workspaces.parents[1] / "repos" / workspaces.name
    with suppress(OSError, StopIteration):
        yield from list(next(parent for parent in folder.parents if parent.is_dir()).iterdir())


def _repositories(folders: Iterable[Path]) -> list[_Repository]:
    found: dict[Path, _Repository] = {}
    for folder in folders:
        if (git := git_folder(folder)) and (project := project_of(folder)):
            found.setdefault(git, _Repository(git, project)).checkouts.add(folder)
    return list(found.values())


def trace(gone: list[str], origins: list[Origin], projects: set[str]) -> list[Stray]:
    """Return where each gone folder belongs. `projects` are those that memory has."""
    clues: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for origin in origins:
        for kind, found in origin.clues.items():
            clues[origin.project][kind].update(found)
    used = {Path(origin.folder) for origin in origins if origin.folder}
    with suppress(OSError):
        used.add(Path.cwd())
    places = {place for folder in used for place in (folder, *folder.parents)}
    repositories = _repositories(places.union(*(_neighbours(Path(folder)) for folder in gone)))
    known = {name for name in projects if not is_gone(name)} | {repository.project for repository in repositories}
    return [_trace(folder, clues[folder], repositories, known) for folder in gone]


def _trace(name: str, clues: dict[str, set[str]], repositories: list[_Repository], known: set[str]) -> Stray:
    folder, commits = Path(name), {commit[:_SHORT_HASH] for commit in clues["commits"]}
    named = [repository for repository in repositories if repository.is_named_in(folder)]
    evidence = set(clues["origins"])
    evidence |= {each.project for each in repositories if not each.worktrees.isdisjoint((folder, *folder.parents))}
    evidence |= {each.project for each in repositories if commits and commits & each.commits}
    # `api-gateway` beside `api` may be a repository of its own, with a branch for the same ticket.
    if _conductor_folder(folder) or clues["branches"].isdisjoint(("main", "master")):
        alike = {each.project for each in named if clues["branches"] & each.branches}
        evidence |= alike & clues["pushes"] if clues["pushes"] else alike
    if workspaces := _conductor_folder(folder):
        clone = workspaces.parents[1] / "repos" / workspaces.name
        evidence |= {
            each.project for each in repositories for c in each.checkouts if c == clone or c.parent == workspaces
        }
    # One clone may push to several remotes, so a push counts only where all went to one place.
    if not evidence and len(clues["pushes"]) == 1:
        evidence = clues["pushes"] & known
    if len(evidence) == 1:
        return Stray(name, evidence.pop(), settled=True)
    guesses = evidence or clues["pushes"] or {repository.project for repository in named}
    return Stray(name, min(guesses) if len(guesses) == 1 else None, settled=False)
