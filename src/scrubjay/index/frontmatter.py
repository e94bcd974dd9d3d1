"""Reads a page's frontmatter. Whatever is wrong with it, the body is still read and access fails closed."""

import re
from functools import lru_cache
from typing import Any, NamedTuple, cast

import yaml

from scrubjay.domain import limits
from scrubjay.domain.moments import has_zone, parse_moment, seconds
from scrubjay.domain.view import SENSITIVITIES, Labels, Sensitivity
from scrubjay.domain.yaml_text import checked

PROJECT_KEY, SENSITIVITY_KEY, PRIVATE_KEY = "scrubjay_project", "sensitivity", "scrubjay_private"
LABEL_KEYS = (PROJECT_KEY, SENSITIVITY_KEY, PRIVATE_KEY)

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_LABEL_LINE = re.compile(rf"""(?im)(?:^|[{{,])[ \t]*["']?({"|".join(LABEL_KEYS)})["']?[ \t]*[:=]""")
_NEAR_MISS = re.compile(r"(?:.*\n){0,3}?.{0,8}(?:--|\+\+\+).*\n(?:.*\n)+?[ \t]*(?:---|\+\+\+)")
_NEAR_MISS_CHARS = 4096
_LOOKS_LIKE_A_KEY = re.compile(r"\s*[^\s:#][^:\n]*:(\s|$)")
# Scalars stay text, so that `title: 1.10` and `tags: [no]` mean what they say.
_LOADER = yaml.CBaseLoader


class Frontmatter(NamedTuple):
    # How many it takes up at the top of the page.
    lines: int
    values: dict[str, Any]
    labels: Labels
    problem: str | None

    def text(self, key: str) -> str:
        value = self.values.get(key)
        return value.strip() if isinstance(value, str) else ""

    def texts(self, *keys: str) -> list[str]:
        """A list, or one line with commas."""
        found: list[Any] = []
        for value in map(self.values.get, keys):
            found += value.split(",") if isinstance(value, str) else value if isinstance(value, list) else []
        return [item.strip() for item in found if isinstance(item, str) and item.strip() not in ("", "null", "~")]

    def flag(self, key: str) -> bool:
        return self.text(key).lower() in ("true", "yes", "on")

    def time(self, *keys: str) -> tuple[float | None, bool]:
        """Return the first clear time among these keys, and whether it is without a zone."""
        for key in filter(self.text, keys):
            try:
                return seconds(parse_moment(self.text(key))), not has_zone(self.text(key))
            except ValueError:
                continue
        return None, False


def read_frontmatter(text: str) -> Frontmatter:
    if not (opening := _OPENING.match(text)):
        # A stray key press before the first line, or TOML, must not make a private page public.
        near_miss = _NEAR_MISS.match(text[:_NEAR_MISS_CHARS])
        if near_miss and "```" not in near_miss[0] and _LABEL_LINE.search(near_miss[0]):
            return _broken(near_miss[0], 0, "The frontmatter must be YAML, and begin with --- on the first line.")
        return Frontmatter(0, {}, Labels(), None)
    if closing := _CLOSING.search(text, opening.end(), limits.FRONTMATTER_CHARS):
        return _parse(text[opening.end() : closing.start()], text.count("\n", 0, closing.start()) + 1)
    head = text[opening.end() :]
    if _LOOKS_LIKE_A_KEY.match(head[:1000]) or _LABEL_LINE.search(head):
        return _broken(head, 0, "The frontmatter has no closing ---, or is over the size limit.")
    return Frontmatter(0, {}, Labels(), None)


@lru_cache(maxsize=64)
def _parse(source: str, lines: int) -> Frontmatter:
    try:
        loaded = yaml.load(checked(source), _LOADER) or {}
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"{getattr(error, 'problem', '')} on line {mark.line + 2}" if mark else str(error).splitlines()[0]
        return _broken(source, lines, f"The frontmatter is not valid YAML: {cause}.")
    if not isinstance(loaded, dict):
        # Prose between two rules.
        return _broken(source, 0, None)
    values = {key.lower(): value for key, value in loaded.items()}
    mentioned = [key.lower() for key in _LABEL_LINE.findall(source)]
    for key in LABEL_KEYS:
        if mentioned.count(key) > (key in values) or not isinstance(values.get(key, ""), str):
            return Frontmatter(lines, values, Labels(sealed=True), _sealed(f"`{key}` must be one value, given once."))
    read = Frontmatter(lines, values, Labels(), None)
    sensitivity = read.text(SENSITIVITY_KEY).lower() or "low"
    labels = Labels(read.text(PROJECT_KEY) or None, cast(Sensitivity, sensitivity), read.text(PRIVATE_KEY) or None)
    if sensitivity not in SENSITIVITIES:
        problem = f"`sensitivity: {sensitivity[:40]}` is not one of {', '.join(SENSITIVITIES)}."
        return Frontmatter(lines, values, Labels(labels.project, sealed=True), _sealed(problem))
    return read._replace(labels=labels)


def _broken(source: str, lines: int, problem: str | None) -> Frontmatter:
    if _LABEL_LINE.search(source):
        return Frontmatter(lines, {}, Labels(sealed=True), _sealed(problem or "The frontmatter is not a mapping."))
    return Frontmatter(lines, {}, Labels(), problem)


def _sealed(problem: str) -> str:
    return f"{problem} Only the owner can see this page until its labels can be read."
