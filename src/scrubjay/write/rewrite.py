"""Turns a stretch of a page into new text with as few splices as it takes. Lines that stay keep their bytes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from scrubjay.domain.change import Edit
from scrubjay.domain.errors import Conflict
from scrubjay.domain.redaction import block_spans, redact
from scrubjay.domain.text import lines_of


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run, in order, of lines that each text has once. difflib takes quadratic time on lists."""
    in_old, in_new, place = Counter(old), Counter(new), {line: at for at, line in enumerate(new)}
    ends: list[int] = []
    pairs = []
    for at, line in enumerate(old):
        if in_old[line] == in_new[line] == 1:
            length = bisect_left(ends, place[line])
            ends[length : length + 1] = [place[line]]
            pairs.append((length, at, place[line]))
    run: list[tuple[int, int]] = []
    for length, at, other in reversed(pairs):
        if length == len(ends) - 1 - len(run):
            run.append((at, other))
    return run[::-1]


def _differences(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    first = begin = 0
    for anchor, other in [*_anchors(old, new), (len(old), len(new))]:
        last, end = anchor, other
        while first < last and begin < end and old[first] == new[begin]:
            first, begin = first + 1, begin + 1
        while first < last and begin < end and old[last - 1] == new[end - 1]:
            last, end = last - 1, end - 1
        if first < last or begin < end:
            yield first, last, begin, end
        first, begin = anchor + 1, other + 1


def _private_lines(lines: list[str]) -> list[range]:
    ends = list(accumulate(len(line) + 1 for line in lines))
    spans = block_spans("\n".join(lines))
    return [range(bisect_left(ends, start + 1), bisect_left(ends, end) + 1) for start, end in spans]


def _changes(seen: list[str], typed: list[str], safe: list[str]) -> list[tuple[int, int, int, int]]:
    """A private block that is new or altered has changed as a whole, even in lines that were there before."""
    found, compared = list(_differences(seen, typed)), list(typed)
    for block in _private_lines(typed):
        if any(begin < block.stop and end > block.start for _, _, begin, end in found):
            compared[block.start : block.stop] = safe[block.start : block.stop]
    return found if compared == typed else list(_differences(seen, compared))


def redactions(seen: str, text: str) -> list[tuple[str, str]]:
    """Each line of `text` that would not be stored as it was typed, with what would be."""
    typed = lines_of(text)
    safe = redact("\n".join(typed)).split("\n")
    changed = (line for _, _, begin, end in _changes(lines_of(seen), typed, safe) for line in range(begin, end))
    return [(typed[line], safe[line]) for line in changed if typed[line] != safe[line]]


def rewrite(
    edit: Edit, start: int, stop: int, text: str, *, saw_secrets: bool = False, redacting: bool = False
) -> None:
    """`text` was written by someone who saw the lines as they are, or else redacted."""
    real = [line.decode().rstrip("\r\n") for line in edit.lines[start:stop]]
    seen = real if saw_secrets else redact("\n".join(real)).split("\n")[: len(real)]
    typed = lines_of(text)
    new = redact("\n".join(typed)).split("\n") if redacting else typed
    differences = _changes(seen, typed, new)
    for block in _private_lines(real):
        for first, last, begin, end in differences:
            removed = first <= block.start and block.stop <= last and new[begin:end] == typed[begin:end]
            if first < block.stop and last > block.start and not (saw_secrets and (removed or not redacting)):
                raise Conflict(
                    "private_block",
                    f"Lines {start + block.start + 1}-{start + block.stop} of {edit.path} are private. Leave them as"
                    " get returned them, or change them in an editor.",
                )
    for first, last, begin, end in reversed(differences):
        if first == last:
            edit.insert(start + first, new[begin:end])
        else:
            edit.splice(start + first, start + last, [line + edit.newline for line in new[begin:end]])
