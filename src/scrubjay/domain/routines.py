"""Knows the commands that build, test and lint a project, and those that record a change."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

Purpose = Literal["test", "lint", "format", "typecheck", "build"]

_LONGEST = 160
_BETWEEN = re.compile(r"&&|;|\n|\|\|")
_OUTPUT_HANDLING = re.compile(r" +(?:\d?>|\|).*")
_LAUNCHERS = re.compile(
    r"(?:\w+=\S* +|(?:timeout +\S+|time|env|rtk(?: test| lint)?|npx|bunx|uvx|--\w+|\w+ run .{0,80}? --"
    r"|bundle exec|(?:pnpm|npm) exec|(?:uv|poetry|pdm) run"
    r"|(?:\S*/)?python[\d.]* -m|(?:ba|z)?sh(?: -l?c)?) +)*(?:\S*/)?"
)
_PROGRAMS: dict[Purpose, str] = {
    "test": "pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|gotestsum|playwright test|node --test",
    "format": "(?:ruff|biome) format|prettier|black|gofmt|rustfmt",
    "lint": "ruff|eslint|biome|golangci-lint|flake8|pylint|rubocop|shellcheck|oxlint|pre-commit",
    "typecheck": "tsc|mypy|pyright",
}
_RUNNER = re.compile(
    r"(?:npm|pnpm|yarn|bun|deno|make|just|mise|task|cargo|go|gradlew?|mvnw?|dotnet|turbo|nx|composer|rake|rails|mix"
    r"|swift|zig|bazel|sbt|flutter|dart|uv|vite|manage\.py)"
    r"(?: +(?:run|turbo|task|(?:--filter|--cwd|-C) \S+|-\S+))* +([\w:-]++)(?![./])"
)
_TASKS: dict[Purpose, str] = {
    "test": "(?:next)?test|e2e|spec|verify",
    "typecheck": "type-?check|tsc",
    "lint": "lint|vet|clippy|check",
    "format": "fmt|format",
    "build": "build|compile|package|assemble",
}
_SCRIPT = re.compile(r"(?:run[_-]?)?(\w+)\.sh\b")
_TALLY, _TALLY_CHARS = re.compile(r"\b(\d{1,9}) fail(?:s|ed|ing|ures?)?\b"), 600
_TARGET = re.compile(r"(?<= )(?:\./)?([\w@][\w@/:.-]*[/.][\w/:-]*)")
_COMMITS = re.compile(r"(?:^|[;&|\n(]) {0,8}(?:(?:rtk|\w{1,40}=\S{0,80}) ){0,4}git (?:-[Cc] \S{1,300} ){0,4}commit\b")
QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_IN_A_SCRATCH_REPOSITORY = re.compile(r"\bmktemp\b|(?:\bcd|git -C) \W?(?:/tmp/[^/\s]+/?\s|\$)")
_COMMITTED = re.compile(r"(?m)^\[([\w./+@-]{1,200}) (?:\(root-commit\) |HEAD )?([0-9a-f]{7,40})\] ")
_OPENS_A_REQUEST = re.compile(r"\b(?:gh pr|glab mr) create\b")
_REQUEST_URL = re.compile(r"https://[\w.-]{1,80}(?:/[\w.-]{1,80}){2,6}/(?:pull|merge_requests)/\d{1,9}")


class Routine(NamedTuple):
    purpose: Purpose
    command: str


def _purpose(stage: str) -> Purpose | None:
    launchers = _LAUNCHERS.match(stage)
    words = stage[launchers.end() if launchers else 0 :]
    if task := _RUNNER.match(words) or _SCRIPT.match(words):
        return next((purpose for purpose, names in _TASKS.items() if re.match(rf"(?:{names})s?\b", task[1])), None)
    return next((purpose for purpose, names in _PROGRAMS.items() if re.match(rf"(?:{names})(?: |$)", words)), None)


def routines_in(command: str) -> Iterator[Routine]:
    """Yield the stages of a command line that build, test or lint, without what handles their output."""
    script, folder = command.partition("<<")[0], ""
    for stage in () if _COMMITS.search(script) and "\n" in script else map(str.strip, _BETWEEN.split(script)[:8]):
        if stage.startswith("cd "):
            # An absolute folder is the project's own as a rule, and holds for one machine only.
            folder = "" if stage[3:].lstrip("\"'")[:1] in "/~$" else f"{stage} && "
        elif len(stage := _OUTPUT_HANDLING.sub("", stage[: 2 * _LONGEST])) <= _LONGEST and (purpose := _purpose(stage)):
            # A `|` or a `;` inside quotes has cut it short.
            is_cut = stage.count('"') % 2 or stage.count("'") % 2
            yield Routine(purpose, f"{folder}{stage}{'…' if is_cut else ''}")


def tally_fails(output: str) -> bool | None:
    """Return whether a test runner's last count has failures, or None if the output has no count."""
    counts = _TALLY.findall(output[-_TALLY_CHARS:])
    return int(counts[-1]) > 0 if counts else None


def targets_of(command: str) -> list[str]:
    """Return the files and folders that a check is limited to."""
    return [target.rstrip("./") for target in _TARGET.findall(command)]


def commit_made(command: str, output: str, failed: bool) -> tuple[str, str] | None:
    """Return the branch and the hash of the commit that a command made, each "" if git did not say."""
    line = command.partition("<<")[0]
    if not _COMMITS.search(QUOTED.sub("_", line)) or _IN_A_SCRATCH_REPOSITORY.search(line):
        return None
    if said := _COMMITTED.search(output):
        return "" if said[1] == "detached" else said[1], said[2]
    return None if failed else ("", "")


def pull_request_opened(command: str, output: str) -> str | None:
    """Return the address of the pull request that a command opened."""
    return pull_request_in(output) if _OPENS_A_REQUEST.search(command) else None


def pull_request_in(text: str) -> str | None:
    found = _REQUEST_URL.search(text)
    return found[0] if found else None


def still_failing(failing: Mapping[str, Purpose], purpose: Purpose, command: str) -> dict[str, Purpose]:
    """Return the failed checks that a new run of this command has no word on: those of other kinds or other files."""
    ours = targets_of(command)

    covered = (purpose, "build") if purpose == "test" else (purpose,)

    def is_rerun(earlier: str) -> bool:
        theirs = targets_of(earlier)
        return not (ours and theirs) or any(a.startswith(b) or b.startswith(a) for a in ours for b in theirs)

    return {earlier: kind for earlier, kind in failing.items() if not (kind in covered and is_rerun(earlier))}
