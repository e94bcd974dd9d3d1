"""Builds steps from a host's records. A tool call and its result are one step, which waits until it has both."""

import re
from datetime import datetime
from typing import Any

Record = dict[str, Any]

# What an agent read or wrote can be read again where it is. Its two ends say what it was and how it went.
_OUTPUT_CHARS, _ARGUMENT_CHARS = 1500, 1000
_TEXT_CHARS = 100_000
_MOST_ITEMS, _DEEPEST = 50, 6
# What a secret may be made of.
_TOKEN = "".join(map(chr, range(0x21, 0x7F))).translate(dict.fromkeys(map(ord, "\"',;")))
_NEW_LINE = re.compile(r"\n|\\n")


def clipped(text: str, length: int) -> str:
    """It cuts no secret in two, as redaction would know neither half."""
    if len(text) <= length:
        return text
    if "rivate" in text or "RIVATE" in text:
        from scrubjay.domain.redaction import redact_blocks

        text = redact_blocks(text)
        if len(text) <= length:
            return text
    if line := _NEW_LINE.search(text, len(text) - length // 3, len(text) - 2):
        tail = text[line.end() :]
    else:
        from scrubjay.domain.redaction import redact

        tail = redact(text[-length:])[-(length // 3) :].lstrip(_TOKEN)
    return f"{text[: length * 2 // 3].rstrip(_TOKEN)}[…]\n{tail}"


def _trimmed(value: Any, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        return "[…]"
    if isinstance(value, dict):
        return {key[:200]: _trimmed(item, depth + 1) for key, item in list(value.items())[:_MOST_ITEMS]}
    if isinstance(value, list):
        return [_trimmed(item, depth + 1) for item in value[:_MOST_ITEMS]]
    return clipped(value, _ARGUMENT_CHARS) if isinstance(value, str) else value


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


class Steps:
    def __init__(self, head: Record | None = None) -> None:
        # What holds for the whole conversation: its `session`, `cwd` or `project`, and whether to `skip` it.
        self.head: Record = dict(head or {})
        # From where the record that is being read could be read again.
        self.position = 0
        self._steps: list[tuple[int, Record]] = []
        self._waiting: dict[str, int] = {}

    def _add(self, name: Any, role: str, at: Any, **content: Any) -> None:
        if "away" in self.head:
            content["away"] = self.head["away"]
        self._steps.append((self.position, {"id": str(name)[:200], "role": role, "at": moment(at), **content}))

    def enter(self, folder: Any) -> None:
        """The first folder is the conversation's. Steps in any other have it as `away`."""
        if isinstance(folder, str):
            self.head["away"] = folder
            if self.head.setdefault("cwd", folder) == folder:
                del self.head["away"]

    def say(self, name: Any, role: str, text: str, at: Any, is_growing: bool = False) -> None:
        if text := text.strip():
            if is_growing:
                self._waiting[str(name)] = len(self._steps)
            self._add(name, role, at, text=clipped(text, _TEXT_CHARS))
            if role == "user":
                self._waiting.clear()

    def call(self, name: Any, call: Any, tool: Any, arguments: Any, at: Any) -> None:
        self._waiting[str(call)] = len(self._steps)
        self._add(name, "assistant", at, action={"tool": str(tool)[:200], "input": _trimmed(arguments)})

    def result(self, call: Any, output: str, failed: Any = False) -> None:
        if (place := self._waiting.pop(str(call), None)) is not None:
            step = self._steps[place][1]
            step["observation"] = clipped(output.strip(), _OUTPUT_CHARS)
            if failed:
                step["info"] = {"failed": True}

    def finished(self, ended: bool) -> tuple[list[Record], int | None]:
        """The steps that will not change any more. If others are left, also the position to read on from."""
        if ended or not self._waiting:
            return [step for _, step in self._steps], None
        first = min(self._waiting.values())
        return [step for _, step in self._steps[:first]], self._steps[first][0]
