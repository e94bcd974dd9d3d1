"""Fits the weights of recall in coding conversations, and measures them leaving one history out at a time.

It writes `recall/work/weights.json`. The questions that come with the data are too few to fit on: see --questions.
"""

import json
import random
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np

from benchmarks.histories import BLOCK_CHARS, KINDS, backfilled, history_names, plain, project_of, questions_of
from benchmarks.listwise import Choice, fit_chance, fit_choices
from benchmarks.work import Scoreboard
from scrubjay.api.home import Home
from scrubjay.client.home import HomeLock
from scrubjay.domain.blocks import ActiveMemoryRequest
from scrubjay.domain.episode import episode_path
from scrubjay.domain.view import OWNER
from scrubjay.recall.contexts.from_work import candidates_of, focus_of
from scrubjay.recall.contexts.items import Asking
from scrubjay.recall.search import retrieve
from scrubjay.recall.selection import select
from scrubjay.recall.work.intents import intents_of
from scrubjay.recall.work.signals import measure_work
from scrubjay.recall.work.weights import FILE, WEIGHTS, total

RIDGE, CHANCE_RIDGE = 3e-3, 1e-3
# Of a query's passages, the best so many are fitted on, with a sample of the rest.
KEPT, SAMPLED = 200, 12
# How much each kind of case counts in deciding whether to speak.
SHARES = {
    "new conversation": 0.2,
    "under way": 0.05,
    "small memory": 0.06,
    "small memory without it": 0.03,
    "another project": 0.03,
    "unrelated": 0.05,
    "routine": 0.1,
    "routine, replayed": 0.2,
    "judged": 0.3,
}
KIND_WEIGHTS = {"rule": 1.6, "command": 1.2}
MODES = {"": "hybrid", "_by_keyword": "bm25"}


def run(options):
    with backfilled(options) as (user, _):
        pass
    lock = HomeLock(user / ".scrubjay")
    lock.acquire(5)
    with closing(Home(lock)) as home, home.spaces.use("default") as space:
        fitter, board = Fitter(space, questions_of(options)), Scoreboard()
        for history in () if options.only == ["all"] else history_names(options):
            fitter.fit(but_for=history)
            (options.work / f"weights-without-{history}.json").write_text(json.dumps(WEIGHTS), encoding="utf-8")
            score(home, [q for q in fitter.questions if q["history"] == history], board)
        board.report("work, leaving one history out at a time")
        fitter.fit(but_for=None)
    FILE.write_text(json.dumps(WEIGHTS, indent=1) + "\n", encoding="utf-8")


def score(home, questions, board):
    """Ask as the hook does, but in this process, which has the weights that are being tried."""

    def block(question, **fields):
        asked = {"prompt": question["question"], "include_wake": False, "budget_tokens": BLOCK_CHARS // 4, **fields}
        if "session_id" in fields:
            asked["session_id"] = f"claude-code-{fields['session_id']}"
            forget_what_was_given(home, asked["session_id"])
        return home.call("active_memory", OWNER, asked | {"project": project_of(question["history"])}).block

    for question in questions:
        if question["kind"] in KINDS:
            asked = {"query": question["question"], "project": project_of(question["history"])}
            hits = home.call("search", OWNER, asked).results
            board.add_question(question, block(question), [hit.snippet for hit in hits])
        elif question["kind"] == "unrelated":
            board.add(question, "quiet on unrelated prompts", not block(question))
        elif question["kind"] == "routine":
            board.add_routine(question, block(question, session_id=question["session"]))
            if "at" in question:
                replayed = block(question, session_id=question["session"], scope={"until": just_before(question)})
                board.add(question, "quiet with only the past in memory", not replayed)


def forget_what_was_given(home, episode):
    with home.spaces.use("default") as space, space.lock:
        space.store.conversations.get(space.conversation(OWNER, episode, False).id, compacted_at=-1)


def just_before(question):
    return datetime.fromisoformat(question["at"]) - timedelta(milliseconds=1)


class Fitter:
    def __init__(self, space, questions):
        self.space, self.questions = space, questions
        self.answerable = [q for q in questions if q["kind"] in KINDS and focus_of(q["question"])]
        self.sizes = Counter(question["history"] for question in self.answerable)
        space.embedding.query = cache(space.embedding.query)
        self.plain_text = cache(lambda row: plain(space.index.catalog.stored([row])[0].text))
        self.passages = {mode: [self._passages(q, MODES[mode]) for q in self.answerable] for mode in MODES}

    def fit(self, but_for):
        """Fit each model in turn, as each is measured on what the one before it chose."""
        for mode, choices in self.passages.items():
            kept = [c for q, c in zip(self.answerable, choices, strict=True) if c and q["history"] != but_for]
            WEIGHTS[f"passages{mode}"] = fit_choices(kept, RIDGE)
        sentences = [self._sentences(q) for q in self.answerable if q["history"] != but_for]
        WEIGHTS["sentences"] = fit_choices(list(filter(None, sentences)), RIDGE)
        for mode in MODES:
            WEIGHTS[f"speaking{mode}"] = fit_chance(weighed(self.evidence(but_for, MODES[mode])), CHANCE_RIDGE)

    def asking(self, history, session=None, until=None, paths=None):
        view, request = OWNER.narrowed(project_of(history)), ActiveMemoryRequest(prompt="")
        asking = Asking.of(self.space, view, request, {}, {"until": until})
        asking = replace(asking, wanted=asking.wanted._replace(in_context=session and (f"claude-code-{session}", -1)))
        return asking.only(paths=paths)

    def _retrieve(self, asking, question, mode):
        return retrieve(self.space, asking.wanted, focus_of(question["question"]), asking.shortfalls, mode=mode)

    def _passages(self, question, mode):
        asking, phrases = self.asking(question["history"]), list(map(plain, question["answers"]))
        with self._retrieve(asking, question, mode) as found:
            visible, topic = select(self.space.index, asking.wanted).work, found.cues.topic
            if not (measured := measure_work(self.space, visible, topic, found.match, found.dense, 50, False)):
                return None
        right = np.array([any(phrase in self.plain_text(row) for phrase in phrases) for row in measured.ids.tolist()])
        order = np.argsort(-total(measured.model, measured.signals, intents_of(topic)))
        order = order[np.sort(np.unique(self.space.index.rows["key"][measured.ids[order]], return_index=True)[1])]
        places = np.arange(len(order))
        kept = order[(places < KEPT) | (places % SAMPLED == 0) | right[order]]
        signals = {name: values[kept].astype(np.float32) for name, values in measured.signals.items()}
        return Choice(signals, right[kept], intents_of(topic), self._weight(question))

    def _weight(self, question):
        """Let no history outweigh the others by its size alone, and no kind be given up for being hard."""
        return self.sizes[question["history"]] ** -0.4 * KIND_WEIGHTS.get(question["kind"], 1)

    def _candidates(self, asking, question, mode="hybrid"):
        if not focus_of(question["question"]):
            return None
        with self._retrieve(asking, question, mode) as found:
            return candidates_of(asking, found, question["question"])

    def _sentences(self, question):
        if not (candidates := self._candidates(self.asking(question["history"]), question)):
            return None
        phrases, texts = list(map(plain, question["answers"])), [plain(s.text) for s in candidates.sentences]
        right = np.array([any(phrase in text for phrase in phrases) for text in texts])
        return Choice(candidates.signals, right, candidates.intents, self._weight(question))

    def evidence(self, but_for, mode):
        """Return, by the kind of case, each question with its signals and whether to speak."""
        cases = defaultdict(list)
        for kind, question, asking, speak in self._cases(but_for):
            if candidates := self._candidates(asking, question, mode):
                cases[kind].append((question, candidates.evidence, speak))
        return cases

    def _cases(self, but_for):
        """A question is also asked amid other work, in a young memory, and of memories that cannot answer it."""
        chance, sessions = random.Random(0), defaultdict(set)
        questions = [
            q for q in self.questions if q["history"] != but_for and (q["session"] or q["kind"] == "unrelated")
        ]
        for question in (question for question in questions if question["session"]):
            sessions[question["history"]].add(question["session"])
        for number, question in enumerate(questions):
            history, session, kind = question["history"], question["session"], question["kind"]
            others = chance.sample(sorted(sessions[history] - {session}), chance.choice((1, 2, 4, 8)))
            if kind == "routine":
                yield kind, question, self.asking(history, session), False
                if "at" in question:
                    yield "routine, replayed", question, self.asking(history, session, just_before(question)), False
            elif kind == "unrelated":
                yield kind, question, self.asking(history), False
            elif kind == "judged":
                yield kind, question, self.asking(history, session, just_before(question)), question["useful"]
            elif kind not in KINDS:
                continue
            elif number % 6 == 0:
                yield "under way", question, self.asking(history, others[0]), True
            elif number % 6 == 1:
                yield "small memory", question, self.asking(history, paths=paths_of([session, *others[1:]])), True
            elif number % 12 == 2:
                yield "small memory without it", question, self.asking(history, paths=paths_of(others[:2])), False
            elif number % 12 == 8:
                yield "another project", question, self.asking(chance.choice(sorted(set(sessions) - {history}))), False
            else:
                yield "new conversation", question, self.asking(history), True


def paths_of(sessions):
    return frozenset(episode_path(f"claude-code-{session}") for session in sessions)


def weighed(cases):
    return [
        (signals, speak, SHARES[kind] / len(group) * (KIND_WEIGHTS.get(question["kind"], 1) ** 2 if speak else 1))
        for kind, group in cases.items()
        for question, signals, speak in group
    ]
