"""What past coding conversations have to say to a prompt: the sentences that answer it, or nothing."""

import re
from collections import defaultdict
from collections.abc import Collection, Set
from dataclasses import dataclass

import numpy as np

from scrubjay.domain.episode import episode_path
from scrubjay.domain.logs import error_lines
from scrubjay.domain.moments import seconds
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.index.rows import NO_IDS, Ids, Kind, Scores
from scrubjay.index.terms import text_terms
from scrubjay.index.turns import is_document
from scrubjay.recall.contexts.excerpts import Excerpts, choose, edits_item
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.pack import FRAME, Item, Measure
from scrubjay.recall.search import Found
from scrubjay.recall.selection import Selection, select
from scrubjay.recall.supersession import NO_SUCCESSOR
from scrubjay.recall.work.intents import intents_of
from scrubjay.recall.work.pool import turn_around
from scrubjay.recall.work.sentences import Sentence, measure_sentences
from scrubjay.recall.work.signals import Signals
from scrubjay.recall.work.speaking import chance_of_use, measure_evidence, speaking_model
from scrubjay.recall.work.weights import chances, total

# Below this chance that memory holds something of use, nothing is said.
SPEAKS_FROM = 0.4
# The block ends where a hundred more characters would add less than this to the chance that it holds the answer.
_LEAST_CHANCE = 0.0006
# A conversation with this share of the best one's chance is a contender.
_CONTENDS = 0.3
# Real prompts are helped less often than questions are, so doubt shortens a block more than in proportion.
_DOUBT = 4
_PASSAGES = 30
_CITATION_CHARS = 28
# A long prompt is searched by its two ends, and a log by its errors.
_HEAD_CHARS, _TAIL_CHARS, _LOG_LINES, _MOST_ERRORS = 900, 300, 12, 4
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]+\.[A-Za-z]\w{0,5}\b(?!\.\w)")
_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|\Z)")
# A sentence with so many terms, nearly all of them the prompt's, tells the agent what it has just been told.
_RESTATED_TERMS, _RESTATED = 6, 0.85


@dataclass(frozen=True)
class Candidates:
    """What could be said, before any weights are applied to it."""

    sentences: list[Sentence]
    signals: Signals
    intents: list[str]
    evidence: dict[str, float]
    model: str

    @property
    def chance_of_use(self) -> float:
        return chance_of_use(self.model, self.evidence)


def focus_of(prompt: str) -> str:
    """Return the part of a prompt to search by."""
    prompt = without_wrappers(prompt, "user").strip()
    is_log = prompt.count("\n") > _LOG_LINES and not is_document(prompt)
    if is_log and (errors := error_lines(prompt)[:_MOST_ERRORS]):
        # The user's own words are at one end of a log or the other.
        lines = [line for line in map(str.strip, prompt.split("\n")) if line]
        places = [place for place, line in enumerate(lines) if line in errors][:_MOST_ERRORS]
        around = (line for place in places for line in lines[max(place - 2, 0) : place])
        return "\n".join(line[:_TAIL_CHARS] for line in dict.fromkeys([lines[0], *errors, *around, lines[-1]]))
    if len(prompt) <= _HEAD_CHARS + _TAIL_CHARS:
        return prompt
    prose = _CODE_BLOCK.sub("\n", prompt).strip() or prompt
    return f"{prose[:_HEAD_CHARS]}\n{prose[_HEAD_CHARS:][-_TAIL_CHARS:]}".strip()


def own_passages(asking: Asking) -> Ids:
    """Return what the asking conversation has said and still has in its context."""
    index, wanted = asking.space.index, asking.wanted
    source = index.sources.by_path.get(episode_path(wanted.in_context[0])) if wanted.in_context else None
    if not (source and wanted.in_context and wanted.view.allows(source.header.labels)):
        return NO_IDS
    rows = index.rows
    own = rows.members(source.id)
    own = own[
        (rows["step"][own] > wanted.in_context[1]) & (rows["kind"][own] > Kind.NONE) & (rows["kind"][own] < Kind.EDIT)
    ]
    return own[rows["at"][own] <= seconds(wanted.until)] if wanted.until else own


def candidates_of(asking: Asking, found: Found, prompt: str, least_chance: float = 0) -> Candidates | None:
    """Return None if there are none, or if their chance of use is below `least_chance`."""
    space, ranking = asking.space, found.ranking
    is_work = space.index.rows["kind"][ranking.ids] > Kind.NONE
    is_work &= ~np.isin(ranking.ids, list(ranking.outdated))
    if not (is_work.any() and found.match and len(found.match.asked)):
        return None
    ids, shares = ranking.ids[is_work], chances(ranking.scores[is_work])
    visible = select(space.index, asking.wanted).work
    assert visible is not None
    evidence = measure_evidence(space, visible, found, ids, shares, own_passages(asking), prompt)
    model = speaking_model(space, found, ids)
    if chance_of_use(model, evidence) < least_chance:
        return None
    sentences, signals = measure_sentences(space.index, ids[:_PASSAGES], shares[:_PASSAGES], found.match)
    return Candidates(sentences, signals, intents_of(found.cues.topic), evidence, model) if sentences else None


def from_work(
    asking: Asking, prompt: str, budget: int, measure: Measure, given: Collection[str]
) -> tuple[list[Item], float]:
    """Return items within a block's budget, and their chance of being of use. `given` has digests to leave out."""
    space, focus = asking.space, focus_of(prompt)
    with space.lock:
        if not focus or select(space.index, asking.wanted).work is None:
            return [], 0.0
    with asking.retrieve(focus) as found:
        corrections = _corrections(asking, found)
        if not (candidates := candidates_of(asking, found, prompt, SPEAKS_FROM)):
            return corrections, 0.0
        shares = chances(total("sentences", candidates.signals, candidates.intents))
        shares *= ~candidates.signals["idle"] & ~candidates.signals["overtaken"]
        shares /= max(shares.sum(), 1e-9)
        shares *= _is_news(candidates.sentences, set(text_terms(prompt).content), set(given))
        # If the likeliest answers were given already, what is left is not worth a block.
        if (chance := candidates.chance_of_use * min(2 * float(shares.sum()), 1)) < SPEAKS_FROM:
            return corrections, 0.0
        selection = select(space.index, asking.wanted)
        edits = _named_edits(asking, selection, candidates.sentences[int(shares.argmax())].row, focus)
        room = budget - measure(FRAME) - sum(measure(f"{item.line}\n") for item in corrections + edits)
        excerpts = Excerpts(space, selection.allowed, room, measure)
        choose(excerpts, space, candidates.sentences, shares * chance**_DOUBT, _LEAST_CHANCE / 100, _CITATION_CHARS)
        items = excerpts.items()
        items = _in_reading_order(asking, items and items + edits, candidates.sentences, shares)
        return corrections + excerpts.relabelled(items), chance


def _in_reading_order(asking: Asking, items: list[Item], sentences: list[Sentence], shares: Scores) -> list[Item]:
    """Keep each conversation together: its best item, then the others as they were said.

    Of the conversations that may well hold the answer the latest comes first, as it stands where they disagree.
    """
    rows = asking.space.index.rows
    chance_of: defaultdict[str, float] = defaultdict(float)
    for sentence, share in zip(sentences, shares.tolist(), strict=True):
        chance_of[sentence.digest] += share
    groups: defaultdict[str, list[Item]] = defaultdict(list)
    mass: defaultdict[str, float] = defaultdict(float)

    def chance(item: Item) -> float:
        return sum(chance_of[part] for part in item.parts)

    for item in sorted(items, key=chance, reverse=True):
        groups[item.path].append(item)
        mass[item.path] += chance(item)
    contenders = [path for path in groups if mass[path] >= _CONTENDS * max(mass.values())]
    contenders.sort(key=lambda path: -rows["at"][groups[path][0].row])
    ordered = []
    for path in dict.fromkeys([*contenders, *groups]):
        best, *others = groups[path]
        ordered += [best, *sorted(others, key=lambda other: rows["order"][other.row])]
    return ordered


def _named_edits(asking: Asking, selection: Selection, row: int, focus: str) -> list[Item]:
    """Return an item that says so, if the turn of this passage changed a file that the prompt names."""
    index, names = asking.space.index, tuple(_FILE_NAME.findall(focus))
    if not names or selection.work is None:
        return []
    turn = turn_around(index.rows, row)
    edits = turn[selection.work[turn] & (index.rows["kind"][turn] == Kind.EDIT)]
    return edits_item(
        asking.space, edits[[stored.text.endswith(names) for stored in index.catalog.stored(edits.tolist())]]
    )


def _corrections(asking: Asking, found: Found) -> list[Item]:
    """Return the claims that have overtaken the best turns."""
    ranking = found.ranking
    best = ranking.ids[:3][asking.space.index.rows["kind"][ranking.ids[:3]] > Kind.NONE]
    claims = dict.fromkeys(ranking.outdated.get(row, NO_SUCCESSOR) for row in best.tolist())
    return items_of(asking.space, (claim for claim in claims if claim != NO_SUCCESSOR))


def _is_news(sentences: list[Sentence], told: Set[int], given: Set[str]) -> Scores:
    """Return 1 for each sentence that would tell the agent something, and 0 for the others."""

    def is_news(sentence: Sentence) -> bool:
        is_restated = len(sentence.terms) >= _RESTATED_TERMS and len(sentence.terms & told) > _RESTATED * len(
            sentence.terms
        )
        return sentence.digest not in given and not is_restated

    return np.array(list(map(is_news, sentences)), np.float32)
