"""Reads the steps of a coding conversation as the parts of turns: a request, what was done, and how it ended."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from scrubjay.domain.coding import coding_events, command_line, failed, is_shell, tool_call
from scrubjay.domain.episode import field_text, is_tool_output, plain_role, step_text
from scrubjay.domain.logs import error_lines
from scrubjay.domain.routines import QUOTED
from scrubjay.domain.text import split
from scrubjay.domain.tool_words import is_report, plan_of, users_words, was_refused
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.index.paragraphs import paragraphs
from scrubjay.index.rows import Kind

# Comes between a command and what the agent said that it was for. Its two spaces tell it from a script's own comment.
PURPOSE = "\n#  "

_CODING_HOSTS = ("claude-code", "codex", "opencode", "pi")
# These also run commands and keep notes amid personal chat, in conversations that may go on for months.
_CHAT_HOSTS, _OPENING_LINES = ("openclaw", "hermes"), 100
_OUTPUT_TOKENS = 400
_COMMAND_CHARS, _ERROR_CHARS, _QUESTION_CHARS = 400, 600, 160
_DOCUMENT_CHARS, _DOCUMENT_HEADINGS = 800, 2
# Commands that only look around teach nothing, and an error in their output is one that they were shown.
_LOOKS = re.compile(
    r"(?:rtk )?(?:cd|ls|cat|head|tail|grep|rg|find|fd|wc|echo|pwd|sed -n|nl|tree|which|sleep|diff|stat|sort|uniq|cut|tr"
    r"|awk|jq|true|xargs (?:grep|wc|cat|ls)|git (?:-C \S+ )?(?:status|diff|log|show|branch(?= -[avr-]|$)|blame|grep"
    r"|ls-files|ls-tree|rev-parse))(?![\w-])"
)
_BETWEEN_COMMANDS = re.compile(r"&&|\|\|?|[;\n]")
# These were right once, and may do harm if they are taken for a recipe.
_TIDIES = re.compile(r"(?:p?kill|mkdir|mv|cp|git add|rm(?!.*&&))\b")
_TRIMMING = re.compile(r"(?: 2>&1)?(?: \| (?:head|tail) -(?:n ?)?\d+)?$")
_EXIT_STATUS = re.compile(r"(?im)^\(?(?:command )?exit(?:ed with)? (?:code|status):? -?\d+\)?$")
# What a task runner adds to any error.
_ONLY_SAYS_IT_FAILED = re.compile(
    r"(?i)\b(?:task|run|script|command|process)\b.{0,80}\b(?:failed|exited|with exit code)(?: with(?: exit)?)?"
    r"[ (]*(?:code )?\d*[).]?$|^FAIL\s+\S+\s+[\d.]+s$|^make\S* \*\*\* .*Error \d+$"
    r"|(?:errors|warnings) were emitted|ELIFECYCLE"
)
_STATES_A_CHANGE = re.compile(r"\b(?:git commit|gh pr create|glab mr create)\b")
_MESSAGE = re.compile(
    r"""(?:\$\(cat|-F -|-file -) <<-? ?['"]?(\w+)['"]?\n(?P<document>.*?)(?:\n[ \t]*+\1\b|\Z)"""
    r"""|(?:-a?m|--title|--body) (["'])(?!\$\()(?P<quoted>.*?)(?<!\\)\3""",
    re.DOTALL,
)
_SIGNATURE = re.compile(r"(?im)^.{0,8}(?:co-authored-by:|signed-off-by:|generated with ).*$")


class Part(NamedTuple):
    kind: Kind
    text: str
    # Words that find it besides its own.
    heading: str = ""
    # Set where the words are not those of the step's own role.
    role: str | None = None


def shows_work(agent: str | None, step: Mapping[str, Any], line: int) -> bool:
    """Return whether this step, on this line of its episode, makes that a coding conversation."""
    if agent in _CODING_HOSTS:
        return True
    # The steps of a trajectory have no role.
    if line > _OPENING_LINES or not (step.get("action") and plain_role(step.get("role")) == "assistant"):
        return False
    events = list(coding_events(step, None))
    if agent in _CHAT_HOSTS:
        return any(
            (event == "edited" and not name.endswith(".md")) or event == "failed" or name in ("git", "tests")
            for event, name in events
        )
    return any(event in ("ran", "edited") for event, _ in events)


def parts_of(step: Mapping[str, Any]) -> Iterator[Part]:
    """Yield a step's parts. A tool call's begin with the call as it is stored."""
    role = plain_role(step.get("role"))
    if role not in ("user", "assistant"):
        yield from _stored(step)
        return
    if step.get("action") or is_tool_output(step):
        yield from _stored({**step, "text": None})
        yield from _of_a_call(step) if step.get("action") else ()
    text = without_wrappers(step.get("text") or "", role)
    yield from _of_the_user(text) if role == "user" else _prose(text, Kind.REPLY)


def answers_in(step: Mapping[str, Any]) -> list[str]:
    """Return what the user said through a tool. An answer such as "Postgres" needs its question beside it."""
    return [
        f"{answer} (when asked: {question[:_QUESTION_CHARS]})" if question else answer
        for question, answer in users_words(step)
    ]


def error_text(output: str, errors: list[str]) -> str:
    """Return the part of a failed command's output that tells its error from others, given its error lines."""
    telling = [line for line in errors if not _ONLY_SAYS_IT_FAILED.search(line[-_QUESTION_CHARS:])]
    return "\n".join(telling)[:_ERROR_CHARS] or _EXIT_STATUS.sub("", output).strip()[-_ERROR_CHARS:]


def bare_command(command: str) -> str:
    """Return a command without its purpose, its here-document and the trimming of its output."""
    return _TRIMMING.sub("", command.partition(PURPOSE)[0].partition("<<")[0].strip())


def change_message(command: str) -> str | None:
    """Return the message of the commit or pull request that a command makes, or None if it makes neither."""
    if not (change := _STATES_A_CHANGE.search(command)):
        return None
    parts = (found["document"] or found["quoted"] or "" for found in _MESSAGE.finditer(command, change.end()))
    return _SIGNATURE.sub("", "\n".join(parts))


def _stored(step: Mapping[str, Any]) -> Iterator[Part]:
    return (Part(Kind.OUTPUT, piece) for _, piece in split(step_text(step), _OUTPUT_TOKENS))


def _prose(text: str, kind: Kind) -> Iterator[Part]:
    return (Part(Kind.CODE if is_code else kind, words, heading) for words, heading, is_code in paragraphs(text))


def is_document(text: str) -> bool:
    """Return whether a user's message is a plan or another document that they pasted."""
    if len(text) <= _DOCUMENT_CHARS:
        return False
    return len({paragraph.heading for paragraph in paragraphs(text)} - {""}) >= _DOCUMENT_HEADINGS


def _of_the_user(text: str) -> Iterator[Part]:
    parts, is_plan = list(_prose(text, Kind.REQUEST)), is_document(text)
    for part in parts:
        if is_plan:
            yield part._replace(kind=Kind.PLAN) if part.kind == Kind.REQUEST else part
        elif part.kind == Kind.CODE or "\n" in part.text or len(parts) > 1:
            yield part._replace(kind=Kind.PASTED) if error_lines(part.text) else part
        else:
            yield part


def _of_a_call(step: Mapping[str, Any]) -> Iterator[Part]:
    for answer in answers_in(step):
        yield from (part._replace(role="user") for part in _of_the_user(answer))
    yield from _prose(plan_of(step), Kind.PLAN)
    if was_refused(step):
        return
    tool, arguments = tool_call(step["action"])
    output = field_text(step.get("observation"))
    if is_report(step):
        yield from (part for part in _prose(output, Kind.REPORT) if part.kind == Kind.REPORT)
    if not (step.get("info") or {}).get("failed"):
        edited = dict.fromkeys(path for event, path in coding_events(step, None) if event == "edited")
        yield from (Part(Kind.EDIT, path) for path in edited)
    if is_shell(tool) and (command := command_line(arguments).strip()):
        yield from _of_a_command(step, command, output, field_text(arguments.get("description")))


def _of_a_command(step: Mapping[str, Any], command: str, output: str, purpose: str) -> Iterator[Part]:
    line = command.partition("<<")[0].strip()
    stages = filter(None, map(str.strip, _BETWEEN_COMMANDS.split(QUOTED.sub("", line))))
    if all(map(_LOOKS.match, stages)):
        return
    # A pipe hides a command's exit status, so its output has a say.
    if (errors := error_lines(output)) or failed(step):
        yield Part(Kind.ERROR, error_text(output, errors))
    elif (message := change_message(command)) is not None:
        yield from _prose(message, Kind.COMMIT)
    elif not _TIDIES.match(line) and line == command and len(command) <= _COMMAND_CHARS:
        # Its output was trimmed for the agent's own eyes, which is no part of how the thing is done.
        command = bare_command(command)
        yield Part(Kind.COMMAND, f"{command}{PURPOSE}{purpose[:_QUESTION_CHARS]}" if purpose else command)
