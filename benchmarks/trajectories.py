"""Evidence bundles for questions about what an agent did."""

import random
import shutil
from statistics import mean

from benchmarks.harness import daemon, milliseconds, report, report_times
from benchmarks.quality import load_chats
from benchmarks.rewordings import reword

MODES = ("s3mem", "graph_no_reader", "vanilla_rag")
LONG_EPISODE = 100_000


def run(options):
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
