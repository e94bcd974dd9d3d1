"""Renders docs/reference.md from the operations, and docs/commands.md from the command line's parser."""

import argparse
from collections.abc import Iterator
from typing import Any

from scrubjay.api.operations import OPERATIONS
from scrubjay.cli.arguments import SECTIONS, build_parser

_REFERENCE_HEAD = """# Reference

Generated from the operations. Responses are described at `/openapi.json`, and the command line in \
[Commands](commands.md).

Every operation takes `space`, and every read takes all of these:
"""
_COMMANDS_HEAD = """# Commands

Generated from the command line. Every command takes `--json`, `--space`, `--home` and `--help`. A field such as
`dry_run` is the flag `--dry-run`, and `scope.since` is `--since`. Repeat a flag for a list, and give an object as \
JSON."""
_SHARED = ("space", "project", "cwd", "max_sensitivity", "asked_at", "debug")


def _kind(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if isinstance(schema.get("items"), dict):
        return f"list of {_kind(schema['items'])}"
    bounds = f" {schema['minimum']}-{schema['maximum']}" if {"minimum", "maximum"} <= schema.keys() else ""
    return f"{schema.get('type', 'any')}{bounds}"


def _rows(schema: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", ()) else str(field.get("default", "")).lower()
        meaning = field.get("description", "").replace("|", "\\|").replace("\n", " ")
        yield f"| `{prefix}{name}` | {_kind(field)} | {default} | {meaning} |"
        yield from _rows(field.get("items") or field, f"{prefix}{name}.")


def render_reference(catalogue: dict[str, dict[str, Any]]) -> str:
    head = ["| Field | Type | Default | Meaning |", "|---|---|---|---|"]
    shared = list(_rows({"properties": {name: catalogue["get"]["schema"]["properties"][name] for name in _SHARED}}))
    lines = [_REFERENCE_HEAD, *head, *shared]
    for name, entry in catalogue.items():
        declared = OPERATIONS[name]
        facts = [f"`POST {declared.route}`", f"`memory.{declared.handler.__name__}()`"]
        facts += [f"a file is the {declared.file}"] * bool(declared.file)
        facts += [f"`{method} {route}`" for method, route in declared.also]
        facts += ["MCP tool"] * declared.tool + [f"needs `{declared.permission}`"]
        lines += ["", f"## {name}", "", declared.description, "", " · ".join(facts)]
        known = shared if declared.permission == "read" else shared[:1]
        if rows := [row for row in _rows(entry["schema"]) if row not in known]:
            lines += ["", *head, *rows]
        returned = (field.serialization_alias or name for name, field in declared.response.model_fields.items())
        lines += ["", f"Returns {', '.join(f'`{field}`' for field in returned)}."]
    return "\n".join(lines) + "\n"


def _subcommands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    return {name: command for group in groups for name, command in group.choices.items()}


def _command(words: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    if members := _subcommands(parser):
        for verb, member in members.items():
            yield from _command(f"{words} {verb}", member)
        return
    shown = [
        a for a in parser._actions if a.dest not in ("help", "json", "space", "home") and a.help != argparse.SUPPRESS
    ]
    forms = {"?": "[{}]", "*": "[{}...]", "+": "{}..."}
    values = [forms.get(str(a.nargs), "{}").format(a.metavar or a.dest.upper()) for a in shown if not a.option_strings]
    operation = parser.get_default("operation")
    has_fields = any(action.dest.startswith("field.") for action in shown)
    yield from ("", f"### `{' '.join([words, *values])}`", "")
    yield (
        f"{parser.description}"
        + f" Its flags are the fields of [`{operation}`](reference.md#{operation})." * has_fields
    )
    own = [a for a in shown if a.help and not a.dest.startswith("field.")]
    yield from [""] * bool(own)
    for action in own:
        yield f"- `{', '.join(action.option_strings) or action.metavar}`: {action.help}"


def render_commands() -> str:
    commands = _subcommands(build_parser())
    assert sorted(commands) == sorted(" ".join(SECTIONS.values()).split()), "give each command one section"
    lines = [_COMMANDS_HEAD]
    for section, names in SECTIONS.items():
        lines += ["", f"## {section}"]
        for name in names.split():
            lines += _command(name, commands[name])
    return "\n".join(lines) + "\n"
