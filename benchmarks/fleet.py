"""Postgres beside folders: one large space, a thousand small ones, and recall. It starts a Postgres of its own."""

import os
import random
import sys
import time
from pathlib import Path
from unittest import mock

from benchmarks import quality
from benchmarks.harness import daemon, milliseconds, report, report_times
from benchmarks.speed import corpus, fill

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from databases import postgres_server

STEPS, SPACES = 100_000, 1000
_INDEXED = "SELECT 1 FROM pg_index WHERE indexrelid::regclass::text LIKE '%hnsw%' AND indisvalid"


def run(options):
    steps, questions = corpus(options.data, STEPS)
    parts = options.only or ("large", "many", "recall")
    with postgres_server() as postgres:
        url = postgres.new_database()
        with mock.patch.dict(os.environ, SCRUBJAY_DATABASE_URL=url), daemon(options.work / "fleet") as server:
            if "large" in parts:
                _large(options, server, steps, questions, lambda: postgres.run(url, _INDEXED))
            if "many" in parts:
                _many(server, steps, questions)
            for name in ("locomo", "beam", "tools", "longmemeval") if "recall" in parts else ():
                quality.chats(server, options, name)


def _large(options, server, steps, questions, is_indexed):
    print(f"{STEPS:,} steps in one space")
    fill(server, steps)
    started = time.perf_counter()
    while not is_indexed():
        time.sleep(1)
    report("building its HNSW index", f"{time.perf_counter() - started:.0f} s")
    token, server.token = server.token, server.post("auth/new", name="agent")["token"]
    with mock.patch.dict(os.environ, SCRUBJAY_DATABASE_URL=""), daemon(options.work / f"speed-{STEPS}") as folder:
        if folder.settle()["steps"] < STEPS:
            fill(folder, steps)
        for label, each in (("Postgres", server), ("folders", folder)):
            report_times(f"search, {label}", milliseconds(lambda q, each=each: each.post("search", query=q), questions))
        found = [
            [{hit["snippet"] for hit in each.post("search", query=q)["results"]} for q in questions]
            for each in (server, folder)
        ]
        shared = sum(len(ours & theirs) for ours, theirs in zip(*found, strict=True))
        report("share of the folders' top 10 that Postgres has", f"{shared / sum(map(len, found[1])):.3f}")
    narrow = {"scope": {"session_key": "chat-0"}}
    report_times(
        "search, one episode only", milliseconds(lambda q: server.post("search", query=q, **narrow), questions[:200])
    )
    report_times(
        "write a claim",
        milliseconds(lambda n: server.post("memory-write", content=f"Fact {n}.", subject=f"s{n % 9}"), range(200)),
    )
    report_times(
        "write a step",
        milliseconds(lambda n: server.post("ingest", episode="live", steps=[{"text": f"Turn {n}"}]), range(200)),
    )
    server.token = token


def _many(server, steps, questions):
    size, chance = STEPS // SPACES, random.Random(0)
    print(f"{SPACES:,} spaces of {size} steps")
    for number in range(SPACES):
        own = [step | {"step": place} for place, step in enumerate(steps[number * size :][:size])]
        server.post("ingest", space=f"s{number}", episode="chat", steps=own)
    for number in range(SPACES):
        server.settle(f"s{number}")

    def search(question):
        server.post("search", space=f"s{chance.randrange(SPACES)}", query=question)

    report_times("search in a space picked at random", milliseconds(search, questions))
    report("daemon RSS", f"{server.process.memory_info().rss / 1e6:.0f} MB")
    server.cli("stop")
    server.__init__(server.home)
    report_times("  after a restart, which opens each", milliseconds(search, questions[:300]))
