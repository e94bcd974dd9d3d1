"""Keeps a page's redacted view from being written over it: each hidden value stays, or the write is refused."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container
from itertools import accumulate

from scrubjay.domain.errors import Conflict
from scrubjay.domain.redaction import REDACTED, hidden_spans, redact


def hidden_values(text: str) -> set[str]:
    return {text[start:end] for start, end in hidden_spans(text)}


def _covers_hidden(old: str, new: str) -> bool:
    """Tell whether `new` lacks something that is hidden in `old`, and has a stand-in that `old` has not."""
    return new.count(REDACTED) > old.count(REDACTED) and not hidden_values(old) <= hidden_values(new)


def with_hidden_restored(
    path: str, real: list[str], typed: list[str], safe: list[str], *, is_owner: bool, may_drop: bool
) -> list[str]:
    """Return the lines to store: `safe`, with the page's own in place of those that were typed as they were shown.

    Nobody removes what they cannot see, unless `may_drop` says that the lines are theirs to replace.
    """
    text = "\n".join(real)
    if not (stretches := _hidden_stretches(real)):
        return safe
    shown, result = redact(text).split("\n"), list(safe)
    restored = dict(_matches(stretches, real, shown, typed))
    for place, stretch in restored.items():
        result[place : place + len(stretch)] = real[stretch.start : stretch.stop]
    after = "\n".join(result)
    if not is_owner:
        # A value that is moved away from its name would be hidden no more.
        shown_after = redact(after).split("\n")
        for place, stretch in restored.items():
            if shown_after[place : place + len(stretch)] != shown[stretch.start : stretch.stop]:
                raise _refusal(path, stretch)
    if _covers_hidden(text, after) or not may_drop:
        kept, lines = set(restored.values()), set(result)
        lost = [s for s in stretches if s not in kept and not (may_drop and lines.issuperset(real[s.start : s.stop]))]
        if lost:
            raise _refusal(path, lost[0])
    return result


def _refusal(path: str, stretch: range) -> Conflict:
    if len(stretch) > 1:
        code, problem = (
            "private_block",
            f"Lines {stretch.start + 1}-{stretch.stop} of {path} are private. Leave the block",
        )
    else:
        code, problem = "hidden_value", f"Line {stretch.stop} of {path} has a secret or private text. Leave it"
    return Conflict(code, f"{problem} as get returned it, or make this change in an editor.")


def _hidden_stretches(lines: list[str]) -> list[range]:
    """Return the lines that have something hidden. Those of one block are one stretch."""
    text, ends = "\n".join(lines), list(accumulate(len(line) + 1 for line in lines))
    stretches: list[range] = []
    for start, end in hidden_spans(text):
        first, stop = bisect_left(ends, start + 1), bisect_left(ends, end + 1) + 1
        if stretches and first < stretches[-1].stop:
            first = stretches.pop().start
        stretches.append(range(first, stop))
    return stretches


def _matches(stretches: list[range], real: list[str], shown: list[str], new: list[str]) -> list[tuple[int, range]]:
    """Pair each place in `new` that looks like a hidden stretch with that stretch."""
    alike, places = defaultdict(list), defaultdict(list)
    for stretch in stretches:
        alike[shown[stretch.start]].append(stretch)
    for place, line in enumerate(new):
        if line in alike:
            places[line].append(place)
    in_new = Counter(new)
    landmarks = {line for line, count in Counter(shown).items() if count == in_new[line] == 1 and line.strip()}
    above_old, above_new = _last_landmarks(shown, landmarks), _last_landmarks(new, landmarks)
    # A page may have a stand-in of its own that reads the same.
    for at, line in enumerate(real):
        if line in alike and line == shown[at]:
            alike[line].append(range(at, at + 1))
    pairs: list[tuple[int, range]] = []
    for line, group in alike.items():
        group.sort(key=lambda stretch: stretch.start)
        if len({tuple(real[s.start : s.stop]) for s in group}) == 1 and len(group) == len(places[line]):
            pairs += zip(places[line], group, strict=True)
            continue
        # Two passwords look the same, so each is known by the nearest line above it that both texts have once.
        old_under, new_under = defaultdict(list), defaultdict(list)
        for stretch in group:
            old_under[above_old[stretch.start]].append(stretch)
        for place in places[line]:
            new_under[above_new[place]].append(place)
        for landmark, under in old_under.items():
            if len(under) == len(new_under[landmark]):
                pairs += zip(new_under[landmark], under, strict=True)
    return [(at, s) for at, s in pairs if new[at : at + len(s)] == shown[s.start : s.stop]]


def _last_landmarks(lines: list[str], landmarks: Container[str]) -> list[str]:
    return list(accumulate(lines, lambda last, line: line if line in landmarks else last, initial=""))
