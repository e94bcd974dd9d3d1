"""The end of a turn: its steps are stored and its learning is queued, as one act. Our own words are left out."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any

from scrubjay.domain.coding import command_line, tool_call
from scrubjay.domain.episode import episode_path
from scrubjay.domain.errors import Conflict
from scrubjay.domain.job import TurnEndRequest, TurnEndResponse
from scrubjay.domain.view import View
from scrubjay.domain.wrappers import without_injected
from scrubjay.index.space import Space
from scrubjay.learn.loop import OUR_CALL
from scrubjay.learn.paused import outside_pauses
from scrubjay.store.jobs import job_id
from scrubjay.write.captured import reconciled
from scrubjay.write.steps import episode_for, ingest

_OUR_TOOL = re.compile(r"(?:mcp_+)?scrubjay[_.]")
_OUR_COMMAND = re.compile(r"(?:\S+ -l?c )?(?:\S*/|uvx |uv run )?scrubjay [a-z]")
# Tools through which hosts call or look up other tools, and the names of ours inside such a call.
_RELAYS = ("tool_call", "tool_search", "tool_describe", "toolsearch", "codemode", "exec", "skill")
_RELAYED = re.compile(r"mcp_+scrubjay|\bscrubjay(?:__|_search|-(?:wake|search|write|maintain|dream)\b)")
_OUR_PAGES = re.compile(r"[/\\]spaces[/\\][^/\\]+[/\\]pages(?:[/\\]|$)")


def _is_ours(action: Any) -> bool:
    tool, arguments = tool_call(action)
    line = command_line(arguments)
    paths = (str(arguments[name]) for name in ("path", "file_path", "filePath") if name in arguments)
    return bool(
        _OUR_TOOL.match(tool or line)
        or _OUR_COMMAND.match(line)
        or (tool.lower() in _RELAYS and _RELAYED.search(str(arguments)))
        or any(map(_OUR_PAGES.search, paths))
    )


def without_our_own(steps: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Were recall captured, it would be recalled and learned again without end."""
    if any((step.get("text") or "").startswith(OUR_CALL) for step in steps):
        return []
    theirs = (_without_injected(step) for step in steps if not (step.get("action") and _is_ours(step["action"])))
    return [step for step in theirs if _has_content(step)]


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
            answer = _store(space, view, kept)
    if withheld:
        cause = "The project is excluded" if is_excluded else "Capture was paused"
        answer.withheld, answer.warnings = withheld, [f"{cause}, so {withheld} of the steps were not stored."]
    return answer


def _store(space: Space, view: View, request: TurnEndRequest) -> TurnEndResponse:
    turn, jobs, name = copy(request), space.store.jobs, job_id("extract", request.episode)
    # The agent decides who may lend a model, so a token cannot choose it.
    turn.steps, turn.agent = without_our_own(request.steps), request.agent if view.is_owner else view.name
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

        turn.steps = reconciled(space.store, episode_path(turn.episode), episode.labels, turn.steps)
        stored = ingest(space, view, turn, queue if request.learn else None)
    return TurnEndResponse(
        episode=turn.episode,
        added=stored.added,
        duplicates=stored.duplicates,
        ignored=len(request.steps) - len(turn.steps),
        job_id=name if turn.steps and request.learn else None,
    )
