"""Which words are near which, as the embedding model sees them: "pet" is near "dog".

It is worked out once from the model's own vocabulary, and gives much of the gain of comparing token vectors for the
cost of a table look-up.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scrubjay.index.rows import Related, Scores
from scrubjay.index.terms import query_terms

_NEIGHBOURS = 128
_ENTRY = np.dtype([("term", "<u4"), ("near", "<u2", _NEIGHBOURS), ("closeness", "u1", _NEIGHBOURS)])
_MOST_WORDS = 30_000
_BATCH = 256


class Lexicon:
    def __init__(self, entries: NDArray[np.void]) -> None:
        self._entries = entries
        self._terms = np.array(entries["term"])

    def related(self, terms: NDArray[np.uint32]) -> Related:
        """Words near these terms, with the place of the term that each is near and how near, from 0 to 1."""
        places = np.searchsorted(self._terms, terms).clip(max=len(self._terms) - 1)
        known = np.flatnonzero(self._terms[places] == terms)
        entries = self._entries[places[known]]
        closeness = entries["closeness"].ravel() / np.float32(255)
        return self._terms[entries["near"].ravel()], np.repeat(known, _NEIGHBOURS), closeness


def load_lexicon(file: Path, words: Callable[[], Iterable[str]], embed: Callable[[list[str]], Any]) -> Lexicon | None:
    with suppress(OSError, ValueError, EOFError):
        return Lexicon(np.asarray(np.load(file, mmap_mode="r")))
    stems = {word: found[0] for word in words() if len(found := query_terms(word).content) == 1}
    chosen = list(stems)[:_MOST_WORDS]
    terms, owners = np.unique(np.array([stems[word] for word in chosen], np.uint32), return_inverse=True)
    if len(terms) <= _NEIGHBOURS:
        return None
    vectors = _unit(np.concatenate([embed(chosen[at : at + _BATCH]) for at in range(0, len(chosen), _BATCH)]))
    means = np.zeros((len(terms), vectors.shape[1]), np.float32)
    np.add.at(means, owners, vectors)
    # All single words are somewhat alike, which says nothing about any two of them.
    means = _unit(_unit(means) - _unit(means).mean(axis=0))
    entries = np.zeros(len(terms), _ENTRY)
    entries["term"] = terms
    for at in range(0, len(terms), _BATCH):
        cosines = means[at : at + _BATCH] @ means.T
        near = np.argpartition(cosines, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS:]
        entries["near"][at : at + _BATCH] = near
        entries["closeness"][at : at + _BATCH] = np.rint(np.take_along_axis(cosines, near, 1).clip(0, 1) * 255)
    # Without a place to keep it, it is only worked out again next time.
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with (partial := file.with_suffix(f".{id(entries)}")).open("wb") as stream:
            np.save(stream, entries)
        partial.replace(file)
    return Lexicon(entries)


def _unit(vectors: Scores) -> Scores:
    unit: Scores = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return unit
