"""Finds the lines of a log that state errors."""

import re

# An error is stated early in its line. The limit also keeps the patterns' time linear in the log.
_LINE_CHARS = 400
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
# Hermes and Codex may give a command's output as a JSON string, which does not parse once it is cut.
_IN_JSON = re.compile(r'\{"output": ?"')
# A line with none of these is spared the patterns.
_HINT = re.compile(
    r"err|fail|fatal|panic|exception|conflict|reject|denied|no such|no matches|not found|cannot|can't|could not|unable"
    r"|illegal|invalid|cycle|unknown|expected|received|assert|fault|abort|killed|timed out|undefined|not ok|want|got"
    r"|should|refused|interrupt|\*\*\*|━"
    r"|[✗✘✖×●]|^e |:\d+: |:\d+:\d"
)
# What task runners, CI services and loggers put before a line.
_PREFIX = re.compile(
    r"(?:[^\t]{1,80}\t[^\t]{1,80}\t(?=\d{4}-))?(?:\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]{8,18}Z? )?"
    r"(?:\[[\w:@/. -]{1,60}\] |[\w@/.-]{1,60}[: ][a-z][\w:-]{0,30}: "
    r"|[\w.-]{1,60} {1,20}\| (?=[A-Z])|#\d+ [\d.]+ |remote: )?\s*"
)
_PLACE = r"[\w./\\@~+-]{1,200}(?::\\[\w./\\ -]{1,200})?\.\w{1,6}"
_ERROR = re.compile(
    "|".join(
        (
            # Exceptions, with the module that they come from.
            r"(?:Uncaught |Caused by: |Exception in thread \S+ )?(?:[\w$]+(?:\.|::))*"
            r"(?:[A-Z]\w*)?(?:Error|Exception|Interrupt|Failure)(?: \[\w+\])?(?:: (?!.*[,{]$)\S|(?<=\w{10})$)",
            r"(?:[a-z_]\w*\.)+[A-Z]\w+: \S",
            # Tools that name the severity first, perhaps after their own name.
            r"(?:\w[\w./-]{0,40}:? )?(?:error|fatal(?: error)?|panic|ERROR|FATAL)(?:\[\w+\]| [A-Z]+\d+)?"
            r"(?:: (?!.*[,{]$)(?!(?:string|unknown|any|Error|null|str)\b(?:$|[;)]| [|=]))\S)",
            r"\[?(?:ERROR|FATAL|CRITICAL)\]?:? +[^\s=]|##\[error\]|npm (?:ERR!|error) ",
            r"ERR_[A-Z_]+ +\w|E[A-Z]{4,12}: \w",
            r"g?make(?:\[\d+\])?: \*\*\* |thread '.*panicked at ",
            r"Segmentation fault|Killed$|Aborted\b",
            r"CONFLICT \(|! \[(?:remote )?rejected\]|Automatic merge failed|(?:[Ff]ailed|Unable) to \w",
            r"(?:[Uu]nknown (?:flag|command|option)|Cannot find (?:module|package)|undefined: )",
            r"[a-z]+ ERROR |level=(?:error|fatal) |[a-z][a-z ]{1,40} failed: \S|.*: import cycle not allowed",
            # Diagnostics. One space after the line's number tells them from what grep prints.
            rf"{_PLACE}(?::\d+(?::\d+)?:|\(\d+,\d+\):|:\d+:\d+ -) (?:fatal )?error\b",
            rf"(?:vet: )?{_PLACE}:\d+:\d+: (?!note:|warning:)\S|{_PLACE}:\d+: (?:[A-Z]\w*Error$|undefined reference)",
            rf"{_PLACE}:\d+:\d+ (?:lint|parse|assist)\S* .*━|\d+:\d+ +error +\S",
            r"[A-Z]{1,4}\d{3,4} (?:\[\*\] )?[A-Z`]",
            r"\w+_test\.go:\d+: .*(?:\b(?:want|got|[Ee]xpected|should|failed)\b|[Ee]rror)",
            # Failed tests and their assertions.
            r"(?:--- )?FAIL(?:ED)?\b[:\s]+[^\s=]|\(fail\) |not ok \d|[✗✘✖×] +\S|● .* \u203a ",
            r"E {3,}\S|test \S+ \.\.\. FAILED",
            r"(?:Expected|Received)(?: [a-z ]{1,20})?: \S|assertion .*failed",
            # The shell's and the system's own.
            r"(?![Ww]arn|WARN|hint|note)(?:stat |open )?[a-z./(][\w./()-]{0,100}:(?:\w+:){0,2} (?![\s#*]|//)"
            r"(?:[^\"]*: )?(?i:no such file or directory|command not found|illegal option|invalid option"
            r"|permission denied|no matches found|not found|connection refused|cannot |can't |could not |unable to"
            r"|syntax error|parse error|\(\d+\) )",
        )
    )
)


def error_lines(output: str) -> list[str]:
    """Return the lines that state errors, in order and each once, without their colours."""
    if wrapped := _IN_JSON.match(output):
        output = output[wrapped.end() :].partition('", "exit_code"')[0].replace("\\n", "\n").replace('\\"', '"')
    found: dict[str, None] = {}
    for whole in output.splitlines():
        line = (_COLOUR.sub("", whole) if "\x1b" in whole else whole).strip()
        if _states_error(line[:_LINE_CHARS]):
            found[line] = None
    return list(found)


def _states_error(line: str) -> bool:
    if not (_HINT.search(line.lower()) or line[1:4].isdigit()):
        return False
    prefix = _PREFIX.match(line)
    return bool(_ERROR.match(line) or (prefix and prefix.end() and _ERROR.match(line, prefix.end())))
