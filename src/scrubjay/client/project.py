"""Names the project of a folder by reading .git, without running git."""

import re
from pathlib import Path

_SECTION = re.compile(r'^\s*\[\s*remote\s+"([^"]*)"\s*\]([^\[]*)', re.MULTILINE | re.IGNORECASE)
_URL = re.compile(r'^\s*url\s*=\s*"?([^"\r\n]*?)"?\s*$', re.MULTILINE | re.IGNORECASE)
_REMOTE = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/]*@)?([^/:]{2,}):(?!//))/*(.+)", re.IGNORECASE)


def project_of(folder: Path) -> str | None:
    """The repository's remote, else its main folder, else this folder. The user's home folder is no project."""
    try:
        folder, user_home = folder.expanduser().resolve(), Path.home().resolve()
        if folder == user_home or folder == folder.parent:
            return None
        for place in (folder, *folder.parents):
            # A repository of dotfiles in the home folder does not make all its folders one project.
            if place == user_home:
                break
            if (place / ".git").exists():
                git = _common_folder(place / ".git")
                return _remote(git) or (git.parent if git.name == ".git" else git).as_posix()
    except (OSError, ValueError, RuntimeError):
        pass
    return folder.as_posix()


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace").strip() if file.is_file() else ""


def _common_folder(git: Path) -> Path:
    """Worktrees and submodules point to their real git folder."""
    if git.is_file():
        git = git.parent / _read(git).removeprefix("gitdir:").strip()
    return (git / _read(git / "commondir")).resolve()


def _remote(git: Path) -> str | None:
    urls = {name: line[1] for name, body in _SECTION.findall(_read(git / "config")) if (line := _URL.search(body))}
    if not urls:
        return None
    url = urls.get("origin") or next(iter(urls.values()))
    if remote := _REMOTE.fullmatch(url):
        return f"{remote[1] or remote[2]}/{remote[3]}".lower().rstrip("/").removesuffix(".git")
    return (git.parent / url.removeprefix("file://")).resolve().as_posix()
