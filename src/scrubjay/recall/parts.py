"""Reads a page or an episode in parts that fit a model's context. Each part names the one that follows.

A part's path is a citation, `PAGE:LINE` or `EPISODE#STEP`. `+` after it means "from here on", and `@N` skips the
first N characters, for a line or a step that is longer than a part.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from scrubjay.domain.claim import is_claim_id
from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import NotFound
from scrubjay.domain.page import GetRequest, GetResponse
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import View
from scrubjay.index.rows import Ids
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.citations import cited_path, short_name
from scrubjay.recall.episodes import step_rows, steps_of
from scrubjay.recall.opening import CITATION, get_or_open, heading, step_as_text
from scrubjay.recall.read import clean_path, get, not_found, visible_source
from scrubjay.recall.readiness import await_index

_POSITION = re.compile(r"(?s)(?P<cited>.+?[#:]\d+)(?P<onward>\+)?(?:@(?P<skip>\d{1,10}))?")
# A citation as a line shows it, in brackets and with its date.
_SHOWN = re.compile(r"(?s)\[?(.+?)(?: \d{4}-\d\d-\d\d)?\]?")
# Where the command line says that a hit is.
_HIT = re.compile(r"(?P<path>episodes/.+\.jsonl):(?P<line>\d{1,9})(?:-\d+)?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_STEPS_AT_ONCE = 50
_PART_OF_PAGE = "This is only a part of the page, so it has no hash. max_chars 0 gives the whole page, to replace it."


def get_part(space: Space, view: View, request: GetRequest) -> GetResponse:
    """Read as `get_or_open` does, but at most `max_chars`, and an episode as dialogue."""
    await_index(space)
    name, onward, skip = request.path, False, 0
    if not (path := _known_path(space, view, name)):
        name = shown[1] if (shown := _SHOWN.fullmatch(name.strip())) else name
        path = _known_path(space, view, name)
    if not path and (hit := _HIT.fullmatch(name)) and (path := _known_path(space, view, hit["path"])):
        return _dialogue(space, view, request, path, _step_on_line(space, path, int(hit["line"])))
    if not path and (position := _POSITION.fullmatch(name)):
        name, onward, skip = position["cited"], bool(position["onward"]), int(position["skip"] or 0)
    if path and is_episode_path(path):
        return _dialogue(space, view, request, path)
    if path or is_claim_id(name) or not (cited := CITATION.fullmatch(name)):
        return _page(space, view, replace(request, path=name))
    if cited["page"] and onward:
        return _page(space, view, replace(request, path=cited["page"], from_line=int(cited["line"])), skip, cited=True)
    if cited["page"]:
        return _page(space, view, replace(request, path=name), skip, cited=True)
    if not (path := _known_episode(space, view, cited["episode"])):
        raise not_found(request.path)
    if onward:
        return _dialogue(space, view, request, path, int(cited["step"]), skip)
    return _turn(space, view, replace(request, path=name), skip)


def _step_on_line(space: Space, path: str, line: int) -> int:
    with space.lock:
        rows, source = space.index.rows, space.index.sources.by_path.get(path)
        members = rows.members(source.id if source else -1)
        return int(rows["step"][members[rows["first_line"][members] <= line]].max(initial=0))


def _known_path(space: Space, view: View, name: str) -> str | None:
    """Return the path of the page or the episode in view that goes by this name."""
    with space.lock:
        source = space.index.sources.by_path.get(clean_path(space, name))
    return source.path if source and view.allows(source.header.labels) else _known_episode(space, view, name)


def _known_episode(space: Space, view: View, name: str) -> str | None:
    with space.lock:
        source = space.index.sources.by_path.get(cited_path(space.index, view, name))
    return source.path if source and view.allows(source.header.labels) else None


def _take(blocks: Iterable[str], skip: int, most: int) -> tuple[str, int, int]:
    """Return as much text as fits, how many blocks it completes, and how far it gets into the next.

    Only a block that is too long by itself is cut.
    """
    taken: list[str] = []
    room = most
    for block in blocks:
        block = block if taken else block[skip:]
        if len(block) > room:
            return ("".join(taken), len(taken), 0) if taken else (block[:most], 0, skip + most)
        taken.append(block)
        room -= len(block)
    return "".join(taken), len(taken), 0


def _onward(citation: str, skip: int) -> str:
    return f"{citation}+@{skip}" if skip else f"{citation}+"


def _page(space: Space, view: View, request: GetRequest, skip: int = 0, cited: bool = False) -> GetResponse:
    asked = get_or_open(space, view, request)
    if is_episode_path(asked.path):
        # The index had not seen it yet.
        return _dialogue(space, view, request, asked.path)
    content, complete, reached = _take(_LINE.findall(asked.content), skip, request.max_chars)
    is_cut = content != asked.content
    if not is_cut and complete == asked.total_lines:
        return asked
    # Lines that the caller chose out of a page that they could have had whole are no surprise to them.
    if not (is_cut or cited):
        whole = get(space, view, replace(request, path=asked.path, from_line=1, lines=None))
        if len(whole.content) <= request.max_chars:
            return asked
    following = asked.from_line + complete
    return asked.model_copy(
        update={
            "content": content,
            "lines_returned": complete + bool(reached),
            # `write` replaces a page for whoever has its hash, so a part must not come with one.
            "hash": "",
            "next": _onward(f"{asked.path}:{following}", reached) if following <= asked.total_lines else None,
            "note": _PART_OF_PAGE,
        }
    )


def _turn(space: Space, view: View, request: GetRequest, skip: int) -> GetResponse:
    turn = get_or_open(space, view, request)
    content, _, reached = _take([turn.content], skip, request.max_chars)
    following = f"{request.path}@{reached}" if reached else None
    if not following:
        with space.lock:
            source = visible_source(space, view, turn.path)
            rows = _spoken_rows(space, source)
            later = rows[space.index.rows["first_line"][rows] >= turn.from_line + turn.lines_returned]
            following = _from_row(space, source, later[0], 0) if len(later) else None
    return turn.model_copy(update={"content": content, "next": following})


def _spoken_rows(space: Space, source: Source) -> Ids:
    """Return a row for each step that is not forgotten."""
    rows = step_rows(space, source)
    return rows[np.flatnonzero(space.index.rows["until"][rows] > -np.inf)]


def _from_row(space: Space, source: Source, row: int, skip: int) -> str:
    return _onward(f"{short_name(space.index, source)}#{space.index.rows['step'][row]}", skip)


def _dialogue(
    space: Space, view: View, request: GetRequest, path: str, step: int | None = None, skip: int = 0
) -> GetResponse:
    """Return an episode's steps as text, from this step on, or else those on the lines that the request names."""
    with space.lock:
        source = visible_source(space, view, path)
        rows = _spoken_rows(space, source)
        lines = space.index.rows["first_line"][rows]
        is_reached = lines >= request.from_line if step is None else space.index.rows["step"][rows] >= step
        start = int(np.flatnonzero(is_reached).min(initial=len(rows)))
        if step is not None and start == len(rows):
            raise NotFound("not_found", f"The episode ends before {request.path[:200]!r}.")
        rows, lines = rows[start:], lines[start:]
        wanted = rows[lines < request.from_line + request.lines] if request.lines and step is None else rows
        content, complete, reached = _take(_blocks(space, source, wanted), skip, request.max_chars)
        shown = lines[: complete + bool(reached)].tolist()
        return GetResponse(
            path=path,
            from_line=shown[0] if shown else request.from_line,
            content=content,
            hash=content_hash(space.store.read(path) or b""),
            lines_returned=shown[-1] - shown[0] + 1 if shown else 0,
            total_lines=source.cursor.line,
            next=_from_row(space, source, rows[complete], reached) if complete < len(rows) else None,
        )


def _blocks(space: Space, source: Source, rows: Ids) -> Iterator[str]:
    """Yield the text of each row's step, which is empty if there is nothing to read. The first has the heading."""
    for start in range(0, len(rows), _STEPS_AT_ONCE):
        batch = rows[start : start + _STEPS_AT_ONCE]
        steps = {step["step"]: step for step in steps_of(space, source, batch)}
        for place, number in enumerate(space.index.rows["step"][batch].tolist(), start):
            if not (step := steps.get(number)):
                yield ""
                continue
            # In a coding conversation, output would drown what was said. In a run, it is half of what happened.
            text = step_as_text(step, is_cited=len(rows) == 1 or not source.is_work, whole_message=True)
            is_empty = text == f"#{number} " or step.get("id") in source.abandoned
            yield ("" if place else f"{heading(space, source, step)}\n") + ("" if is_empty else f"{text}\n")
