"""Recall on real coding histories, through the real hook and HTTP search, with the weights as they are shipped."""

import uuid
from collections import defaultdict
from statistics import mean

from benchmarks.harness import milliseconds, report, report_times
from benchmarks.histories import BLOCK_CHARS, KINDS, SEARCH_CHARS, answers, backfilled, hook, project_of, questions_of
from scrubjay.client import compact_tools


class Scoreboard:
    """Keeps the questions that come with the data apart from further ones."""

    def __init__(self):
        self._results = defaultdict(lambda: defaultdict(list))

    def add(self, question, measure, result):
        self._results["given" if question["given"] else "further"][measure].append(result)

    def add_question(self, question, block, snippets):
        found = answers(question, block[:BLOCK_CHARS])
        for part in ("", f": {question['kind']}", f", in {question['history']}"):
            self.add(question, f"answer in the block{part}", found)
        self.add(question, "answer in search", answers(question, "\n".join(snippets)[:SEARCH_CHARS]))
        self.add(question, "questions that get a block", bool(block))
        self.add(question, "tokens for a question", len(block) / 4)

    def add_routine(self, question, block):
        self.add(question, "quiet on routine prompts", not block)

    def report(self, title):
        for name, measures in self._results.items():
            print(f"{title}: {name} questions")
            for measure, results in sorted(measures.items()):
                report(measure, f"{mean(results):.3f} of {len(results)}")


def run(options):
    board, questions = Scoreboard(), questions_of(options)
    with backfilled(options) as (user, server):

        def block(question, session=None):
            where = {"session_id": session or str(uuid.uuid4()), "cwd": project_of(question["history"])}
            return hook(user, "UserPromptSubmit", prompt=question["question"], **where)

        def search(question, **fields):
            asked = {"query": question["question"], "project": project_of(question["history"])}
            return [hit["snippet"] for hit in server.post("search", **asked, **fields)["results"]]

        def compact_search(question):
            asked = {"query": question["question"], "project": project_of(question["history"])}
            return compact_tools.run(lambda name, fields: server.post(name, **fields), "search", asked)

        for question in questions:
            if question["kind"] in KINDS:
                board.add_question(question, block(question), search(question))
                brief = compact_search(question)
                board.add(question, "answer in the compact search", answers(question, brief))
                board.add(question, "tokens for a compact search", len(brief) / 4)
                reranked = "\n".join(search(question, rerank=True))[:SEARCH_CHARS]
                board.add(question, "answer in search, with rerank", answers(question, reranked))
            elif question["kind"] == "routine":
                board.add_routine(question, block(question, question["session"]))
        board.report("work")
        timed = [question for question in questions if question["given"]]
        report_times("the prompt hook, as a whole process", milliseconds(block, timed))
        report_times("search", milliseconds(search, timed))
        report_times("search with rerank", milliseconds(lambda question: search(question, rerank=True), timed))
