"""How a conversation's card reads in a block: in full, or as one line."""

import re
from typing import NamedTuple

from scrubjay.domain.moments import day
from scrubjay.index.cards import Card
from scrubjay.index.gists import cut, headline
from scrubjay.index.index import Index
from scrubjay.index.sources import Source
from scrubjay.recall.contexts.pack import Item
from scrubjay.recall.timeline import cite_of

# At the scale of 1, which is a wake's of the usual budget.
_GOAL_CHARS, _REQUEST_CHARS, _OUTCOME_CHARS, _OPEN_CHARS, _ITEM_CHARS = 160, 170, 280, 420, 170
_FILES, _COMMITS, _COMMANDS, _COMMAND_CHARS = 4, 2, 5, 90
_LINE_OPEN_CHARS, _PATH_CHARS = 130, 44


class Work(NamedTuple):
    source: Source
    card: Card


def short_path(path: str, project: str | None) -> str:
    """Return a path from its project's folder on, or else its last parts."""
    parts, name = re.split(r"[/\\]", path), (project or "").rpartition("/")[2]
    if project and path.startswith(f"{project}/"):
        parts = path[len(project) + 1 :].split("/")
    elif name and name in parts[:-1] and not parts[0]:
        parts = parts[parts.index(name) + 1 :]
    while len(parts) > 2 and len("/".join(parts)) > _PATH_CHARS:
        parts = parts[1:]
    return "/".join(parts)


def _listed(items: list[str], length: int, each: int) -> str:
    """Return as many of the items as fit, and how many more there are."""
    shown: list[str] = []
    for item in items:
        if shown and sum(map(len, shown)) + min(len(item), each) > length:
            break
        shown.append(cut(item, each))
    return " | ".join(shown) + (f" (+{len(items) - len(shown)} more)" if len(shown) < len(items) else "")


def _open(card: Card, length: int) -> str:
    failing = [f"`{cut(command, _COMMAND_CHARS)}` failed when last run" for command in card.failing]
    return _listed([*failing[-2:], *card.open_items], length, min(length, _ITEM_CHARS))


def _item(index: Index, work: Work, text: str, remark: str, files: tuple[str, ...] = ()) -> Item:
    source, card = work
    about = ", ".join(filter(None, (remark, source.header.agent, card.branch)))
    cite, cited = cite_of(index, source, card), tuple((file, source.worked_until) for file in files)
    name = f"{source.episode}#{cite.rpartition('#')[2]}"
    return Item(name, source.path, cite, day(source.worked_until), text, f"({about})" if about else "", files=cited)


def _result(card: Card) -> str:
    if card.pull_requests:
        return f"pull request #{card.pull_requests[-1].rpartition('/')[2]}"
    return f"committed {card.commits[-1].hash[:8]}".strip() if card.commits else ""


def line_item(index: Index, work: Work, is_open: bool = False) -> Item:
    card = work.card
    ending = f"open: {_open(card, _LINE_OPEN_CHARS)}" if is_open else _result(card)
    return _item(index, work, " — ".join(filter(None, (card.title, ending))), "")


def full_item(index: Index, work: Work, remark: str, scale: float = 1, with_commands: bool = False) -> Item:
    """The lines that matter most come first, as an item that does not fit loses its end."""
    source, card = work
    last, title = card.last, card.title

    def sized(text: str, length: int) -> str:
        return cut(text, int(length * scale))

    # A title that is the start of the goal gives way to it.
    is_goal = headline(card.goal).startswith(title.rstrip("…"))
    every = card.uncommitted or card.files
    files = every[::-1][: round(_FILES * scale)]
    more = f" (+{len(every) - len(files)} more)" if len(every) > len(files) else ""
    edited = ", ".join(short_path(file, source.header.labels.project) for file in files) + more
    commits = [f"{commit.hash[:8]} {cut(commit.subject, 60)}".strip() for commit in card.commits[-_COMMITS:]]
    follow_up = card.follow_up
    lines = {
        "Last request": sized(last.request, _REQUEST_CHARS) if last.request_step != card.goal_step else "",
        "Outcome" if last.is_complete else "Stopped at": sized(last.outcome, _OUTCOME_CHARS),
        "Then asked": sized(follow_up.request, _REQUEST_CHARS * 2 // 3),
        "Answer": sized(follow_up.outcome, _OUTCOME_CHARS // 2),
        "Open": _open(card, int(_OPEN_CHARS * scale)),
        "Ran": ", ".join(f"`{cut(line, _COMMAND_CHARS)}`" for line in card.commands[-_COMMANDS:] if with_commands),
        "Committed": "; ".join(filter(None, [*commits, *card.pull_requests[-1:]])),
        "Edited, and not committed by the agent" if card.uncommitted else "Edited": edited,
        "Goal": "" if is_goal or card.planned else sized(card.goal, _GOAL_CHARS),
    }
    head = sized(headline(card.goal), _GOAL_CHARS) if is_goal and card.goal else title
    text = "\n".join([head, *(f"  {name}: {value}" for name, value in lines.items() if value)])
    return _item(index, work, text, remark, tuple(files))
