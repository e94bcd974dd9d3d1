"""Results as a person reads them. Stored text never reaches the terminal as a control sequence."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from scrubjay.domain.errors import ScrubjayError

Body = dict[str, Any]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BOLD, _DIM, _MATCH, _PATH, _WARNING = "1", "2", "1;33", "36", "33"
_SNIPPET_CHARS = 320


def plain(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def _style(text: str, style: str | None = None) -> str:
    coloured = style and text and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{style}m{plain(text)}\x1b[0m" if coloured else plain(text)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def error(problem: ScrubjayError, as_json: bool) -> None:
    if as_json:
        print(json.dumps(problem.body(), ensure_ascii=False))
    print(f"error: {plain(problem.message)}", file=sys.stderr)


def show(operation: str, body: Body) -> None:
    if operation == "get":
        # Piped, it is the file's own text.
        sys.stdout.write(plain(body["content"]) if sys.stdout.isatty() else body["content"])
    elif body.get("result") == "rejected":
        print(f"error: {plain(body['message'])}", file=sys.stderr)
    else:
        print("\n".join(_RENDERERS.get(operation, _generic)(body)))
    for warning in body.get("warnings", ()):
        print(f"warning: {plain(warning)}", file=sys.stderr)


def _generic(body: Body) -> Iterator[str]:
    yield plain(json.dumps(body, ensure_ascii=False, indent=2))


def _excerpt(text: str, spans: list[list[int]]) -> str:
    """The stretch with the most matches, on one line."""
    start = 0
    if len(text) > _SNIPPET_CHARS:
        starts = [0, *(max(first - 40, 0) for first, _ in spans)]
        start = max(starts, key=lambda at: sum(at <= first and last <= at + _SNIPPET_CHARS for first, last in spans))
        start = min(start, len(text) - _SNIPPET_CHARS)
        start = text.find(" ", start, start + 20) + 1 or start if start else 0
    at, end = start, start + _SNIPPET_CHARS
    end = max(text.rfind(" ", end - 20, end), 0) or end if end < len(text) else end
    pieces = ["…" * (start > 0)]
    for first, last in spans:
        if at <= first and last <= end:
            pieces += [_style(text[at:first]), _style(text[first:last], _MATCH)]
            at = last
    return " ".join("".join([*pieces, _style(text[at:end]), "…" * (end < len(text))]).split())


def _search(body: Body) -> Iterator[str]:
    if not body["results"]:
        yield "Nothing found."
    for place, hit in enumerate(body["results"], 1):
        first, _, last = hit["lines"].partition("-")
        where = f"{hit['path']}:{first if first == last else hit['lines']}"
        about = [hit.get("title"), hit.get("speaker") or hit.get("role"), hit.get("at", "")[:10], hit.get("claim_id")]
        if "step" in hit:
            about.insert(0, f"step {hit['step']}")
        if place > 1:
            yield ""
        yield f"{place:>2}. {_style(where, _PATH)}  {_style(' · '.join(filter(None, about)), _DIM)}"
        yield f"    {_excerpt(hit['snippet'], hit.get('highlights', []))}"
        # A step's date is already on show.
        if hit["stale_warning"] and not hit["stale_warning"].startswith("From a conversation"):
            yield f"    {_style(hit['stale_warning'], _WARNING)}"
        if "signals" in hit:
            parts = ", ".join(f"{name} {value:.2f}" for name, value in hit["signals"].items())
            yield _style(f"    score {hit['score']:.2f}: {parts}", _DIM)


def _link(body: Body) -> Iterator[str]:
    for edge in body.get("edges", []) + body.get("broken", []) + body.get("self_links", []):
        origin = _style(f"{edge['from']}:{edge['line']}", _PATH)
        yield f"{origin} -> {plain(edge['to'])}  {_style(edge.get('reason', ''), _WARNING)}".rstrip()
    for problem in body.get("problems", ()):
        yield f"{_style(problem['path'], _PATH)}  {_style(problem['reason'], _WARNING)}"
    if not body["count"]:
        yield "No problems." if body["op"] == "lint" else "No links."
    if body["truncated"]:
        yield _style(f"Showing {body['count']} of {body['total_count']}. Raise --max-edges for more.", _DIM)


def _status(body: Body) -> Iterator[str]:
    model = (
        body["embedding_state"]
        if not body["embedding_model"]
        else "{embedding_model}, {embedding_state}".format(**body)
    )
    if body["pending_embeddings"]:
        model += f"; {_count(body['pending_embeddings'], 'passage')} to go in the background"
    index = f"{_count(body['pending_files'], 'file')} to go" if body["index_stale"] else "up to date"
    folder = f" in {body['pages_folder']}" if "pages_folder" in body else ""
    rows = {
        "Space": body["space"],
        "Pages": f"{body['corpus_files']:,}{folder}, with {_count(body['claims'], 'claim')}",
        "Episodes": f"{body['session_files']:,}, with {_count(body['steps'], 'step')}",
        "Index": f"{_count(body['chunks_indexed'], 'passage')}, {index}",
        "Embeddings": model,
    }
    if body["files_with_problems"]:
        rows["Problems"] = f"{_count(body['files_with_problems'], 'file')}; run `scrubjay lint`"
    for label, value in rows.items():
        yield f"{_style(f'{label:<11}', _BOLD)} {plain(value)}"


def _ingest(body: Body) -> Iterator[str]:
    known = f", {body['duplicates']:,} already there" if body["duplicates"] else ""
    yield f"{_style(body['episode'], _PATH)}: {_count(body['added'], 'step')} added{known}"


def _written(body: Body) -> Iterator[str]:
    yield f"{plain(body['message'])} {_style(body['claim_id'] or '', _DIM)}".rstrip()


_RENDERERS: dict[str, Callable[[Body], Iterator[str]]] = {
    "search": _search,
    "link": _link,
    "ingest": _ingest,
    "memory_write": _written,
    **dict.fromkeys(("status", "init", "reindex"), _status),
}
