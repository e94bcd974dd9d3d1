"""Names the project of a folder by reading .git, without running git."""

import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

_SECTION = re.compile(r'^\s*\[\s*remote\s+"([^"]*)"\s*\]([^\[]*)', re.MULTILINE | re.IGNORECASE)
_URL = re.compile(r'^\s*url\s*=\s*"?([^"\r\n]*?)"?\s*$', re.MULTILINE | re.IGNORECASE)
_REMOTE = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/]*@)?([^/:]{2,}):(?!//))/*(.+)", re.IGNORECASE)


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


def _repository(folder: Path) -> str | None:
    # A repository of dotfiles in the home folder does not make all its folders one project.
    for place in takewhile(Path.home().resolve().__ne__, (folder, *folder.parents)):
        if (place / ".git").exists():
            git = _common_folder(place / ".git")
            return _remote(git) or (git.parent if git.name == ".git" else git).as_posix()
    return None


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


def git_folder(folder: Path) -> Path | None:
    """Return the git folder that a checkout shares with its worktrees, if this is the top of one."""
    with suppress(OSError, ValueError, RuntimeError):
        return _common_folder(folder / ".git") if (folder / ".git").exists() else None
    return None
