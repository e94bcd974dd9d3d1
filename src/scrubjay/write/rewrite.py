"""Turns a stretch of a page into new text with as few splices as it takes. Lines that stay keep their bytes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

from scrubjay.domain.change import Edit
from scrubjay.domain.redaction import redact
from scrubjay.domain.text import lines_of
from scrubjay.write.hidden import hidden_values, with_hidden_restored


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


def _as_stored(text: str, page: list[str]) -> list[str]:
    """Redact the owner's text, but for the secrets that the page already has."""
    return redact("\n".join(lines_of(text)), keep=hidden_values("\n".join(page))).split("\n") if text else []


def redactions(page: str, text: str) -> list[tuple[str, str]]:
    """Return each line of `text` that would not be stored over `page` as it was typed, with what would be."""
    pairs = zip(lines_of(text), _as_stored(text, lines_of(page)), strict=True)
    return [(typed, stored) for typed, stored in pairs if typed != stored]


def rewrite(
    edit: Edit,
    start: int,
    stop: int,
    text: str,
    *,
    is_owner: bool = False,
    may_drop: bool = False,
    redacting: bool = False,
) -> bool:
    """Put `text` in place of these lines, and return whether it was redacted. Only the owner has seen their secrets."""
    real, typed = [line.decode().rstrip("\r\n") for line in edit.lines], lines_of(text)
    safe = _as_stored(text, real if is_owner else []) if redacting else typed
    # What is hidden may depend on the lines around these, which stand as the writer was shown them.
    shown = real if is_owner or stop - start == len(real) else redact("\n".join(real)).split("\n")
    whole_typed, whole_safe = [*shown[:start], *typed, *shown[stop:]], [*real[:start], *safe, *real[stop:]]
    whole = with_hidden_restored(edit.path, real, whole_typed, whole_safe, is_owner=is_owner, may_drop=may_drop)
    new = whole[start : start + len(safe)]
    for first, last, begin, end in reversed(list(_differences(real[start:stop], new))):
        if first == last:
            edit.insert(start + first, new[begin:end])
        else:
            edit.splice(start + first, start + last, [line + edit.newline for line in new[begin:end]])
    return safe != typed
