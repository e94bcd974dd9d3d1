"""Builds steps from a host's records. A tool call and its result are one step, which waits until it has both."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple

from scrubjay.domain.todos import open_work_in
from scrubjay.domain.tool_words import addresses_the_user, is_report, plan_of, users_words
from scrubjay.domain.wrappers import without_injected, without_wrappers
from scrubjay.hosts.branches import Branches
from scrubjay.hosts.clipping import OUTPUT_CHARS, TEXT_CHARS, clipped, trimmed, with_error_lines

Record = dict[str, Any]
# What these show is source code, not a log.
_FILE_TOOLS = ("read", "read_file", "edit", "write", "grep", "glob")
_REMARK_CHARS = 2000


def blocks(content: Any) -> list[Record]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def words(content: Any, leave_out: tuple[str, ...] = ()) -> str:
    """The text among a message's blocks, without those that begin in one of these ways."""
    texts = (block.get("text") for block in blocks(content))
    return "\n".join(text for text in texts if isinstance(text, str) and not text.lstrip().startswith(leave_out))


def moment(value: Any) -> float | None:
    """Seconds, from an ISO time or from seconds or milliseconds."""
    try:
        seconds = datetime.fromisoformat(value).timestamp() if isinstance(value, str) else float(value)
    except (ValueError, TypeError, OverflowError):
        return None
    seconds = seconds / 1000 if seconds > 1e11 else seconds
    return seconds if 0 < seconds < 1e11 else None


def without_folder(step: Record) -> Record:
    return {name: value for name, value in step.items() if name != "away"}


class _Placed(NamedTuple):
    position: int
    before: Any
    node: int
    step: Record


def _note(step: Record, **info: Any) -> None:
    step["info"] = step.get("info", {}) | info


def _keep(step: Record, field: str, value: Any, plain: Any) -> None:
    """Set a field. Its plainly cut form goes along in `info.plain`, as older tombstones are digests of that."""
    step[field] = value
    if value != plain:
        _note(step, plain=step.get("info", {}).get("plain", {}) | {field: plain})


def _shortened(step: Record, output: str, ends: str) -> str:
    """Return as much of a tool's output as is worth keeping: all, its two `ends`, or those and its errors."""
    if len(output) <= OUTPUT_CHARS:
        return output
    whole = step | {"observation": output}
    # An approval repeats the plan, which is worth having only if the call does not have it so.
    if users_words(whole) or is_report(whole) or plan_of(whole) != plan_of(step):
        return clipped(output, TEXT_CHARS)
    return ends if step["action"]["tool"].lower() in _FILE_TOOLS else with_error_lines(ends, output)


class Steps:
    def __init__(self, head: Record | None = None, position: int = 0) -> None:
        # What holds for the whole conversation: its `session`, `cwd` or `project`, and whether to `skip` it.
        # Also what holds for now: the git `branch`, the time it is `at`, whether it is `scripted`, and its `leaf`.
        self.head: Record = dict(head or {})
        # From where the record that is being read could be read again.
        self.position = position
        self.branches = Branches(self.head.get("leaf"), from_start=not position)
        self._steps: list[_Placed] = []
        self._waiting: dict[str, int] = {}
        self._remarked: set[str] = set()

    def _add(self, name: Any, role: str, at: Any) -> Record:
        step: Record = {"id": str(name)[:200], "role": role, "at": moment(at)}
        self.head["at"] = step["at"] or self.head.get("at")
        if "away" in self.head:
            step["away"] = self.head["away"]
        if self.head.get("branch"):
            step["info"] = {"branch": self.head["branch"]}
        self._steps.append(_Placed(self.position, self.branches.before, self.branches.current, step))
        return step

    def enter(self, folder: Any) -> None:
        """The first folder is the conversation's. Steps in any other have it as `away`."""
        if isinstance(folder, str):
            self.head["away"] = folder
            if self.head.setdefault("cwd", folder) == folder:
                del self.head["away"]

    def check_out(self, branch: Any) -> None:
        """Set the git branch of the steps that follow. Claude Code says HEAD where there is none."""
        self.head["branch"] = branch[:200] if isinstance(branch, str) and branch != "HEAD" else None

    def say(self, name: Any, role: str, text: str, at: Any, is_growing: bool = False) -> None:
        text = text.strip()
        if said := without_wrappers(text, role):
            if is_growing:
                self._waiting[str(name)] = len(self._steps)
            _keep(step := self._add(name, role, at), "text", clipped(said, TEXT_CHARS), clipped(text, TEXT_CHARS))
            if role == "user":
                self._waiting.clear()
                if self.head.get("scripted"):
                    _note(step, scripted=True)

    def remark(self, note: str, text: Any) -> None:
        """Add what the host says of the conversation: its `title`, the user's `name` for it, or a `pull_request`.

        Hosts repeat these, and give them no time. One that comes before the first step waits for its repeat.
        """
        if isinstance(text, str) and (text := clipped(text.strip(), _REMARK_CHARS)) and self.head.get("at"):
            name = f"{note}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
            if name not in self._remarked:
                self._remarked.add(name)
                _note(step := self._add(name, "system", self.head["at"]), note=note)
                step["text"] = text

    def summarize(self, summary: Any) -> None:
        """Keep the open work of a compaction summary. The rest only repeats the conversation."""
        self.remark("open_work", open_work_in(str(summary or "")[:TEXT_CHARS]))

    def call(self, name: Any, call: Any, tool: Any, arguments: Any, at: Any) -> None:
        self._waiting[str(call)] = len(self._steps)
        action = plain = {"tool": str(tool)[:200], "input": trimmed(arguments)}
        if addresses_the_user(str(tool)):
            action = plain | {"input": trimmed(arguments, TEXT_CHARS)}
        _keep(self._add(name, "assistant", at), "action", action, plain)

    def tool_of(self, call: Any) -> str:
        """Return the tool of a call that waits for its result, or ""."""
        place = self._waiting.get(str(call))
        return "" if place is None else str(self._steps[place].step.get("action", {}).get("tool"))

    def result(
        self,
        call: Any,
        output: str,
        failed: Any = False,
        status: Any = None,
        *,
        refused: bool = False,
        envelope: str | None = None,
    ) -> None:
        """Complete a call. `status` is a command's exit status, and `envelope` the JSON that its output came in."""
        if (place := self._waiting.pop(str(call), None)) is None:
            return
        if "<scrubjay-memory>" in output:
            # It follows a failed command's output, and would take the place of the error in what is kept.
            output, envelope = without_injected(output), envelope and without_injected(envelope)
        step, output = self._steps[place].step, output.strip()
        if type(status) is int:
            _note(step, exit=status)
        if failed:
            _note(step, failed=True)
        if refused:
            _note(step, refused=True)
        ends = clipped(output, OUTPUT_CHARS)
        plain = clipped(envelope.strip(), OUTPUT_CHARS) if envelope else ends
        _keep(step, "observation", _shortened(step, output, ends), plain)

    def finished(self, ended: bool) -> tuple[list[Record], int | None]:
        """The steps that will not change any more. If others are left, also the position to read on from."""
        self.head["leaf"] = self.branches.leaf
        if ended or not self._waiting:
            return [placed.step for placed in self._steps], None
        first = min(self._waiting.values())
        self.head["leaf"] = self._steps[first].before or self.branches.leaf
        return [placed.step for placed in self._steps[:first]], self._steps[first].position

    def rewind_marker(self) -> Record | None:
        """Return a step that tells memory which of these are off the current branch. All must have been read."""
        if not self._steps:
            return None
        path = self.branches.path()
        kept = {step["id"]: None for *_, node, step in self._steps if node in path}
        abandoned = [step["id"] for *_, step in self._steps if step["id"] not in kept]
        info = {"kept": list(kept)} if self.branches.deletes else {"abandoned": abandoned}
        return {"role": "system", "at": self._steps[-1].step["at"], "info": info}
