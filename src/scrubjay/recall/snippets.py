"""The snippets of hits in coding conversations, where one turn often holds several of the best paragraphs."""

from collections import defaultdict

import numpy as np

from scrubjay.index.index import Index
from scrubjay.index.rows import Kind
from scrubjay.recall.rank import Ranking

# Further paragraphs come from among so many times the hits, until the snippets have this mean length.
_DEPTH, _CHARS_PER_HIT = 6, 390


def turn_snippets(index: Index, ranking: Ranking, places: list[int]) -> dict[int, str]:
    """Return, by a hit's place, its paragraph with those of its turn that rank high but are no hits themselves."""
    rows = index.rows
    wanted = np.union1d(np.arange(min(_DEPTH * len(places), len(ranking.ids))), places).astype(np.intp)
    kinds = rows["kind"][ranking.ids[wanted]]
    wanted = wanted[(kinds > Kind.NONE) & (kinds < Kind.EDIT)]
    ids = ranking.ids[wanted]
    columns = (rows[name][ids].tolist() for name in ("source", "step", "turn", "order"))
    of_step: dict[tuple[int, int], int] = {}
    of_turn: dict[tuple[int, int], int] = {}
    paragraphs, room = defaultdict(list), _CHARS_PER_HIT * len(places)
    for place, row, stored, source, step, turn, order in zip(
        wanted.tolist(), ids.tolist(), index.catalog.stored(ids.tolist()), *columns, strict=True
    ):
        text, is_own = stored.text, place in places or (source, step) in of_step
        if place in places:
            hit = of_step[source, step] = place
            of_turn.setdefault((source, turn), place)
        elif len(text) > room or row in ranking.outdated or (source, turn) not in of_turn:
            continue
        else:
            hit = of_step.get((source, step), of_turn[source, turn])
        who = "ran" if rows["kind"][row] == Kind.COMMAND else stored.role
        # The hit's own step comes first. Any other is named.
        paragraphs[hit].append((not is_own, order, text if is_own else f"#{step} {who}: {text}"))
        room -= len(text)
    return {hit: "\n…\n".join(text for *_, text in sorted(found)) for hit, found in paragraphs.items()}
