"""Compares the names of projects: short names, and names that are nearly the same."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

_FOLDER = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_REMOTE = re.compile(r"[\w-]+(\.[\w-]+)+/[^/]+/.")
_DIGITS = re.compile(r"\d+")
# By difflib's ratio: alike enough to suggest, and to take for a typo, which is one wrong letter in seven.
_NEAR, _TYPO = 0.6, 0.85
_SHORTEST_PART = 3


def is_folder_name(name: str) -> bool:
    return bool(_FOLDER.match(name))


def is_full_name(name: str) -> bool:
    """Return whether this is how a folder or a remote names its project, and so no name that somebody made up."""
    return is_folder_name(name) or bool(_REMOTE.match(name))


def _parts(name: str) -> list[str]:
    return name.replace("\\", "/").strip("/").split("/")


def _last_part(name: str) -> str:
    return _parts(name)[-1].casefold()


def _endings(name: str) -> list[str]:
    """Return the last part, the last two parts, and so on."""
    parts = _parts(name)
    return ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def _likeness(name: str, other: str) -> float:
    return SequenceMatcher(None, _last_part(name), _last_part(other)).ratio()


class ProjectNames:
    """Some projects, given as a mapping from each name or alias to its project."""

    def __init__(self, projects: Mapping[str, str]) -> None:
        self.projects = projects
        self._by_ending: defaultdict[str, set[str]] = defaultdict(set)
        for name, project in projects.items():
            for ending in _endings(name):
                self._by_ending[ending.casefold()].add(project)

    def ending_in(self, short: str) -> list[str]:
        """Return the projects with a name whose last parts are these, in any letter case."""
        return sorted(self._by_ending.get(short.rstrip("/").casefold(), ()))

    def short_name(self, project: str, aliases: Iterable[str]) -> str:
        """Return the fewest last parts that mean this project alone, of its remote's name if it has one."""
        name = min([project, *aliases], key=lambda name: not _REMOTE.match(name))
        unique = (ending for ending in _endings(name) if self.ending_in(ending) == [project])
        return next(unique, name)

    def nearest(self, wanted: str) -> list[str]:
        """Return the projects that may have been meant, likeliest first."""
        scores: defaultdict[str, float] = defaultdict(float)
        for name, project in self.projects.items():
            shorter, longer = sorted((_last_part(wanted), _last_part(name)), key=len)
            is_within = len(shorter) >= _SHORTEST_PART and shorter in longer
            scores[project] = max(scores[project], _likeness(wanted, name), _NEAR * is_within)
        return sorted((name for name in scores if scores[name] >= _NEAR), key=lambda name: (-scores[name], name))

    def has_typo(self, wanted: str) -> bool:
        """Return whether this is all but the short name of a project. Names that differ in a number are a series."""
        unnumbered = _DIGITS.sub("", _last_part(wanted)).rstrip("-_")
        return any(
            (_likeness(wanted, name) >= _TYPO or sorted(_last_part(wanted)) == sorted(_last_part(name)))
            and _DIGITS.sub("", _last_part(name)).rstrip("-_") != unnumbered
            for name in self.projects
        )
