"""The end of a turn: its steps are stored and its learning is queued, as one act.

A copy of memory is left out, as it would lose its labels, outlive a purge, and be recalled and learned again. That is:

- our own blocks, tools and model calls, and a shell line that runs scrubjay;
- a tool call that touches the home or the pages folder, except for open pages in the conversation's own repository;
- any step but the user's that repeats the words of a page which is private, sealed or above the episode's sensitivity.
"""

import os
import re
from collections.abc import Mapping, Sequence
from copy import copy
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from scrubjay.domain.coding import command_line, tool_call
from scrubjay.domain.episode import episode_path, field_text, is_episode_path, is_tool_output, step_text
from scrubjay.domain.errors import Conflict
from scrubjay.domain.job import TurnEndRequest, TurnEndResponse
from scrubjay.domain.page import is_page_path
from scrubjay.domain.view import Labels, View
from scrubjay.domain.wrappers import without_injected
from scrubjay.hosts import HOSTS
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.learn.loop import OUR_CALL
from scrubjay.learn.page_text import PageText
from scrubjay.learn.paused import outside_pauses
from scrubjay.learn.tool_calls import located, named_paths, runs_scrubjay
from scrubjay.learn.work import role_of
from scrubjay.store.jobs import job_id
from scrubjay.write.captured import reconciled
from scrubjay.write.steps import episode_for, ingest

_OUR_TOOL = re.compile(r"(?:mcp_+)?scrubjay[_.]")
# Tools through which hosts call or look up other tools, and the names of ours inside such a call.
_RELAYS = ("tool_call", "tool_search", "tool_describe", "toolsearch", "codemode", "exec", "skill")
_RELAYED = re.compile(r"mcp_+scrubjay|\bscrubjay(?:__|_search|-(?:wake|search|write|maintain|dream)\b)")
# How any home is known, also one on the caller's machine that is not this daemon's.
_ANY_HOME = re.compile(
    r"(?:^|[/\\\s\"'])(?:\.scrubjay|spaces[/\\][^/\\]+[/\\]pages)(?:[/\\\s\"']|$)|\$\{?SCRUBJAY_HOME"
)
_WILDCARD = re.compile(r"[*?]")


def _calls_us(action: Any) -> bool:
    tool, arguments = tool_call(action)
    line = command_line(arguments)
    return bool(
        _OUR_TOOL.match(tool or line)
        or runs_scrubjay(line)
        or (tool.lower() in _RELAYS and _RELAYED.search(str(arguments)))
    )


def _is_within(path: str, place: str) -> bool:
    """The path may have wildcards, which do not match hidden names."""
    if not _WILDCARD.search(path):
        return f"{path}/".startswith(f"{place}/")
    patterns, names = path.split("/"), place.split("/")
    return len(patterns) >= len(names) and all(
        fnmatch(name, pattern) and name.startswith(".") <= pattern.startswith(".")
        for name, pattern in zip(names, patterns, strict=False)
    )


def _reaches(folder: str, place: str, output: str) -> bool:
    """Return whether a search or a listing of a folder went down into this place, as its output shows."""
    below = place.removeprefix(f"{folder.rstrip('/')}/")
    return below != place and (below if is_page_path(below) else f"{below}/") in output


def _real(path: Path | str) -> str:
    """Follow links, but not those that differ for each process: the daemon's /dev/stderr is its log, in the home."""
    return Path(path if str(path).startswith(("/dev/", "/proc/")) else os.path.realpath(path)).as_posix()


class _Copies:
    """Tells the steps of one turn that copy memory. The caller holds the space's lock."""

    def __init__(self, space: Space, view: View, labels: Labels, home: Path, folder: str | None) -> None:
        self._home, self._pages = _real(home), space.store.pages_folder and _real(space.store.pages_folder)
        self._folder = located(folder or "", None)
        self._repository = self._folder and _repository_of(self._folder)
        for path in [path for path in space.index.backlog if not is_episode_path(path)]:
            space.catch_up(path=path)
        sources = space.index.sources
        above = sources.select(("above", labels.level), lambda source: _is_above(source, labels.level))
        pages = [sources.by_id[number] for number in above.nonzero()[0].tolist()]
        # A token could guess a hidden page's words from which steps are left out. A local host can read the file.
        pages = [page for page in pages if view.is_owner or view.name in HOSTS or view.allows(page.header.labels)]
        self._text = PageText(space, pages)
        self._restricted = [f"{self._pages}/{page.path}" for page in pages if self._pages]

    def has(self, step: Mapping[str, Any]) -> bool:
        if action := step.get("action"):
            output = field_text(step.get("observation")).replace("\\", "/")
            named = set(named_paths(action, self._folder))
            if _calls_us(action) or any(self._is_memory(path, output) for path in named):
                return True
        # What the user types is theirs to say again.
        return role_of(step) != "user" and self._text.is_in(step_text(step))

    def _is_memory(self, named: Path, output: str) -> bool:
        if _ANY_HOME.search(str(named)):
            return True
        path, places = _real(named), [self._home]
        if self._pages and not (self._repository and _is_within(path, self._repository)):
            places.append(self._pages)
        elif self._pages and (_is_within(path, self._pages) or _is_within(self._pages, path)):
            places += self._restricted
        return any(_is_within(path, place) or _reaches(path, place, output) for place in places)


def _is_above(source: Source, level: int) -> bool:
    labels = source.header.labels
    return source.episode is None and bool(labels.level > level or labels.private_to or labels.sealed)


def _repository_of(folder: Path) -> str | None:
    """One that holds the user's whole home folder is for their settings, and is no project."""
    found = next((_real(parent) for parent in (folder, *folder.parents) if os.path.exists(parent / ".git")), None)
    return None if found and _is_within(_real(os.path.expanduser("~")), found) else found


def _without_copies(steps: Sequence[Mapping[str, Any]], copies: _Copies) -> list[Any]:
    if any((step.get("text") or "").startswith(OUR_CALL) for step in steps):
        return []
    kept, awaits_output = [], False
    for step in map(_without_injected, steps):
        # Some callers send a call's output as a step of its own.
        is_its_output = awaits_output and is_tool_output(step) and not step.get("action")
        is_copy = is_its_output or copies.has(step)
        if not is_its_output and (is_copy or not step.get("action")):
            awaits_output = is_copy and bool(step.get("action")) and "observation" not in step
        if not is_copy and _has_content(step):
            kept.append(step)
    return kept


def _has_content(step: Mapping[str, Any]) -> bool:
    return any(map(step.get, ("text", "action", "observation"))) or bool({*step.get("info", ())} - {"branch", "plain"})


def _without_injected(step: Mapping[str, Any]) -> dict[str, Any]:
    cleaned = dict(step)
    for name in ("text", "observation"):
        if isinstance(value := step.get(name), str):
            cleaned[name] = without_injected(value)
    if isinstance(plain := step.get("info", {}).get("plain"), dict):
        cleaned["info"] = step["info"] | {"plain": _without_injected(plain | {"info": {}})}
    return cleaned


def turn_end(
    space: Space, view: View, request: TurnEndRequest, home: Path, aliases: Mapping[str, str]
) -> TurnEndResponse:
    """What is paused or excluded is dropped and not refused, or a host would send it again for ever."""
    with space.writing():
        known = space.store.episodes.header(episode_path(request.episode))
        places = {place for place in (request.project, known and known.labels.project, *request.places) if place}
        places |= {aliases[place] for place in places & aliases.keys()}
        places |= {alias for alias, project in aliases.items() if project in places}
        if is_excluded := any(map(view.excludes, places)):
            steps = []
        else:
            # A caller that may not write to the episode must not mark it as paused either.
            episode_for(space, view, request)
            steps = outside_pauses(space, home, request.episode, places, request.steps)
        withheld = len(request.steps) - len(steps)
        if is_excluded or (withheld and not steps):
            answer = TurnEndResponse(episode=request.episode, added=0, duplicates=0, ignored=0, job_id=None)
        else:
            (kept := copy(request)).steps = steps
            answer = _store(space, view, kept, home)
    if withheld:
        cause = "The project is excluded" if is_excluded else "Capture was paused"
        answer.withheld, answer.warnings = withheld, [f"{cause}, so {withheld} of the steps were not stored."]
    return answer


def _store(space: Space, view: View, request: TurnEndRequest, home: Path) -> TurnEndResponse:
    turn, jobs, name = copy(request), space.store.jobs, job_id("extract", request.episode)
    # The agent decides who may lend a model, so a token cannot choose it.
    turn.agent = request.agent if view.is_owner else view.name
    with space.writing():
        episode, job = episode_for(space, view, turn), jobs.get(name)
        agent = episode.agent or (job and job.agent) or turn.agent
        if request.learn and turn.agent not in (None, agent):
            raise Conflict("episode_agent", f"{turn.episode!r} is another agent's conversation. Use another name.")

        # The job goes first: after a crash an idle job is harmless, but steps without one are never learned.
        def queue(new: list[int], repeated: list[int]) -> None:
            if new or repeated:
                with space.store.ledger.transaction():
                    jobs.enrol(name, new + repeated)
                    jobs.mark(name, new, "waiting")
                    jobs.put(space.name, "extract", turn.episode, episode.labels, agent, "A turn ended.")

        turn.steps = _without_copies(request.steps, _Copies(space, view, episode.labels, home, request.folder))
        turn.steps = reconciled(space.store, episode_path(turn.episode), episode.labels, turn.steps)
        stored = ingest(space, view, turn, queue if request.learn else None)
    return TurnEndResponse(
        episode=turn.episode,
        added=stored.added,
        duplicates=stored.duplicates,
        ignored=len(request.steps) - len(turn.steps),
        job_id=name if turn.steps and request.learn else None,
    )
