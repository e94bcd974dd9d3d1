"""A claim is one list item that ends in our comment. Any text survives the trip to that line and back."""

import re
import secrets
import unicodedata
from dataclasses import dataclass, fields
from urllib.parse import unquote

from scrubjay.domain.moments import format_moment, parse_moment

MARK = re.compile(r"<!-- sj ([^<>\n]*?) ?-->")
BULLET = re.compile(r"[ \t>]*(?:[-*+]|\d{1,9}[.)])[ \t]+")

# The relations that record a succession, where a shared key does not.
SUPERSEDES, SUPERSEDED_BY = "supersedes", "superseded_by"

_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_ENTITY = r"&(?:lt|gt|amp|#\d{1,7});"
_BREAKS_THE_LINE = rf"(?={_ENTITY})&|<(?=!--|br>)|(?<=--)>|[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]"
_ESCAPED_IN_CODE = re.compile(_BREAKS_THE_LINE)
_ESCAPED_IN_PROSE = re.compile(rf"{_BREAKS_THE_LINE}|<(?=[!/?A-Za-z])")
_CODE_SPAN = re.compile(r"((?<![`\\])`[^`]+`(?!`))")
_OPENS_A_BLOCK = re.compile(r"(#{1,6}|[-+*]|\d{1,9}[.)])(\s|$)|>|```|~~~|\[[^\]]*\]:|\s")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": "<br>"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE = re.compile(rf"{_ENTITY}|<br>")
_UNSAFE_IN_VALUE = re.compile(r"[^\w.:/+@#~-]|(?<=-)-")


@dataclass(frozen=True, slots=True)
class Claim:
    """The fields after `text` are the comment's fields. One that has its default is not written."""

    text: str
    id: str
    kind: str = "fact"
    key: str = ""
    status: str = "active"
    # Who stands behind it: user, agent, inferred, self or external.
    by: str = "user"
    confidence: str = ""
    since: str = ""
    until: str = ""
    # The first few pieces of evidence. The journal has them all.
    src: tuple[str, ...] = ()
    # Typed relations, each as `predicate:target`.
    rel: tuple[str, ...] = ()
    # Other words by which it is found.
    terms: tuple[str, ...] = ()
    pinned: str = ""
    # "true" if it was said to hold in every project.
    everywhere: str = ""
    # Fields that a later version wrote, kept as they are.
    other: tuple[str, ...] = ()

    @property
    def is_current(self) -> bool:
        return self.status in ("active", "contested")

    def related(self, predicate: str) -> str | None:
        """Return the target of its first relation with this predicate."""
        relations = (relation.partition(":") for relation in self.rel)
        return next((target for name, _, target in relations if name == predicate), None)

    def line(self) -> str:
        return f"- {escape(self.text)} {self.mark()}"

    def mark(self) -> str:
        parts = [
            f"{name}={','.join(map(_quote, value)) if isinstance(value, tuple) else _quote(value)}"
            for name, default in _DEFAULTS.items()
            if (value := getattr(self, name)) != default
        ]
        return f"<!-- sj {' '.join([*parts, *self.other])} -->"


_DEFAULTS = {field.name: field.default for field in fields(Claim) if field.name not in ("text", "other")}


def gist(text: str) -> str:
    """What a statement and its repeat share, whatever their letter case, spacing and last full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".!。 ")


def is_claim_id(name: str) -> bool:
    return name.startswith("clm_") and "/" not in name and "." not in name


def new_id(prefix: str) -> str:
    number = secrets.randbits(60)
    return prefix + "".join(_ID_ALPHABET[number >> shift & 31] for shift in range(0, 60, 5))


def parse_claim(item: str) -> Claim | None:
    """Read a list item, which an editor may have wrapped over several lines."""
    bullet, marks = BULLET.match(item), list(MARK.finditer(item))
    if not bullet or not marks:
        return None
    values: dict[str, str | tuple[str, ...]] = {}
    other = []
    for part in marks[-1][1].split():
        name, _, value = part.partition("=")
        if name not in _DEFAULTS:
            other.append(part)
        elif _DEFAULTS[name] == ():
            values[name] = tuple(map(unquote, value.split(",")))
        else:
            values[name] = _read_time(value) if name in ("since", "until") else unquote(value)
    if not values.get("id"):
        return None
    # People also type after the comment, which their editor may hide.
    typed = f"{item[bullet.end() : marks[-1].start()]}\n{item[marks[-1].end() :]}"
    text = " ".join(filter(None, (line.strip(" \t") for line in typed.split("\n"))))
    return Claim(text=unescape(text), other=tuple(other), **values)  # type: ignore[arg-type]


def escape(text: str) -> str:
    """Text as one line of Markdown that opens no comment, tag or block."""
    pieces = _CODE_SPAN.split(text)
    line = "".join(
        (_ESCAPED_IN_CODE if index % 2 else _ESCAPED_IN_PROSE).sub(_escape_match, piece)
        for index, piece in enumerate(pieces)
    )
    return f"&#{ord(line[0])};{line[1:]}" if _OPENS_A_BLOCK.match(line) else line


def unescape(line: str) -> str:
    return _ESCAPE.sub(_unescape_match, line)


def _escape_match(match: re.Match[str]) -> str:
    return _ESCAPES.get(match[0]) or f"&#{ord(match[0])};"


def _unescape_match(match: re.Match[str]) -> str:
    if match[0] in _UNESCAPES:
        return _UNESCAPES[match[0]]
    code = int(match[0][2:-1])
    return chr(code) if code < 0xD800 else match[0]


def _quote(value: str) -> str:
    return _UNSAFE_IN_VALUE.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), value)


def _read_time(value: str) -> str:
    try:
        return format_moment(parse_moment(value))
    except ValueError:
        return ""
