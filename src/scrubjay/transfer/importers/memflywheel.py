"""A MemFlywheel folder. A memory's paragraphs become claims, and its links to traces become references to steps."""

import posixpath
import re
from contextlib import suppress
from typing import Any

from scrubjay.domain import limits
from scrubjay.domain.claim import Claim
from scrubjay.transfer.importers.foreign import Foreign, loads, loose_frontmatter, moment
from scrubjay.transfer.incoming import claim_id
from scrubjay.transfer.pages import new_page

_KINDS = {"preference": "preference", "style": "preference"}
_SOURCES = re.compile(r"(?im)^##\s+Sources\s*$")
_SOURCE = re.compile(r"(?m)^[-*]\s+.*?([^/\\\s]+)\.jsonl#L(\d+)(?:-L?(\d+))?\W*$")
_IS_PROSE = re.compile(r"(?![-*+#>|]|\d+[.)]\s|\s)(?:(?!\n(?:[-*+#>|]|\d+[.)]\s))[\s\S])*")
_MOST_CITED = 3
# For each trace, the step that each of its lines became.
Traces = dict[str, dict[int, int]]


def read(foreign: Foreign) -> None:
    sources = foreign.texts(foreign.names(".memflywheel/sources/", suffix=".jsonl"))
    traces = {posixpath.basename(name)[:-6]: _trace(foreign, name, text) for name, text in sources}
    foreign.leave_out(
        [name for name in foreign.names() if name.lower() == "memory.md"], "It is generated from the others."
    )
    for name, text in foreign.texts(foreign.names("learned-skills/", suffix="/skill.md")):
        values, body = loose_frontmatter(text)
        path = f"skills/{name.split('/')[-2]}/SKILL.md"
        foreign.page(
            name, path, new_page(path, values | {"title": values.get("name"), "type": "skill", "learned": True}, body)
        )
    memories = [name for name in foreign.names() if re.fullmatch(r"(?:\.archive/)?[^./][^/]*/[^/]+", name)]
    for name, text in foreign.texts(memories):
        _memory(foreign, name, text, traces)
    foreign.incoming.remapping += ["Traces become episodes, and source links become references to their steps."] * bool(
        traces
    )


def _trace(foreign: Foreign, name: str, text: str) -> dict[int, int]:
    steps: list[dict[str, Any]] = []
    places: dict[int, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            record = loads(line)
            common = {"role": str(record.get("role") or "user"), "at": moment(record.get("timestamp"))}
            made = [common | {"text": str(record["text"])}] if record.get("text") else []
            for call in record.get("toolCalls") or ():
                action = {"tool": call.get("name"), "input": call.get("input")}
                made.append(common | {"action": action, "observation": call.get("output")})
            places |= {number: len(steps)} if made else {}
            steps += made
            continue
        if line.strip():
            foreign.incoming.leave_out(f"{name}#L{number}", "It is not a message.")
    foreign.episode(name, f"memflywheel-{posixpath.basename(name)[:-6]}", steps)
    return places


def _memory(foreign: Foreign, name: str, text: str, traces: Traces) -> None:
    values, body = loose_frontmatter(text)
    path, kind = name.removeprefix("."), str(values.get("type") or name.split("/")[-2])
    cited: list[str] = []

    def rebased(link: re.Match[str]) -> str:
        span = range(int(link[2]), int(link[3] or link[2]) + 1)
        if not (steps := [step for line, step in traces.get(link[1], {}).items() if line in span]):
            foreign.incoming.leave_out(name, f"Its source {link[1]}.jsonl#L{link[2]} was not found.")
            return f"- {link[1]}.jsonl#L{link[2]} (not found)"
        cited.extend(references := [f"memflywheel-{link[1]}#{step}" for step in steps])
        return f"- {', '.join(references)}"

    body, *sources = _SOURCES.split(body, 1)
    sources = [f"## Sources{_SOURCE.sub(rebased, part)}" for part in sources]
    terms = values.pop("retrieval_terms", [])
    terms = tuple(filter(None, map(str.strip, re.split("[;,]", terms) if isinstance(terms, str) else terms)))
    since = moment(values.get("occurred_on")) or moment(values.get("created_at"))
    blocks = [body.strip()] if "```" in body else re.split(r"\n\s*\n", body.strip())
    for place, block in enumerate(blocks):
        if block and "```" not in block and len(block) <= limits.CLAIM_CHARS and _IS_PROSE.fullmatch(block):
            said, src = " ".join(block.split()), tuple(cited[:_MOST_CITED])
            claim = Claim(
                said,
                claim_id(path, place, said),
                _KINDS.get(kind, "fact"),
                by="inferred",
                since=since,
                src=src,
                terms=terms,
            )
            blocks[place] = claim.line()
    dates = {"created": values.pop("created_at", None), "updated": values.pop("updated_at", None)}
    values |= {"title": values.pop("name", None), "type": kind, "keywords": list(terms), **dates}
    foreign.page(name, path, new_page(path, values, "\n\n".join([*blocks, *sources]).rstrip() + "\n"))
