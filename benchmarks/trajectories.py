"""Evidence bundles for questions about what an agent did."""

import json
import random
import re
import shutil
from statistics import mean

from benchmarks.harness import daemon, milliseconds, report, report_times
from benchmarks.quality import load_chats
from benchmarks.rewordings import reword

MODES = ("s3mem", "graph_no_reader", "vanilla_rag")
LONG_EPISODE = 100_000


def run(options):
    if options.questions:
        _check_answers(options.questions, options.work / "answers")
        return
    with daemon(options.work / "quality") as server:
        runs, chance = load_chats(server, options.data, "alfworld"), random.Random(0)
        asked = [(case, question) for case in runs for question in case["questions"]]
        reworded = [(case, q | {"question": text}) for case, q in asked for text in reword(q, chance)]
        tools = [(case, q) for case in load_chats(server, options.data, "tools") for q in case["questions"]]
        for mode in MODES:
            print(f"{mode}: complete bundles, right answers, mean tokens")
            _measure(
                server, "ALFWorld, with metadata", [pair for pair in asked if pair[1].get("metadata")], True, mode=mode
            )
            _measure(server, "ALFWorld, text alone", asked, mode=mode)
            _measure(server, f"ALFWorld, {len(reworded)} rewordings", reworded, mode=mode)
            _measure(server, "tool runs, top_k=10", tools, mode=mode, top_k=10)
    if not options.only:
        _time(options, runs)


def _measure(server, label, asked, with_metadata=False, **fields):
    complete, right, tokens = [], [], []
    for case, question in asked:
        metadata = question["metadata"] if with_metadata else None
        bundle = server.post("evidence", space=case["id"], question=question["question"], metadata=metadata, **fields)
        actions = {step["step"]: step["action"] for step in case["episodes"][0]["steps"]}
        text = " ".join(bundle["compressed_text"].split())
        shown = [n for n in bundle["selected_steps"] if f"[step {n}] {' '.join(actions[n].split())[:30]}" in text]
        complete.append(all(number in shown for _, number in question["evidence"]))
        right.append(bundle["answer"] == question["answer"].removesuffix(" came first"))
        tokens.append(bundle["tokens_estimated"])
    report(label, f"{mean(complete):.3f}  {mean(right):.3f}  {mean(tokens):.0f}")


def _check_answers(folder, home):
    """Ask the folder's `questions.jsonl` about its `runs.json`, and print each answer that is not the true one."""
    runs = json.loads((folder / "runs.json").read_bytes())
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_bytes().splitlines() if line.strip()]
    answered = equal = 0
    shutil.rmtree(home, ignore_errors=True)
    with daemon(home) as server:
        for name, steps in runs.items():
            server.post("ingest", episode=name, steps=steps)
        for question in questions:
            answer = server.post("evidence", episode=question["run"], question=question["question"])["answer"]
            if answer is None:
                continue
            answered += 1
            if _plain(answer) == _plain(question["answer"]):
                equal += 1
            else:
                print(f"{question['run']}: {question['question']}\n  gave: {answer}\n  true: {question['answer']}")
    report("asked, answered, equal", f"{len(questions)}  {answered}  {equal}")


def _plain(answer):
    """Return an answer's words, without a closing remark in brackets and the words that only join the others."""
    words = re.findall(r"\w+", re.sub(r" \([^()]*\)$", "", str(answer)).lower())
    return [word for word in words if word not in ("the", "a", "an", "and", "step", "steps")]


def _time(options, runs):
    print(f"an episode of {LONG_EPISODE:,} steps, with embeddings off")
    steps, home = [step for case in runs for step in case["episodes"][0]["steps"]], options.work / "long-episode"
    questions = [question["question"] for case in runs for question in case["questions"]]
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    (home / "config.toml").write_text('embeddings = "off"', encoding="utf-8")
    with daemon(home) as server:

        def append(start, count=1):
            server.post(
                "ingest",
                episode="long",
                steps=[steps[n % len(steps)] | {"step": n} for n in range(start, start + count)],
            )

        def ask(question):
            server.post("evidence", question=question)

        for start in range(0, LONG_EPISODE, 10_000):
            append(start, 10_000)
        report("the first query", f"{milliseconds(ask, questions[:1])[0]:.0f} ms")
        appends, queries = [], []
        for number, question in enumerate(questions, LONG_EPISODE):
            appends += milliseconds(append, [number])
            queries += milliseconds(ask, [question])
        report_times("append", appends)
        report_times("query", queries)
        report_times(
            "query that falls back on search", milliseconds(ask, ["Why could it not find anything clean?"] * 30)
        )
