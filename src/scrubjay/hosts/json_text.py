"""Edits JSON in place. Hosts allow comments and more of JSON5 in their settings, which a dump would lose."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scrubjay.domain.errors import Invalid

_GAP = re.compile(r"(?:[\s\ufeff]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_ATOM = re.compile(r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|[\w$.+-]+""", re.DOTALL)
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]++|\\.)*+")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LOOSE_NUMBER = re.compile(r"[+-]?(?:0[xX][\da-fA-F]+|\d+\.?\d*|\.\d+)")
_AS_JSON = {"\\'": "'", '"': '\\"', "\\\n": ""}
_CLOSERS = {"{": "}", "[": "]"}
Key = str | int


class _Node(NamedTuple):
    # Where its key begins, where its value does, and where that ends.
    key_start: int
    start: int
    end: int
    value: Any
    members: dict[Key, "_Node"]


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _atom(text: str, at: int, is_key: bool = False) -> tuple[Any, int]:
    if not (match := _ATOM.match(text, at)):
        raise json.JSONDecodeError("A key or a value is missing", text, at)
    word = match[0]
    if word[0] in "\"'":
        word = '"' + re.sub(r'(?s)\\.|"', lambda found: _AS_JSON.get(found[0], found[0]), word[1:-1]) + '"'
    try:
        return word if is_key and word[0] != '"' else json.loads(word), match.end()
    except ValueError:
        if _LOOSE_NUMBER.fullmatch(word):
            return word, match.end()
        raise json.JSONDecodeError("This is not a value", text, at) from None


def _node(text: str, at: int, key_start: int) -> _Node:
    if not (closer := _CLOSERS.get(text[at : at + 1])):
        value, end = _atom(text, at)
        return _Node(key_start, at, end, value, {})
    members: dict[Key, _Node] = {}
    place = _skip(text, at + 1)
    while not text.startswith(closer, place):
        key, begins = len(members), place
        if closer == "}":
            key, place = _atom(text, place, is_key=True)
            if not text.startswith(":", place := _skip(text, place)):
                raise json.JSONDecodeError("A colon is missing", text, place)
            place = _skip(text, place + 1)
        # Of a key that is given twice, the last counts.
        members.pop(key, None)
        members[key] = _node(text, place, begins)
        place = _skip(text, members[key].end)
        if text.startswith(",", place):
            place = _skip(text, place + 1)
        elif not text.startswith(closer, place):
            raise json.JSONDecodeError(f"A comma or {closer} is missing", text, place)
    values = {key: member.value for key, member in members.items()}
    return _Node(key_start, at, place + 1, values if closer == "}" else list(values.values()), members)


def _find(text: str, path: Sequence[Key]) -> _Node:
    node = _node(text, start := _skip(text, 0), start)
    if (end := _skip(text, node.end)) < len(text):
        raise json.JSONDecodeError("There is more after the end", text, end)
    for key in path:
        node = node.members[key]
    return node


def loads(text: str, strict: bool = False) -> Any:
    """With `strict`, comments are all that may go beyond JSON."""
    if _skip(text, 0) == len(text):
        return {}
    try:
        return json.loads(_STRING_OR_COMMENT.sub(lambda m: m[1] or "\n" * m[0].count("\n"), text) if strict else text)
    except ValueError:
        if strict:
            raise
        return _find(text, ()).value


def load(file: Path) -> Any:
    try:
        return loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid("invalid_config", f"{file} is not valid JSON: {error}.") from None


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def put(text: str, path: Sequence[Key], value: Any) -> str:
    """Replace a member, or add it after the others. Its parent must be there."""
    if _skip(text, 0) == len(text):
        text = f"{text}\n{{}}\n".lstrip("\n")
    parent = _find(text, path[:-1])
    unit = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
    last = parent.members.get(path[-1]) or next(reversed(parent.members.values()), None)
    outer = _indent_at(text, parent.start)
    indent = _indent_at(text, last.key_start) if last and "\n" in text[parent.start : last.key_start] else outer + unit
    spelt = json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", f"\n{indent}")
    if last and path[-1] in parent.members:
        return text[: last.start] + spelt + text[last.end :]
    member = f"\n{indent}{json.dumps(path[-1], ensure_ascii=False)}: " if isinstance(path[-1], str) else f"\n{indent}"
    has_comma = last is not None and text.startswith(",", _skip(text, last.end))
    after, end = last.end if last else parent.start + 1, len(text[: parent.end - 1].rstrip())
    before = text[:after] + "," * (last is not None and not has_comma) + text[after:end]
    closing = f"\n{outer}" if not last and "\n" not in text[end : parent.end] else ""
    return f"{before}{member}{spelt}{',' * has_comma}{closing}{text[end:]}"


def remove(text: str, path: Sequence[Key]) -> str:
    parent = _find(text, path[:-1])
    node, others = parent.members[path[-1]], [member for key, member in parent.members.items() if key != path[-1]]
    before, after = text[: node.key_start].rstrip(), text[node.end :]
    if text.startswith(",", comma := _skip(text, node.end)):
        after = text[node.end : comma] + text[comma + 1 :]
    elif others:
        comma = _skip(text, others[-1].end)
        before = before[:comma] + before[comma + 1 :]
    if len(before) == parent.start + 1 and not after.lstrip().startswith("/") and not others:
        return before + after.lstrip()
    # What follows must not end up inside a comment on the line before.
    ends_in_comment = "//" in _STRING_OR_COMMENT.sub(lambda m: "" if m[1] else m[0], before.rpartition("\n")[2])
    return before + "\n" * (ends_in_comment and not after.startswith("\n")) + after
