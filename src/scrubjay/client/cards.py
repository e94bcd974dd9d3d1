"""The timeline's cards as lines of text, for the command line and for an agent's tool."""

from collections.abc import Iterator, Mapping
from typing import Any

_FILES, _OPEN, _COMMITS = 4, 4, 3


def _some(items: list[str], most: int, between: str) -> str:
    return between.join(items[:most]) + (f" (+{len(items) - most} more)" if len(items) > most else "")


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length].rpartition(' ')[0] or text[:length]}…"


def about(item: Mapping[str, Any], with_project: bool) -> str:
    """Return when an episode took place, in the user's time, and where."""
    card = item["card"] or {}
    start, end = ((card.get(name) or item["last_at"])[:16].replace("T", " ") for name in ("started_at", "ended_at"))
    time = start if start == end else f"{start} to {end[11:] if start[:10] == end[:10] else end}"
    project = item["project"] if with_project else None
    return " · ".join(filter(None, (time, item["agent"], project, card.get("branch"), card.get("state"))))


def details(card: Mapping[str, Any], length: int) -> Iterator[tuple[str, str]]:
    """Yield the names and values of what a card has, with no text over this length."""
    commits = [f"{commit['hash'][:8]} {commit['subject']}".strip() for commit in card["commits"][::-1]]
    values = {
        "Asked then": " | ".join(card["in_period"]),
        "Last request": "" if card["goal"][:60] in card["last_request"] else _short(card["last_request"], length),
        "Outcome": _short(card["outcome"], length),
        "Open": _some([_short(item, length) for item in card["open"]], _OPEN, " | "),
        "Failing": ", ".join(card["failing"]),
        "Files": _some([file.replace("\\", "/").rpartition("/")[2] for file in card["files"]], _FILES, ", "),
        "Commits": _some(list(filter(None, commits)), _COMMITS, "; "),
        "Pull requests": " ".join(card["pull_requests"]),
        "Resume": card["resume"] or "",
    }
    return ((name, value) for name, value in values.items() if value)


def tally(listing: Mapping[str, Any], for_more: str) -> str:
    """Return how many conversations there are, and the period as it was understood."""
    shown, total = len(listing["episodes"]), listing["total_count"]
    since, until = (listing[name] and listing[name][:16].replace("T", " ") for name in ("since", "until"))
    period = f"{f' from {since}' if since else ''}{f' up to {until}' if until else ''}"
    counted = f"{total:,} conversation{'s' * (total != 1)}{period}"
    return f"{counted}." if shown == total else f"{shown:,} of {counted}; {for_more}."
