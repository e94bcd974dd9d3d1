"""Opens a block's citation: a step as readable text with its turn around it, or a page from the cited line."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from scrubjay.domain.coding import command_line, failed, tool_call
from scrubjay.domain.episode import field_text, plain_role
from scrubjay.domain.errors import NotFound
from scrubjay.domain.moments import day
from scrubjay.domain.page import GetRequest, GetResponse
from scrubjay.domain.text import content_hash
from scrubjay.domain.tool_words import plan_of
from scrubjay.domain.view import View
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.index.rows import ASSISTANT, EXTERNAL, QUIET, Ids
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.index.turns import answers_in
from scrubjay.recall.citations import cited_path, short_name
from scrubjay.recall.episodes import step_rows, steps_of
from scrubjay.recall.read import clean_path, get, not_found, visible_source
from scrubjay.recall.readiness import await_index

# With or without the brackets and the date that it has in a block.
CITATION = re.compile(
    r"\[?(?:(?P<episode>.+)#(?P<step>\d{1,16})|(?P<page>.+\.md):(?P<line>[1-9]\d{0,8}))(?: [\d-]{10})?\]?"
)
_PASSES_FOR_A_STEP = re.compile(r"[\n\r](?=#\d|(?i:user|assistant|system|output):)")
_PAGE_LINES = 60
# So many steps on either side of the cited one are shown, within so many characters in all.
_AROUND, _TURN_CHARS = 40, 8000
_CITED_CHARS, _MESSAGE_CHARS, _CALL_CHARS = 20_000, 2000, 200


def get_or_open(space: Space, view: View, request: GetRequest) -> GetResponse:
    """Read what a path or a claim's id names, or open a citation."""
    with space.lock:
        is_known = clean_path(space, request.path) in space.index.sources.by_path
    if is_known or not (cited := CITATION.fullmatch(request.path.strip())):
        return get(space, view, request)
    if cited["page"]:
        lines = request.lines or _PAGE_LINES
        return get(space, view, replace(request, path=cited["page"], from_line=int(cited["line"]), lines=lines))
    await_index(space)
    with space.lock:
        path = cited_path(space.index, view, cited["episode"])
        if not ((known := space.index.sources.by_path.get(path)) and view.allows(known.header.labels)):
            raise not_found(request.path)
        source = visible_source(space, view, path)
        rows = _turn_rows(space, source, int(cited["step"]))
        if not (steps := steps_of(space, source, rows)):
            raise NotFound(
                "not_found",
                f"There is no step {request.path[:200]!r}. The episode's name alone opens it from the start.",
            )
        content, data = _readable(space, source, steps, int(cited["step"])), space.store.read(path) or b""
        first, last = space.index.rows["first_line"][rows[[0, -1]]].tolist()
    return GetResponse(
        path=path,
        from_line=first,
        content=content,
        hash=content_hash(data),
        lines_returned=last - first + 1,
        total_lines=source.cursor.line,
    )


def _turn_rows(space: Space, source: Source, number: int) -> Ids:
    """Return a row for each step from the request before this step up to the next, or none if it cannot be read."""
    rows, every = space.index.rows, step_rows(space, source)
    is_cited = rows["step"][every] == number
    if not (is_cited & (rows["until"][every] > -np.inf)).any():
        return every[:0]
    shown = every[is_cited | (rows["flags"][every] & QUIET == 0)]
    place = int(np.flatnonzero(rows["step"][shown] == number)[0])
    requests = np.flatnonzero(rows["flags"][shown] & (ASSISTANT | EXTERNAL) == 0)
    # A request shows with the steps on either side of it, as in a chat between people every step is one.
    is_request = place in requests
    start = int(max(place - 1, 0) if is_request else requests[requests < place].max(initial=0))
    end = int(requests[requests > place + is_request].min(initial=len(shown)))
    near = np.arange(max(start, place - _AROUND), min(end, place + _AROUND + 1))
    return np.asarray(shown[np.union1d(near, [start])], np.intp)


def _readable(space: Space, source: Source, steps: list[dict[str, Any]], number: int) -> str:
    """Return the steps as text. The cited one and the request always show, and then the nearest that fit."""
    texts = [step_as_text(step, step["step"] == number) for step in steps]
    cited = [step["step"] for step in steps].index(number)
    shown, room = {0, cited}, _TURN_CHARS - len(texts[0]) - len(texts[cited])
    # What was said goes before what was run.
    for place in sorted(range(len(steps)), key=lambda place: (not steps[place].get("text"), abs(place - cited))):
        if place not in shown and len(texts[place]) <= room:
            shown.add(place)
            room -= len(texts[place])
    lines = [heading(space, source, steps[cited])]
    for place in sorted(shown):
        if place and (place - 1 not in shown or steps[place]["step"] - steps[place - 1]["step"] > _AROUND):
            lines.append("…")
        lines.append(texts[place])
    return "\n\n".join(lines) + "\n"


def heading(space: Space, source: Source, step: Mapping[str, Any]) -> str:
    """Return a line that says when and where a step took place."""
    header, number = source.header, step["step"]
    about = [day(step.get("at") or step.get("recorded") or ""), header.agent, header.labels.project]
    about.append("abandoned by a rewind" if step.get("id") in source.abandoned else None)
    about.append((step.get("info") or {}).get("branch"))
    return " · ".join(map(str, filter(None, [f"{short_name(space.index, source)}#{number}", source.episode, *about])))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def step_as_text(step: Mapping[str, Any], is_cited: bool, whole_message: bool = False) -> str:
    """Return what a step said and ran. Only a cited one has its output."""
    role, length = plain_role(step.get("role")), _CITED_CHARS if is_cited else _MESSAGE_CHARS
    lines = []
    if text := without_wrappers(step.get("text") or "", role):
        lines.append(f"{step.get('speaker') or role}: {text if whole_message else _cut(text, length)}")
    if step.get("action"):
        tool, arguments = tool_call(step["action"])
        path = next((arguments[key] for key in ("file_path", "filePath", "path") if key in arguments), "")
        plan, answers = plan_of(step), answers_in(step)
        given = command_line(arguments) or str(path) or ("" if plan or answers else field_text(dict(arguments)))
        outcome = " (failed)" if (step.get("info") or {}).get("failed") or (not path and failed(step)) else ""
        lines.append(f"{tool or 'action'}{outcome}: {_cut(given, length if is_cited else _CALL_CHARS)}".rstrip(": "))
        lines += [_cut(plan, length)] if plan else []
        lines += [f"user: {_cut(answer, length)}" for answer in answers]
    if is_cited and step.get("observation"):
        lines.append(f"output: {_cut(field_text(step['observation']), length)}")
    return f"#{step['step']} " + "\n".join(_PASSES_FOR_A_STEP.sub("\n  ", line) for line in lines)
