"""Stored text as HTML, and the pictures. Nothing that is stored can run, load anything or pass for the app's own."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

import nh3
import pyromark
from markupsafe import Markup, escape

from scrubjay.domain.claim import MARK, parse_claim
from scrubjay.domain.coding import command_line, tool_call
from scrubjay.domain.episode import field_text
from scrubjay.domain.page import is_page_path, stem_of

_O = pyromark.Options
_OPTIONS = _O.ENABLE_TABLES | _O.ENABLE_FOOTNOTES | _O.ENABLE_STRIKETHROUGH | _O.ENABLE_TASKLISTS | _O.ENABLE_WIKILINKS
_IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
_TASK = re.compile(r'<input disabled="" type="checkbox"( checked="")?/>')
_TAGS = nh3.ALLOWED_TAGS - {"img", "area", "map", "nav", "header", "footer", "aside", "article"}
_HEADING = re.compile(r"(?m)^<(h[1-6])>(.{0,500})")
_TAG = re.compile(r"</?([A-Za-z][^\s/<>]*)")
_CLAIM_LINK = re.compile(r"/app/claims/[\w%.-]+(?:/source)?")
_MOST_NEIGHBOURS = 12


def wiki_url(path: str) -> str:
    return f"/wiki/{quote(path)}"


def step_url(episode: str, step: int | None = None) -> str:
    return f"/app/episode?name={quote(episode, safe='')}" + ("" if step is None else f"&step={step}#step-{step}")


def _claim_links(mark: re.Match[str]) -> str:
    if not (claim := parse_claim(f"- {mark[0]}")):
        return ""
    url = f"/app/claims/{quote(claim.id, safe='')}"
    status = f"<em>({claim.status})</em>" if claim.status in ("contested", "superseded", "retracted") else ""
    return status + f' <a href="{url}/source">source</a>' * bool(claim.src) + f' <a href="{url}">details</a>'


def _anchor(name: str) -> str:
    """Alike for a heading's words and for any slug of them, and never an id of the app's own."""
    return "in-" + "".join(filter(str.isalnum, name.casefold()))


def rendered(markdown: str, targets: Mapping[str, str]) -> Markup:
    """`targets` has the page that each link's spelling leads to."""

    def address(tag: str, name: str, value: str) -> str | None:
        if name == "id":
            return _anchor(value)
        if name != "href" or _CLAIM_LINK.fullmatch(value) or re.match(r"(?i)https?://|mailto:", value):
            return value
        target = unicodedata.normalize("NFC", unquote(value.partition("#")[0])).strip().removesuffix("\\")
        anchor = f"#{_anchor(unquote(value.partition('#')[2]))}" if "#" in value else ""
        if not target or (re.match(r"[\w+.-]+:\S", target) and target not in targets):
            return None if target else anchor
        return wiki_url(targets[target]) + anchor if target in targets else f"/app/search?q={quote(stem_of(target))}"

    text = MARK.sub(_claim_links, pyromark.html(markdown, options=_OPTIONS))
    text = _TASK.sub(lambda box: "☑" if box[1] else "☐", _IMAGE.sub(r'<a href="\1">\2 (image)</a>', text))
    text = _HEADING.sub(
        lambda heading: f'<{heading[1]} id="{escape(Markup(heading[2]).striptags())}">{heading[2]}', text
    )
    # The sanitiser would drop `Vec<String>` and all that follows a `<script>` in prose.
    text = _TAG.sub(lambda tag: tag[0] if tag[1].lower() in _TAGS else f"&lt;{tag[0][1:]}", text)
    allowed = {"a": {"href"}, "ol": {"start"}, "td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}}
    allowed |= {tag: {"id"} for tag in ("div", "h1", "h2", "h3", "h4", "h5", "h6")}
    return Markup(nh3.clean(text, tags=_TAGS, attributes=allowed, attribute_filter=address))


def highlighted(text: str, spans: Iterable[tuple[int, int]] | None) -> Markup:
    pieces, at = [], 0
    for start, end in spans or ():
        pieces += [escape(text[at:start]), Markup("<mark>{}</mark>").format(text[start:end])]
        at = end
    return Markup("").join([*pieces, escape(text[at:])])


def diff_lines(diff: str) -> Iterator[tuple[str, str, str]]:
    """Each line's kind, its text, and apart from that a claim's comment."""
    for line in diff.split("\n"):
        if line.startswith(("--- ", "@@ ")) and (line.endswith("@@") or is_page_path(line)):
            yield "place", line.removeprefix("--- ").strip("@ "), ""
        elif line and not (line.startswith("+++ ") and is_page_path(line)):
            text, opening, mark = line[1:].partition("<!-- sj ")
            yield "added" if line[0] == "+" else "removed", f"{line[0]} {text}", opening + mark


def around(path: str, edges: Iterable[Any]) -> list[dict[str, Any]]:
    """The pages that a page is linked with, on an ellipse around it."""
    others = list(dict.fromkeys(edge.to if edge.from_path == path else edge.from_path for edge in edges))
    others = others[:_MOST_NEIGHBOURS]
    angles = (2 * math.pi * (place + 0.5) / len(others) for place in range(len(others)))
    return [
        {"path": other, "x": round(150 + 105 * math.sin(angle)), "y": round(112 - 90 * math.cos(angle))}
        for other, angle in zip(others, angles, strict=True)
    ]


def name_of(path: str) -> str:
    stem, folders = stem_of(path), path.split("/")[:-1]
    return folders[-1] if folders and stem.lower() in ("state", "skill", "index", "readme") else stem


def call_text(action: Any) -> str:
    """A tool's name and what it was mainly given."""
    if not isinstance(action, dict | str | list):
        return ""
    tool, arguments = tool_call(action)
    return f"{tool} {command_line(arguments) or ' '.join(map(field_text, arguments.values()))}".strip()
