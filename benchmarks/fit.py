"""Fits the ranker's weights by a listwise softmax loss, and shows what each signal adds on unseen cases."""

from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass
from statistics import mean

import numpy as np

from benchmarks.harness import daemon, report
from benchmarks.quality import VAULTS, load_chats, load_vault
from scrubjay.api.home import Home
from scrubjay.client.home import HomeLock
from scrubjay.domain.view import OWNER
from scrubjay.recall.readiness import Shortfalls
from scrubjay.recall.search import retrieve
from scrubjay.recall.selection import Wanted
from scrubjay.recall.signals import SET_BY_HAND, WEIGHTS

# How much each data set counts, whatever its size.
SHARES = {"locomo": 3, "longmemeval": 1.5, "beam": 1, "tools": 0.4, "en": 1, "zh": 0.3, "ja": 0.2}
FITTED = [name for name in WEIGHTS if name not in SET_BY_HAND]
RIDGE, FOLDS = 1e-3, 5


@dataclass
class Example:
    data_set: str
    fold: int
    signals: np.ndarray
    # Each candidate's step or page, and the sets of them of which one is to be found.
    units: list
    targets: list


def run(options):
    examples = list(_collect(options))
    print("weights, fitted on everything")
    for name, weight in zip(FITTED, _fit(examples, FITTED), strict=True):
        report(name, f"{weight:.1f}")
    print(f"recall@10 (hit@5 on notes) and loss, {FOLDS}-fold across cases: {' '.join(SHARES)}")
    for left_out in (None, *FITTED):
        kept, found, loss = [name for name in FITTED if name != left_out], defaultdict(list), 0
        for fold in range(FOLDS):
            weights = _fit([example for example in examples if example.fold != fold], kept)
            held_out = [example for example in examples if example.fold == fold]
            loss += _Batch(held_out, kept).loss(weights) / FOLDS
            for example in held_out:
                found[example.data_set].append(_recall(example, kept, weights))
        report(
            f"without {left_out}" if left_out else "all signals",
            " ".join(f"{mean(found[name]):.3f}" for name in SHARES) + f"  {loss:.3f}",
        )


def _collect(options):
    folder, asked = options.work / "quality", []
    with daemon(folder) as server:
        for name in SHARES:
            if name in VAULTS:
                asked += [(name, place, name, item) for place, item in enumerate(load_vault(server, options, name))]
            else:
                cases = enumerate(load_chats(server, options.data, name))
                asked += [(name, place, case["id"], item) for place, case in cases for item in case["questions"]]
    lock = HomeLock(folder)
    lock.acquire(5)
    with closing(Home(lock)) as home:
        for name, place, space_name, question in asked:
            with (
                home.spaces.use(space_name) as space,
                retrieve(
                    space, Wanted(OWNER), question["question"], Shortfalls(), asked_at=question.get("asked_at")
                ) as found,
            ):
                ranking, index = found.ranking, space.index
                blank = np.zeros(len(ranking.ids))
                columns = [ranking.signals.get(signal, blank)[ranking.order] / WEIGHTS[signal] for signal in FITTED]
                sources = [index.sources.by_id[number] for number in index.rows["source"][ranking.ids]]
                steps = index.rows["step"][ranking.ids].tolist()
            units = [(s.episode, step) if step >= 0 else s.path for s, step in zip(sources, steps, strict=True)]
            targets = (
                [set(question["paths"])]
                if name in VAULTS
                else [{step} for step in set(map(tuple, question["evidence"]))]
            )
            signals = np.stack(columns, 1).astype(np.float32)
            yield Example(name, place % FOLDS, signals - signals.mean(axis=0), units, targets)


def _columns(example, names):
    return example.signals[:, [FITTED.index(name) for name in names]]


class _Batch:
    def __init__(self, examples, names):
        sizes, offset, members, groups, self.shares, self.owners = (
            Counter(e.data_set for e in examples),
            0,
            [],
            [],
            [],
            [],
        )
        for number, example in enumerate(examples):
            if not hasattr(example, "places"):
                example.places = [[at for at, unit in enumerate(example.units) if unit in t] for t in example.targets]
            for places in filter(None, example.places):
                members += [offset + at for at in places]
                groups += [len(self.shares)] * len(places)
                self.shares.append(SHARES[example.data_set] / sizes[example.data_set] / len(example.targets))
                self.owners.append(number)
            offset += len(example.units)
        self.signals = np.concatenate([_columns(example, names) for example in examples])
        self.question = np.repeat(np.arange(len(examples)), [len(example.units) for example in examples])
        self.members, self.groups, self.shares = np.array(members), np.array(groups), np.array(self.shares)

    def _odds(self, weights):
        odds = np.exp(self.signals @ weights.astype(np.float32))
        return odds, np.bincount(self.question, odds), np.bincount(self.groups, odds[self.members])

    def loss(self, weights):
        _, totals, right = self._odds(weights)
        return self.shares @ np.log(totals[self.owners] / right) / self.shares.sum()

    def newton_step(self, weights):
        odds, totals, right = self._odds(weights)
        share = np.bincount(self.owners, self.shares, len(totals))
        weighted = self.signals * (odds / totals[self.question]).astype(np.float32)[:, None]
        means = np.add.reduceat(weighted, np.flatnonzero(np.diff(self.question, prepend=-1)))
        pull = (odds[self.members] / right[self.groups] * self.shares[self.groups]) @ self.signals[self.members]
        spread = (weighted * share[self.question, None].astype(np.float32)).T @ self.signals
        curvature = spread - (means * share[:, None]).T @ means + RIDGE * np.eye(len(weights))
        return np.linalg.solve(curvature, share @ means - pull + RIDGE * weights)


def _fit(examples, names):
    batch, weights = _Batch(examples, names), np.zeros(len(names))
    for damping in (0.3, 0.5, 0.5, 1, 1, 1, 1, 1):
        weights -= damping * batch.newton_step(weights)
    return weights


def _recall(example, names, weights):
    best = dict.fromkeys(example.units[at] for at in np.argsort(-(_columns(example, names) @ weights))[:150])
    shown = set(list(best)[: 5 if example.data_set in VAULTS else 10])
    return mean(bool(target & shown) for target in example.targets)
