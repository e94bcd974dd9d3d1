"""Finds what a tool call holds besides a tool's output: the user's answers and refusals, plans and subagents' reports.

Output must not pass for the user's words. So an answer counts only from a host's own question tool, and a refusal
only where the host's phrase is the very start of an error that no command or server can have written.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

Said = list[tuple[str, str]]

_PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode", "mcp__conductor__ExitPlanMode")
_REPORT_TOOLS = ("Task", "Agent", "task", "delegate_task", "subagent")
# Codex's tools that wait for subagents. They may have a namespace.
_WAITING = re.compile(r"(?:(?:multi_agent\w*|collaboration)__)?wait(?:_agent)?")
_NO_REPORT = ("Async agent launched", "Spawned successfully", '{"status": "dispatched"')

_REJECTED = "The tool use was rejected (eg. if it was a file edit, the new_string was NOT written to the file)."
_BEFORE_A_REASON = (
    f"The user doesn't want to proceed with this tool use. {_REJECTED} To tell you how to proceed, the user said:\n",
    f"Permission for this tool use was denied. {_REJECTED} The user said:\n",
)
OPENCODE_REFUSAL = "The user rejected permission to use this specific tool call with the following feedback: "
# opencode's tools that fail only in its own words. For `bash`, capture notes a refusal in `info.refused`.
_OPENCODE_TOOLS = ("edit", "multiedit", "write", "patch", "apply_patch", "read", "glob", "grep", "list", "webfetch")
# What Claude Code says in the user's name, in place of a reason or after it.
_NO_REASON, _AFTER_A_REASON = "The user wants to clarify these questions.", "\n\nNote: The user's next message may"
_REFUSAL = re.compile(
    # Claude Code
    r"(?:<tool_use_error>)?(?:The user doesn't want to (?:proceed with this tool use|take this action)"
    r"|\[Request interrupted|\[Tool call skipped|Permission (?:for this (?:tool use|action) (?:was|has been) denied"
    r"|to use \S+ (?s:.*)has been denied)|Claude requested permissions to |This command requires approval"
    r"|Sibling tool call errored|Cancelled: parallel tool call|Exit code \d+\n\[Request interrupted by user)"
    # opencode
    r"|The user (?:rejected permission to use|has specified a rule which prevents|dismissed this question)"
    r"|Tool execution aborted"
    # Pi and OpenClaw
    r"|(?:Operation|Command) aborted$|Tool execution was blocked|Skipped due to queued user message|Exec denied \("
    # Hermes
    r'|\{(?:"output": "", "exit_code": -1, |"status": "error", )?"error": "(?:BLOCKED|Tool execution cancelled)'
)
# Codex does not mark these as failed, and neither did capture mark any call of Hermes.
_UNMARKED_REFUSAL = re.compile(
    r"(?:exec command |patch )?rejected by user|(?:Wall time: [\d.]+ seconds\n)?(?:command )?aborted by user"
    r"|(?:exec_command|execution error)[^\n]{0,2000}Rejected\(\\?\"(?:exec command )?rejected by user"
    r"|\[Tool execution (?:cancelled|skipped) — "
    r'|\{"output": "", "exit_code": -1, "error": "BLOCKED'
)
_HERMES_REASON = re.compile(r'(?s)BLOCKED: \w+ denied by user\. Reason given by the user: "(.*)"\. The user has NOT')
_ANSWERED = ("User has answered your questions: ", "Your questions have been answered: ", "The user answered: ")
_AFTER_ANSWERS = re.compile(r"\. (?:You can now continue with|Read the answers carefully)")
_PREVIEW, _CUT = " selected preview:\n", "[…]\n"
_NOTE = re.compile(r'(?<=[")])(?: user)? notes: ')
_MOST_QUESTIONS = 50


def users_words(step: Mapping[str, Any]) -> Said:
    """Return the user's answers, each with its question, or the reason for a refusal, with ""."""
    tool, arguments, output = _parts(step)
    info = step.get("info") or {}
    if "exit" in info:
        return []
    if tool == "terminal" and _UNMARKED_REFUSAL.match(output):
        reason = _HERMES_REASON.match(str(json_object(output).get("error")))
        said = [("", reason[1])] if reason else []
    elif _has_failed(step):
        said = _reason(output, tool, bool(info.get("refused")))
    else:
        said = _ANSWERS[tool](arguments, output) if tool in _ANSWERS else []
    return [(question, words.strip()) for question, words in said if words.strip()]


def quotes_the_user(step: Mapping[str, Any], quote: str) -> bool:
    """Tell whether a quote lies wholly within the user's words in a tool call, whatever its case and spacing."""
    wanted = " ".join(quote.casefold().split())
    return bool(wanted) and any(wanted in " ".join(words.casefold().split()) for _, words in users_words(step))


def was_refused(step: Mapping[str, Any]) -> bool:
    """Tell whether the user or the host declined or interrupted the call, so that it is no real failure."""
    output = _parts(step)[2]
    return bool(_UNMARKED_REFUSAL.match(output) or (_has_failed(step) and _REFUSAL.match(output)))


def plan_of(step: Mapping[str, Any]) -> str:
    """Return the plan that the call put before the user, or "". `was_refused` tells whether they declined it."""
    tool, arguments, output = _parts(step)
    if tool not in _PLAN_TOOLS:
        return ""
    # The approval has the plan as the user may have edited it.
    approved = output.partition("\n## Approved Plan")[2].partition("\n")[2] if not _has_failed(step) else ""
    proposed = arguments.get("plan")
    return (proposed if isinstance(proposed, str) and (not approved or _CUT in approved) else approved).strip()


def is_report(step: Mapping[str, Any]) -> bool:
    """Tell whether the step's observation is a subagent's report."""
    tool, _, output = _parts(step)
    if not output or _has_failed(step) or was_refused(step):
        return False
    if tool in ("TaskOutput", "AgentOutputTool"):
        return "_agent</task_type>" in output[:300] and "<output>" in output
    if _WAITING.fullmatch(tool):
        return output.startswith('{"status":') and '"completed":' in output
    return tool in _REPORT_TOOLS and not output.startswith(_NO_REPORT)


def addresses_the_user(tool: str) -> bool:
    """Tell whether the tool puts a question or a plan before the user."""
    return tool in _ANSWERS or tool in _PLAN_TOOLS


def _parts(step: Mapping[str, Any]) -> tuple[str, Mapping[str, Any], str]:
    action, output = step.get("action"), step.get("observation")
    if not isinstance(action, dict):
        return "", {}, ""
    arguments = action.get("input")
    return (
        str(action.get("tool")),
        arguments if isinstance(arguments, dict) else {},
        output if isinstance(output, str) else "",
    )


def _has_failed(step: Mapping[str, Any]) -> bool:
    return bool((step.get("info") or {}).get("failed"))


def json_object(text: str) -> dict[str, Any]:
    """Return the JSON object that a result begins with, or an empty one."""
    try:
        # Hermes may add advice after the JSON.
        value, _ = json.JSONDecoder().raw_decode(text)
        if "\\ud" in text.lower():
            # An escape may be half of a character, which can be neither stored nor sent.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _questions(arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    asked = arguments.get("questions")
    return [item for item in asked[:_MOST_QUESTIONS] if isinstance(item, dict)] if isinstance(asked, list) else []


def _reason(output: str, tool: str, is_noted: bool) -> Said:
    if output.startswith(OPENCODE_REFUSAL):
        return [("", output.removeprefix(OPENCODE_REFUSAL))] if is_noted or tool in _OPENCODE_TOOLS else []
    # Claude Code's own tools are named like this, and it puts the exit code before a failed command's output.
    for phrase in _BEFORE_A_REASON if tool[:1].isupper() and tool.isalpha() else ():
        if output.startswith(phrase) and not output.startswith(_NO_REASON, len(phrase)):
            return [("", output[len(phrase) :].partition(_AFTER_A_REASON)[0])]
    return []


def _quoted_answers(arguments: Mapping[str, Any], output: str) -> Said:
    """Claude Code and opencode write `"question"="answer", …` and escape nothing, so the questions mark the places."""
    if not output.startswith(_ANSWERED):
        return []
    if endings := list(_AFTER_ANSWERS.finditer(output)):
        output = output[: endings[-1].start()]
    for preview in _previews(arguments):
        output = output.replace(_PREVIEW + preview, "")
    places, position = [], 0
    for question in (str(item.get("question")) for item in _questions(arguments)):
        if (start := output.find(opening := f'"{question}"=', position)) >= 0:
            position = start + len(opening)
            places.append((question, start, position))
    ends = [start for _, start, _ in places[1:]] + [len(output)]
    return [(question, _answer(output[start:end])) for (question, _, start), end in zip(places, ends, strict=False)]


def _previews(arguments: Mapping[str, Any]) -> list[str]:
    lists = (options for item in _questions(arguments) if isinstance(options := item.get("options"), list))
    previews = (option.get("preview") for options in lists for option in options if isinstance(option, dict))
    return [preview for preview in previews if isinstance(preview, str) and preview][:_MOST_QUESTIONS]


def _answer(text: str) -> str:
    # A preview is the model's own, and so is a question that was cut or redacted and thus not found.
    text = text.partition(_CUT)[0].partition(_PREVIEW)[0]
    if '"="' in text:
        text = text.partition(', "')[0]
    chosen, *notes = _NOTE.split(text.removesuffix(", "), maxsplit=1)
    chosen = chosen[1:].removesuffix('"').strip() if chosen.startswith('"') and chosen != '"Unanswered"' else ""
    return "\n".join(dict.fromkeys([chosen, *map(str.strip, notes)]))


def _numbered_answers(arguments: Mapping[str, Any], output: str) -> Said:
    """Conductor numbers the answers in the order of the questions."""
    if not output.startswith("User responses:\n1. "):
        return []
    said, rest = [], output.removeprefix("User responses:\n1. ")
    for following, item in enumerate(_questions(arguments), 2):
        answer, _, rest = rest.partition(f"\n{following}. ")
        said.append((str(item.get("question")), answer))
    return said


def _codex_answers(arguments: Mapping[str, Any], output: str) -> Said:
    answers, said = json_object(output).get("answers"), []
    for item in _questions(arguments) if isinstance(answers, dict) else ():
        given = answers.get(str(item.get("id"))) if answers else None
        if isinstance(given, dict) and isinstance(parts := given.get("answers"), list):
            said.append((str(item.get("question")), "\n".join(str(p).removeprefix("user_note: ") for p in parts)))
    return said


def _hermes_answer(arguments: Mapping[str, Any], output: str) -> Said:
    answer = json_object(output).get("user_response")
    # Where nobody answers, Hermes does, in brackets or with a fixed sentence.
    if not isinstance(answer, str) or answer.startswith(("[", "The user did not provide a response")):
        return []
    return [(str(arguments.get("question") or ""), answer)]


_ANSWERS = {
    "AskUserQuestion": _quoted_answers,
    "question": _quoted_answers,
    "mcp__conductor__AskUserQuestion": _numbered_answers,
    "request_user_input": _codex_answers,
    "clarify": _hermes_answer,
}
