"""Where work stopped: what is unfinished, what was done lately, and how the project is built and tested."""

import re
from collections import Counter
from typing import get_args

import numpy as np

from scrubjay.domain.episode import episode_path
from scrubjay.domain.periods import Period
from scrubjay.domain.routines import Purpose, targets_of
from scrubjay.index.gists import cut
from scrubjay.index.rows import Mask
from scrubjay.index.steering import subject_terms
from scrubjay.recall.contexts.card_items import Work, full_item, line_item
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.open_work import TRUNKS, implements, still_waiting
from scrubjay.recall.contexts.pack import Item, Section
from scrubjay.recall.selection import visible_sources
from scrubjay.recall.timeline import active_in, goes_beyond, limited, requests_in

# So many of the latest pieces of work are read for what is open, and for the project's commands.
_PIECES_READ = 40
_MOST_OPEN, _COMMAND_CHARS, _MOST_IN_A_PERIOD = 3, 70, 20
_GREETING = (
    r"(?i)\W*(?:(?:hi|hey|hello|ok|okay|so|right|alright|(?:good )?morning|please|now|let'?s|can (?:you|we))\W+)*"
)
_GO_ON = (
    r"(?:continue|resume|carry on|keep going|go on|finish(?: up)?|pick (?:it |this |things )?(?:back )?up|catch me up)"
)
_ASKS_TO_GO_ON = re.compile(
    rf"{_GREETING}(?:{_GO_ON}(?: (?:the |our |my )?work(?:ing)?)?"
    r"(?: (?:from )?(?:where \w+ (?:left off|stopped|were)|what \w+ (?:started|were doing)))?"
    r"|where (?:did|do) \w+ (?:leave off|leave (?:it|things)|stop|get to)|where (?:were|are|was) (?:we|i)(?: at)?"
    r"|what(?:'?s| is)? (?:next|left|still open|the status)(?: to do)?|what (?:were|was) (?:we|i) (?:doing|working on)"
    r"|what should (?:we|i) (?:do|work on) next|继续|続き|続けて)"
    r"(?:\W+(?:please|again|here|(?:from |on )?(?:last time|(?:last )?\w+day)))?\W*$"
)
_GOES_ON_WITH = re.compile(rf"{_GREETING}{_GO_ON} (?:working )?(?P<subject>.+)")
_LOOKS_BACK = re.compile(r"(?i)\b(?:where|was|were|yesterday|last time)\b")
_PROMPT_CHARS = 100


def asks_to_go_on(prompt: str, may_be_first: bool) -> bool:
    """Return whether a prompt asks only to pick up earlier work. "Continue" does so only as a first prompt."""
    asks = len(prompt) < _PROMPT_CHARS and _ASKS_TO_GO_ON.match(prompt.replace("’", "'"))
    return bool(asks and (may_be_first or _LOOKS_BACK.search(prompt)))


def in_a_project(asking: Asking) -> Mask:
    return asking.space.index.sources.select(
        ("project", asking.wanted.view), lambda source: source.header.labels.project is not None
    )


def _conversations(asking: Asking) -> Mask:
    """Return those that may be injected. A project's work is in its own, not in personal ones."""
    index, wanted = asking.space.index, asking.wanted
    chosen = visible_sources(index, wanted.view, wanted.conditions) & (index.sources["ended"] > 0)
    if wanted.since or wanted.until:
        start, end, _ = limited(wanted.since, wanted.until)
        chosen &= (index.sources["ended"] >= start) & (index.sources["ended"] < end)
    return chosen & in_a_project(asking) if asking.request.project else chosen


def _works(asking: Asking, numbers: list[int]) -> list[Work]:
    index = asking.space.index
    works = map(Work, map(index.sources.by_id.__getitem__, numbers), index.catalog.cards(numbers))
    return [work for work in works if work.card.title]


def own_work(asking: Asking) -> Work | None:
    """Return the asking conversation's own card, once it has had an answer or done something."""
    index, wanted = asking.space.index, asking.wanted
    source = index.sources.by_path.get(episode_path(asking.request.session_id or ""))
    if not (source and source.ended and visible_sources(index, wanted.view, wanted.conditions)[source.id]):
        return None
    return next((work for work in _works(asking, [source.id]) if work.card.calls or work.card.last.outcome), None)


def _latest(asking: Asking, branch: str | None) -> list[Work]:
    """Return the latest pieces of work, and the branch's latest. Side questions count only if there is nothing else."""
    index, among = asking.space.index, _conversations(asking)
    if own := index.sources.by_path.get(episode_path(asking.request.session_id or "")):
        among[own.id] = False
    substantial = among & index.sources["substantial"]
    numbers = index.sources.newest_first(np.flatnonzero(substantial if substantial.any() else among), by="worked_until")
    works = _works(asking, numbers[:_PIECES_READ].tolist())
    if branch and len(numbers) > _PIECES_READ and all(branch not in work.card.branches for work in works):
        works += _works(asking, numbers[np.isin(numbers, index.catalog.on_branch(branch))][:1].tolist())
    return works


def _commands(works: list[Work]) -> list[Item]:
    """Return, for each purpose, the command that passed in the most conversations."""
    used = Counter(routine for work in works for routine in work.card.routines.items())
    best: dict[Purpose, str] = {}

    def rank(routine: tuple[str, Purpose]) -> tuple[bool, int, int, str]:
        """One that is for a single file comes last. Of two that are used as much, the shorter is the more general."""
        is_narrow = any("." in target.rpartition("/")[2] for target in targets_of(routine[0]))
        return is_narrow, -used[routine], len(routine[0]), routine[0]

    for command, purpose in sorted(used, key=rank):
        if len(command) <= _COMMAND_CHARS and not command.endswith("…"):
            best.setdefault(purpose, command)
    items = []
    for purpose in filter(best.__contains__, get_args(Purpose)):
        source = next(work.source for work in works if best[purpose] in work.card.routines)
        items.append(Item(source.episode or "", source.path, "", "", f"`{best[purpose]}`", f"{purpose}:"))
    return items


def handoff_sections(asking: Asking, count: int, branch: str | None, scale: float = 1) -> list[Section]:
    """Return at most `count` other conversations, after the asker's own. The caller holds the space's lock."""
    index, own, works = asking.space.index, own_work(asking), _latest(asking, branch)
    waiting = still_waiting(works, branch)
    works = [next((other for other in waiting if other.source is work.source), work) for work in works]
    here = [work for work in waiting if not branch or work.card.branch in (branch, "")]
    ranked = [*here[:_MOST_OPEN], *[work for work in waiting if work not in here][: _MOST_OPEN - 1]]
    on_branch = [work for work in works if work.card.branch == branch not in TRUNKS][:1]
    shown: list[Work] = []
    for work in [*works[:1], *ranked[:1], *on_branch, *ranked, *works]:
        if len(shown) < count and not any(work is other or implements(other.card, work.card) for other in shown):
            shown.append(work)
    # The latest work and this branch's are told in full, unless the conversation has its own to go on with.
    full = [] if own else [work for work in shown if work is works[0] or work in (here[:1] or on_branch)]
    scale *= 0.7 if len(full) > 1 else 1

    def section(name: str, members: list[Work], is_open: bool) -> Section:
        items = [
            full_item(
                index,
                work,
                ", ".join(["latest"] * (work is works[0]) + ["finished"] * (work.card.state == "finished")),
                scale,
            )
            if work in full
            else line_item(index, work, is_open)
            for work in members
        ]
        return Section(name, items, share=sum(5 if work in full else 1.2 if is_open else 0.7 for work in members))

    unfinished = [work for work in ranked if work in shown]
    mine = [full_item(index, own, "", 1.3 * scale, with_commands=True)] if own else []
    return [
        Section("This conversation so far", mine, share=9),
        section(f"Unfinished{' on this branch' if branch else ''}", [w for w in unfinished if w in here], True),
        section("Unfinished on other branches", [work for work in unfinished if work not in here], True),
        section("Recent work", [work for work in works if work in shown and work not in unfinished], False),
        Section("Commands that work here", _commands([*filter(None, [own]), *works]), share=1.5),
    ]


def named_section(asking: Asking, prompt: str, branch: str | None) -> Section:
    """Return the piece of work that a prompt such as "continue with the retries" names. The caller holds the lock."""
    named = len(prompt) < _PROMPT_CHARS and _GOES_ON_WITH.match(prompt)
    terms = subject_terms(named["subject"]) if named else set()
    works = _latest(asking, branch) if terms else []
    for work in [*still_waiting(works, branch), *works]:
        card = work.card
        if 2 * len(terms & subject_terms(f"{card.title} {card.goal} {card.branch}")) > len(terms):
            return Section("Where that work stopped", [full_item(asking.space.index, work, "")], share=6)
    return Section("", [])


def period_section(asking: Asking, period: Period) -> Section:
    """Return a line for each conversation of a period. The caller holds the space's lock."""
    index, items = asking.space.index, []
    numbers = active_in(index, _conversations(asking), period)
    for work in _works(
        asking, numbers[np.argsort(~index.sources["substantial"][numbers], kind="stable")].tolist()[:_MOST_IN_A_PERIOD]
    ):
        if work.source.episode == asking.request.session_id:
            continue
        if goes_beyond(*work, period) and (asked := requests_in(index, work.source, period)):
            (first,) = items_of(asking.space, [asked[0][0]])
            text = " | ".join(cut(words, _COMMAND_CHARS) for _, words in asked)
            items.append(Item(first.id, first.path, first.cite, first.date, text, first.label))
        else:
            items.append(line_item(index, work))
    return Section(f"Conversations in that period: {len(numbers)}", items, share=6)
