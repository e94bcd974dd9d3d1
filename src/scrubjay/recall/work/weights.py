"""The fitted weights of recall in coding conversations. `python -m benchmarks DATA fit_work` writes weights.json."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from scrubjay.index.rows import Scores

FILE = Path(__file__).with_name("weights.json")
# For each model, the weights that always apply, under "any", and those that each intent of a query adds to them.
WEIGHTS: dict[str, dict[str, dict[str, float]]] = json.loads(FILE.read_bytes())


def weighted(model: str, signals: Mapping[str, Any], intents: Iterable[str]) -> dict[str, Scores]:
    """Return what each signal gives to the score."""
    tables = [WEIGHTS[model].get(intent, {}) for intent in ("any", *intents)]
    weights = {name: sum(table.get(name, 0) for table in tables) for name in signals}
    return {name: np.multiply(signals[name], weight, dtype=np.float32) for name, weight in weights.items() if weight}


def total(model: str, signals: Mapping[str, Any], intents: Iterable[str] = ()) -> Scores:
    scores: Scores = np.sum(list(weighted(model, signals, intents).values()), axis=0)
    return scores


def chances(scores: Scores) -> Scores:
    """Return each one's chance of being the answer, given that one of them is."""
    odds = np.exp(scores - scores.max())
    shares: Scores = odds / odds.sum()
    return shares
