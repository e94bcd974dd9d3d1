"""What a coding agent's tool call did: read or edited a file, ran a command, failed or passed."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from scrubjay.domain.episode import field_text
from scrubjay.domain.tool_words import json_object

_CALL = re.compile(r"([\w.-]+)(?:: ?|\()(.*)", re.DOTALL)
_READERS = re.compile(r"(?i)^(?:view|read|open|cat|head|tail|less|nl)(?:_?file)?$")
_EDITORS = re.compile(r"(?i)edit|write|replace|create|insert|patch")
_SHELLS = re.compile(r"(?i)bash|shell|exec|terminal|command|^run$")
_PATH = re.compile(r"(?<![\w:/.-])[\w./~-]*[\w-]\.[A-Za-z]\w{0,7}(?![\w/(])")
_PATCHED = re.compile(r"^(?:\*\*\* (?:Update|Add|Delete) File: |\+\+\+ b/)(\S+)", re.MULTILINE)
_REDIRECT = re.compile(r"(?:>>?|\btee(?: -a)?) *([\w./~-]+\.\w+)")
# The program that is run, after any variables and wrappers. An argument that names a test is no test run.
_TESTS = re.compile(
    r"(?:\w+=\S* +|(?:timeout +\S+|time|env|sudo|npx|uvx|bundle exec|(?:uv|poetry|coverage) run|(?:ba|z)?sh|-[\w-]+) +"
    r"|(?:\S*/)?python[\d.]* +)*['\"]?(?:\S*/)?"
    r"(?:pytest|unittest|runtests|tox|jest|vitest|rspec|(?:npm|pnpm|yarn|go|cargo|mvn|make|manage\.py) (?:run )?test"
    r"|test_\w+\.py|\w+_test\.py)\b"
)
_EXIT = re.compile(r"(?i)exit(?:ed with)? (?:code|status):? ?(-?\d+)")
_FAILURE = re.compile(
    r"^(?:Traceback \(most|FAIL(?:ED)?\b|ERROR\b|[\w. ]{0,30}Error:|error(?:\[\w+\])?:|fatal:)"
    r"|\b[1-9]\d* (?:failed|errors?)\b"
    r"|command not found|No such file or directory",
    re.MULTILINE,
)
_COMMAND_CHARS = 2000
STATUS_KEYS = ("exit", "exit_code", "returncode", "failed")


def tool_call(action: Any) -> tuple[str, Mapping[str, Any]]:
    """The tool and its arguments. A bare command line has no tool."""
    if isinstance(action, dict):
        tool = str(action.get("tool") or action.get("name") or "")
        arguments = next((action[key] for key in ("input", "arguments", "args") if key in action), action)
    else:
        tool, arguments = match.groups() if (match := _CALL.match(field_text(action))) else ("", field_text(action))
    if isinstance(arguments, str) and arguments.startswith("{"):
        # A log may cut a long call short.
        arguments = json_object(arguments) or dict(re.findall(r'"(command|path|file_path)": ?"([^"]*)', arguments))
    return tool, arguments if isinstance(arguments, dict) else {"command": arguments}


def is_shell(tool: str) -> bool:
    """Return whether a tool of this name runs commands. A bare command line has no tool."""
    return not tool or bool(_SHELLS.search(tool))


def command_line(arguments: Mapping[str, Any]) -> str:
    command = arguments.get("command") or arguments.get("cmd") or ""
    return " ".join(map(str, command)) if isinstance(command, list) else str(command)


def coding_events(step: Mapping[str, Any], open_file: str | None) -> Iterator[tuple[str, str]]:
    """`open_file` is the last one read, which some editors change without naming it."""
    tool, arguments = tool_call(step["action"])
    command = command_line(arguments)
    path = next((str(arguments[key]) for key in ("path", "file_path", "filePath", "file") if arguments.get(key)), None)
    went_wrong = failed(step)
    if path and not _SHELLS.search(tool):
        reads = _READERS.match(command or tool) or _READERS.match(tool)
        refused = went_wrong and field_text(step.get("observation"))[:5].lower() == "error"
        if (reads or _EDITORS.search(f"{tool} {command}")) and not refused:
            yield "read" if reads else "edited", path
        return
    yield from (("edited", name) for name in _PATCHED.findall(command or str(arguments.get("input", ""))))
    runs = []
    # The body of a here-document is no command, but the rest of the line that opens it is.
    script = command[:_COMMAND_CHARS].partition("<<")[0] + " " + command[:300].partition("\n")[0].partition("<<")[2]
    for part in re.split(r"&&|\|\||[;|\n]", script)[:20]:
        program, _, rest = part.strip().partition(" ")
        in_place = program == "sed" and " -i" in part
        yield from (("edited", name) for name in _REDIRECT.findall(part))
        if program in ("create", "edit", "insert", "touch") or in_place:
            named = _PATH.findall(rest)[-1:] if program not in ("edit", "insert") or not open_file else [open_file]
            yield from (("edited", name) for name in named)
            if not tool:
                return
        elif (_READERS.match(program) or program == "sed") and ">" not in part:
            yield from (("read", name) for name in _PATH.findall(rest))
        if program not in ("cd", ""):
            runs.append(part.strip())
    if runs and is_shell(tool):
        names = dict.fromkeys([runs[0][:200], *(run.partition(" ")[0] for run in runs), *_PATH.findall(runs[0])[:2]])
        tested = any(map(_TESTS.match, runs))
        for name in (*names, *["tests"] * tested):
            yield from (("ran", name), ("failed" if went_wrong else "passed", name))


def failed(step: Mapping[str, Any]) -> bool:
    info, output = step.get("info") or {}, field_text(step.get("observation"))
    code = next((info[key] for key in STATUS_KEYS if info.get(key) is not None), None)
    if code is not None:
        return code not in (0, "0")
    if (stated := _EXIT.search(output[-300:])) and stated[1] != "0":
        return True
    return bool(_FAILURE.search(output[:1000]) or _FAILURE.search(output[-1500:]))
