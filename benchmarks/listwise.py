"""Fits linear scorers whose weights depend on a query's intents."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

# What an intent adds must earn its place more than what always applies.
INTENT_RIDGE = 3
LEAST_WEIGHT = 0.2


class Choice(NamedTuple):
    """Candidates for one query, of which the `right` ones are to come first."""

    signals: dict
    right: np.ndarray
    intents: list
    weight: float


def fit_choices(choices, ridge):
    """Return weights by intent, from a softmax loss. Small ones are dropped, and the rest fitted again."""
    choices = [choice for choice in choices if choice.right.any()]
    names = list(dict.fromkeys(name for choice in choices for name in choice.signals))
    intents = ["any", *sorted({intent for choice in choices for intent in choice.intents})]
    grouped, total = defaultdict(list), sum(choice.weight for choice in choices)
    for choice in choices:
        grouped[tuple(float(intent in ("any", *choice.intents)) for intent in intents)].append(choice)
    batches = [(np.array(applies), *_stacked(group, names, total)) for applies, group in grouped.items()]
    ridges = np.array([ridge] + [ridge * INTENT_RIDGE] * (len(intents) - 1))[:, None]

    def loss(flat, kept):
        weights = flat.reshape(kept.shape) * kept
        value, gradient = (ridges * weights**2).sum() / 2, ridges * weights
        for applies, signals, right, owners, shares in batches:
            odds = np.exp((signals @ (applies @ weights).astype(np.float32)).clip(-50, 50), dtype=np.float64)
            everything, answers = np.bincount(owners, odds), np.bincount(owners, odds * right)
            value += shares @ np.log(everything / answers)
            pull = odds * ((shares / everything)[owners] - right * (shares / answers)[owners])
            gradient += np.outer(applies, pull.astype(np.float32) @ signals)
        return value, (gradient * kept).ravel()

    weights, kept = np.zeros((len(intents), len(names))), np.ones((len(intents), len(names)), np.bool_)
    for rounds in (40, 20):
        found = minimize(loss, (weights * kept).ravel(), (kept,), "L-BFGS-B", True, options={"maxiter": rounds})
        weights = found.x.reshape(kept.shape) * kept
        kept = np.abs(weights) >= LEAST_WEIGHT
    return {intent: _named(names, row) for intent, row in zip(intents, weights, strict=True)}


def _stacked(choices, names, total):
    def centred(choice):
        blank = np.zeros(len(choice.right))
        signals = np.stack([choice.signals.get(name, blank) for name in names], 1, dtype=np.float32)
        return signals - signals.mean(axis=0)

    return (
        np.concatenate([centred(choice) for choice in choices]),
        np.concatenate([choice.right for choice in choices]),
        np.repeat(np.arange(len(choices)), [len(choice.right) for choice in choices]),
        np.array([choice.weight / total for choice in choices]),
    )


def fit_chance(cases, ridge):
    """Return the weights of a logistic model, from cases of signals, an outcome and a weight."""
    names = list(dict.fromkeys(name for signals, _, _ in cases for name in signals))
    signals = np.array([[case[0].get(name, 0) for name in names] for case in cases])
    outcomes, shares = np.array([case[1] for case in cases], float), np.array([case[2] for case in cases], float)
    shares, ridges = shares / shares.sum(), ridge * np.array([name != "always" for name in names])

    def loss(weights):
        scores = signals @ weights
        value = shares @ (np.logaddexp(0, scores) - outcomes * scores) + ridges @ weights**2 / 2
        return value, (shares * (1 / (1 + np.exp(-scores)) - outcomes)) @ signals + ridges * weights

    return {"any": _named(names, minimize(loss, np.zeros(len(names)), method="L-BFGS-B", jac=True).x)}


def _named(names, weights):
    return {name: rounded for name, weight in zip(names, weights, strict=True) if (rounded := round(float(weight), 2))}
