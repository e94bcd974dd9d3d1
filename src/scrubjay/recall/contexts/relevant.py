"""What memory has to say to a prompt, which is often nothing."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import numpy as np

from scrubjay.domain.text import estimate_tokens
from scrubjay.index.steering import topic_terms
from scrubjay.recall.contexts.from_work import from_work
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.pack import Item, Measure, Section, pack
from scrubjay.recall.hits import distinct
from scrubjay.recall.search import Found
from scrubjay.recall.selection import select

_SENTENCE = re.compile(r"[^.!?。！？\n]+(?:[.!?](?=\S)[^.!?。！？\n]*)*[.!?。！？]*")
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SHORT_PROMPT_TOKENS = 32
_FOCUS_CHARS = 400
_SENTENCES_WEIGHED, _SENTENCES_SEARCHED = 24, 2
_ITEMS = 40
# How much more a question counts than another sentence.
_QUESTION = 3.0
# The least strength of the best match, below which a prompt is about something else.
RELEVANT = 0.37
_ANSWERED = 0.5
# An item this far below the best one's score is noise.
_SCORE_RANGE = 7.0
# The part of a block that claims, notes and chats may take when coding conversations have an answer too.
_OTHERS_SHARE = 0.4


def _foci(asking: Asking, prompt: str) -> list[tuple[str, float]]:
    """What to search for, and how much each counts. In a long prompt, small talk would drown the one real question."""
    prompt = _CODE_BLOCK.sub("\n", prompt).strip() or prompt
    sentences = [match[0].strip()[-_FOCUS_CHARS:] for match in _SENTENCE.finditer(prompt)]
    if estimate_tokens(prompt) <= _SHORT_PROMPT_TOKENS or len(sentences) < 2:
        return [(prompt[-2 * _FOCUS_CHARS :], 1.0)] if topic_terms(prompt) else []
    half = _SENTENCES_WEIGHED // 2
    weighed = []
    with asking.space.lock:
        index = asking.space.index
        for sentence in dict.fromkeys(sentences[:half] + sentences[half:][-half:]):
            if terms := topic_terms(sentence):
                asks = _QUESTION if sentence[-1] in "?？" and len(terms) > 1 else 1.0
                known = index.keywords.known_share(np.array(terms, np.uint32))
                names = 2.0 if index.rows.speakers.intersection(terms) else 1.0
                weighed.append((asks * names * known, sentence, asks * names))
    best = [(sentence, weight) for _, sentence, weight in sorted(weighed, reverse=True)[:_SENTENCES_SEARCHED]]
    # The question may lean on what came before it: "I am off to Denver. What should I see there?"
    return [*best, (prompt[-_FOCUS_CHARS:], 1.0)] if best else []


def _likelihoods(asking: Asking, found: Found, strict: bool) -> list[tuple[Item, float]]:
    """With `strict`, as beside coding conversations, each item must be a good match by itself."""
    ranking, index = found.ranking, asking.space.index
    places = [
        place for place in islice(distinct(index, ranking), 2 * _ITEMS) if ranking.ids[place] not in ranking.outdated
    ]
    if not places or ranking.strength[places[:_ITEMS]].max() < RELEVANT * (0.5 if found.cues.speakers else 1):
        return []
    best = ranking.scores[places[0]]
    # Where little is stored, even the worst match is near the best, so each must also stand on its own.
    least = RELEVANT if strict else RELEVANT / 2 if len(ranking.ids) <= _ITEMS else -1
    places = [p for p in places if ranking.scores[p] > best - _SCORE_RANGE and ranking.strength[p] >= least][:_ITEMS]
    odds = np.exp(ranking.scores[places] - best)
    return list(zip(items_of(asking.space, ranking.ids[places]), (odds / odds.sum()).tolist(), strict=True))


def relevant(
    asking: Asking, prompt: str, budget: int, measure: Measure = estimate_tokens, given: Collection[str] = ()
) -> tuple[list[Item], float]:
    """Return items for a block of this budget, and how sure the best of them is. `given` has digests to leave out."""
    if not (asking.profile.recall and topic_terms(prompt)):
        return [], 0.0
    with asking.space.lock:
        selection = select(asking.space.index, asking.wanted)
    has_work = selection.work is not None
    others, strength = _from_others(asking, prompt, has_work) if selection.general.any() else ([], 0.0)
    if not has_work:
        return others, strength
    others = [item for item in others if item.digest not in given]
    first = pack([Section("", others, titled=False)], int(budget * _OTHERS_SHARE), measure).items
    spent = sum(measure(f"{item.line}\n") for item in first)
    work, chance = from_work(asking, prompt, budget - spent, measure, given)
    return (first + work if work else others), max(strength, chance)


def _from_others(asking: Asking, prompt: str, strict: bool) -> tuple[list[Item], float]:
    """Return claims, notes and chat turns by their worth for their length, and the strength of the best match."""
    asking = replace(asking, wanted=asking.wanted._replace(work=False))
    worth: defaultdict[Item, float] = defaultdict(float)
    strongest, answered = 0.0, False
    for place, (focus, weight) in enumerate(_foci(asking, prompt)):
        # Once a question has found its answer, only other questions are worth the time.
        if place and (asking.shortfalls.seconds_left() <= 0 or (answered and weight < _QUESTION)):
            break
        with asking.retrieve(focus) as found:
            if likely := _likelihoods(asking, found, strict):
                strength = float(found.ranking.strength[:_ITEMS].max())
                strongest = max(strongest, strength)
                answered |= weight > 1 and (strength >= _ANSWERED or bool(found.cues.speakers))
                for item, likelihood in likely:
                    worth[item] += weight**2 * likelihood
    return sorted(worth, key=lambda item: -worth[item] / estimate_tokens(item.line)), strongest
