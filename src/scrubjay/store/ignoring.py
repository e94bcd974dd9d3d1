"""Which pages of a folder its ignore files leave out: .gitignore, Obsidian's excluded files and .scrubjayignore."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sql
from pathspec import RegexPattern
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from scrubjay.domain.encoding import decode
from scrubjay.domain.errors import Invalid
from scrubjay.domain.page import is_page_path
from scrubjay.store.files import Folder, native
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import changes, edits

_GIT, _OURS, _OBSIDIAN = ".gitignore", ".scrubjayignore", ".obsidian/app.json"
_CREATIONS = sql.func.count(edits.c.after) - sql.func.count(edits.c.before)
_CREATED = sql.select(edits.c.path).group_by(edits.c.path).having(_CREATIONS > 0)
_UNFINISHED = sql.select(edits.c.path).where(edits.c.change_id == changes.c.id, changes.c.state == "intent")


def is_ignore_file(file: str) -> bool:
    return any(map(Path(file).match, (_GIT, _OURS, _OBSIDIAN)))


class _Rule(NamedTuple):
    source: str
    # The folder that paths are relative to, with its slash.
    base: str
    pattern: RegexPattern
    only_folders: bool = False

    def matches(self, path: str, is_folder: bool) -> bool:
        found = (is_folder or not self.only_folders) and self.pattern.match_file(path[len(self.base) :])
        # pathspec has a group for a match of a folder above the path. Those are judged by themselves.
        return bool(found and not (isinstance(self.pattern, GitIgnoreSpecPattern) and found.match.lastgroup))


class _Parsed(NamedTuple):
    """An ignore file, as it was when it had this stamp."""

    stamp: str | None
    rules: list[_Rule]
    problem: str | None = None


def _git_rules(source: str, text: str) -> Iterator[_Rule]:
    for line in text.splitlines():
        only_folders = line.rstrip(" ").endswith("/")
        # Git, too, passes over a pattern that makes no sense.
        with suppress(ValueError, re.error):
            pattern = GitIgnoreSpecPattern(line.rstrip(" ")[:-1] if only_folders else line)
            if pattern.include is not None:
                yield _Rule(source, source[: source.rfind("/") + 1], pattern, only_folders)


def _obsidian_rules(text: str) -> tuple[list[_Rule], str | None]:
    """A filter is a regular expression between slashes, or else the start of a path. Also returns any problem."""
    rules, problem = [], None
    for item in filter(None, map(str.strip, json.loads(text).get("userIgnoreFilters") or ())):
        try:
            regex = re.compile(item[1:-1] if re.fullmatch("/.+/", item) else f"^{re.escape(item)}", re.IGNORECASE)
            rules.append(_Rule(_OBSIDIAN, "", RegexPattern(regex, include=True)))
        except re.error as error:
            problem = f"The filter {item} is not understood ({error}). Put it in {_OURS}, as a pattern."
    return rules, problem


def _left_out_by(rules: list[_Rule], path: str, is_folder: bool) -> str | None:
    """The last rule that matches decides."""
    rule = next((rule for rule in reversed(rules) if rule.matches(path, is_folder)), None)
    return rule.source if rule and rule.pattern.include else None


class IgnoringFolder(Folder):
    """A folder of pages that does not have what its ignore files leave out, as those files are at this moment.

    The pages that we created stay, so that a pattern such as `*` cannot hide a write that was acknowledged.
    """

    def __init__(self, root: Path, ledger: Ledger) -> None:
        super().__init__(root, is_page_path)
        self._ledger = ledger
        self._known: dict[Path, _Parsed] = {}
        # As of the last scan: for each ignore file, the pages that it leaves out.
        self.left_out: dict[str, list[str]] = {}

    def _parsed(self, path: str) -> _Parsed:
        if (stamp := super().stamp(path)) is None:
            return _Parsed(None, [])
        known = self._known.get(file := self.root / native(path), _Parsed(None, []))
        if stamp != known.stamp:
            try:
                text = decode(path, file.read_bytes(), "replace")
                rules, problem = _obsidian_rules(text) if path == _OBSIDIAN else (list(_git_rules(path, text)), None)
            except (OSError, ValueError, AttributeError, TypeError, RecursionError) as error:
                # It may be half written, so the rules that it last had go on holding.
                cause = error.strerror if isinstance(error, OSError) else "it is not valid"
                rules, problem = known.rules, f"What it leaves out cannot be read: {cause}."
            known = self._known[file] = _Parsed(stamp, rules, problem)
        return known

    def _judge(self, problems: dict[str, str]) -> Callable[[str], str | None]:
        """Return a function that names the ignore file that leaves a page out. It looks at each such file once."""

        @cache
        def rules_of(path: str) -> list[_Rule]:
            if (parsed := self._parsed(path)).problem:
                problems[path] = parsed.problem or ""
            return parsed.rules

        @cache
        def within(folder: str) -> tuple[str | None, list[_Rule]]:
            """Return what leaves out this folder, or else the rules for its entries."""
            if folder and (source := source_of(folder[:-1], is_folder=True)):
                return source, []
            above = ["", *(folder[: slash.end()] for slash in re.finditer("/", folder))]
            files = [*(place + _GIT for place in above), _OBSIDIAN, *(place + _OURS for place in above)]
            return None, [rule for file in files for rule in rules_of(file)]

        def source_of(path: str, is_folder: bool = False) -> str | None:
            # As in git, nothing comes back from inside a folder that is left out.
            inherited, rules = within(path[: path.rfind("/") + 1])
            # Obsidian's filters are for the paths of files.
            rules = [rule for rule in rules if rule.source != _OBSIDIAN] if is_folder else rules
            return inherited or _left_out_by(rules, path, is_folder)

        return source_of

    def _ours(self, path: str | None = None) -> set[str]:
        """Return the pages that we created, and those of a change that is under way, which must be able to finish."""
        queries = [query if path is None else query.where(edits.c.path == path) for query in (_CREATED, _UNFINISHED)]
        return {row.path for query in queries for row in self._ledger.rows(query)}

    def ignored_by(self, path: str) -> str | None:
        """Name the ignore file that leaves this path out, whether or not there is a file."""
        source = self._judge({})(path)
        return source if source and not self._ours(path) else None

    def is_left_out(self, path: str) -> bool:
        return bool(super().stamp(path) and self.ignored_by(path))

    def stamp(self, path: str) -> str | None:
        stamp = super().stamp(path)
        return None if stamp and self.ignored_by(path) else stamp

    def read(self, path: str, limit: int | None = None) -> bytes | None:
        self.locate(path)
        if self.is_left_out(path):
            raise Invalid("page_ignored", f"{path} is left out by {self.ignored_by(path)}. Use another path.")
        return super().read(path, limit)

    def scan(self) -> tuple[dict[str, str], dict[str, str]]:
        (stamps, skipped), problems = super().scan(), dict[str, str]()
        source_of = self._judge(problems)
        ours, left_out = cache(self._ours), defaultdict(list)
        for path in sorted(stamps):
            if (source := source_of(path)) and path not in ours():
                left_out[source].append(path)
                del stamps[path]
        self.left_out = dict(left_out)
        skipped = {path: why for path, why in skipped.items() if path == "." or not source_of(path)}
        return stamps, skipped | problems
