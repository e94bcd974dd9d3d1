"""A host's settings file, in JSON, TOML or YAML. An edit keeps its comments, and changes nothing else in it."""

import copy
import difflib
import io
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from scrubjay.domain.errors import Invalid
from scrubjay.hosts import json_text
from scrubjay.hosts.json_text import Key

ABSENT: Any = object()
# The settings of other hosts must be plain JSON.
_JSON5 = ("opencode.json", "opencode.jsonc", "openclaw.json")


class Config:
    def __init__(self, file: Path, text: str) -> None:
        self.file, self.text = file, text
        self._kind = {".toml": "TOML", ".yaml": "YAML"}.get(file.suffix, "JSON")
        self._values = self._parse(text)

    def refusal(self, cause: str) -> Invalid:
        return Invalid("invalid_config", f"{self.file} {cause}. It was left as it is.")

    def _parse(self, text: str) -> dict[str, Any]:
        import yaml

        from scrubjay.domain.yaml_text import checked

        try:
            if self._kind == "JSON":
                values = json_text.loads(text, strict=self.file.name not in _JSON5)
            else:
                values = (
                    tomllib.loads(text) if self._kind == "TOML" else yaml.load(checked(text), yaml.CSafeLoader) or {}
                )
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            raise self.refusal(f"is not valid {self._kind}: {' '.join(str(error).split())}") from None
        if not isinstance(values, dict):
            raise self.refusal("does not hold settings by name")
        return values

    def get(self, *path: Key) -> Any:
        try:
            return reduce(getitem, path, self._values)  # type: ignore[arg-type]
        except (LookupError, TypeError):
            return ABSENT

    def put(self, path: Sequence[Key], value: Any) -> None:
        """ABSENT removes it. Its parent must be there."""
        expected = copy.deepcopy(self._values)
        _assign(expected, path, value)
        if self._kind == "JSON":
            text = json_text.remove(self.text, path) if value is ABSENT else json_text.put(self.text, path, value)
        elif self._kind == "YAML":
            text = self._with_yaml(path, value)
        else:
            text = self._with_toml(path, value, expected)
        text = text if self._kind == "JSON" else _with_lost_comments(self.text, text)
        if _without_empty(values := self._parse(text)) != _without_empty(expected):
            raise self.refusal(f"cannot be edited at {'.'.join(map(str, path))} without changing other settings")
        self.text, self._values = text, values

    def _with_toml(self, path: Sequence[Key], value: Any, expected: dict[str, Any]) -> str:
        """Among dotted keys and inside an inline table, a table has to be inline."""
        import tomlkit

        inline = tomlkit.inline_table()
        inline.update(value if isinstance(value, dict) else {})
        for form in (value, inline):
            with suppress(ValueError):
                _assign(document := tomlkit.parse(self.text), path, form)
                if _without_empty(tomllib.loads(document.as_string())) == _without_empty(expected):
                    return document.as_string()
        return self.text

    def _with_yaml(self, path: Sequence[Key], value: Any) -> str:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        editor, stream = YAML(), io.StringIO()
        editor.preserve_quotes, editor.width, editor.explicit_start = True, 1 << 20, self.text.startswith("---")
        if re.search(r"(?m)^.*\bnull\b", self.text):
            editor.representer.add_representer(
                type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null")
            )
        nested = re.search(r"(?m)^\w.*:\s*\n(?:\s*#.*\n)*( +)\w", self.text)
        listed = re.search(r"(?m)^( *)\w.*:\s*\n\1( *)- ", self.text)
        offset = len(listed[2]) if listed else 0
        editor.indent(mapping=len(nested[1]) if nested else 2, sequence=offset + 2, offset=offset)
        try:
            document = editor.load(self.text)
        except YAMLError as error:
            raise self.refusal(f"is not valid YAML: {' '.join(str(error).split())}") from None
        # A file of comments alone loads as nothing.
        comments, document = (f"{self.text}\n".lstrip("\n"), {}) if document is None else ("", document)
        if len(path) > 1 and self.get(*path) is ABSENT and isinstance(self.get(*path[:-1]), dict):
            # At the end, it would stand under the comment that heads the next section.
            parent: Any = reduce(getitem, path[:-1], document)
            parent.insert(0, path[-1], value)
        else:
            _assign(document, path, value)
        editor.dump(document, stream)
        return comments + stream.getvalue()


def _with_lost_comments(before: str, after: str) -> str:
    """Both libraries take the comments below a table to be part of it, and remove them with it."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lost = Counter(map(str.strip, old)) - Counter(map(str.strip, new))
    if any(line.startswith("#") for line in lost):
        for tag, first, last, _, end in reversed(difflib.SequenceMatcher(None, old, new).get_opcodes()):
            comments = [line for line in old[first:last] if line.lstrip().startswith("#") and lost[line.strip()]]
            new[end:end] = comments * (tag != "equal")
    return "".join(new)


def _assign(document: Any, path: Sequence[Key], value: Any) -> None:
    parent = reduce(getitem, path[:-1], document)
    if value is ABSENT:
        del parent[path[-1]]
    elif path[-1] == len(parent):
        parent.append(value)
    else:
        parent[path[-1]] = value


def _without_empty(value: Any) -> Any:
    """A TOML table that only held others goes with the last of them."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, item in value.items() if (kept := _without_empty(item)) != {}}
