"""Latency, throughput and memory, on short distinct steps made from halves of LoCoMo's turns."""

import asyncio
import os
import random
import shutil
import time
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np
from mcp import Client, StdioServerParameters

from benchmarks.harness import COMMAND, cases, daemon, milliseconds, report, report_times
from benchmarks.quality import SMALL_TALK
from scrubjay import Memory
from scrubjay.index import embedders
from scrubjay.index.embedders import DEFAULT_MODEL, from_onnx

STEPS_PER_EPISODE = 500
MOST_EMBEDDED = 100_000


def corpus(data, size):
    chats, chance, seen = cases(data, "locomo"), random.Random(size), set()
    turns = [step for chat in chats for episode in chat["episodes"] for step in episode["steps"]]
    steps = []
    while len(steps) < size:
        first, second = chance.sample(turns, 2)
        head, tail = first["text"].split(), second["text"].split()
        text = " ".join(head[: len(head) // 2 + 1] + tail[len(tail) // 2 :])
        if text not in seen:
            seen.add(text)
            steps.append(first | {"step": len(steps) % STEPS_PER_EPISODE, "text": text})
    questions = [question["question"] for chat in chats for question in chat["questions"]]
    return steps, chance.sample(questions, len(questions))


def run(options):
    for size in map(int, options.only or (6_000, 100_000)):
        print(f"{size:,} steps")
        steps, questions = corpus(options.data, size)
        built, home = options.work / f"speed-{size}", options.work / "speed"
        if not built.exists() and size > MOST_EMBEDDED:
            with with_stand_ins(built, [step["text"] for step in steps[:3000]]) as memory:
                for start in range(0, len(steps), STEPS_PER_EPISODE):
                    memory.ingest(f"chat-{start}", steps[start : start + STEPS_PER_EPISODE])
                memory.status(wait=600)
        elif not built.exists():
            with daemon(built) as server:
                fill(server, steps)
                _memory(server, questions, "after ingesting and embedding")
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(built, home)
        with daemon(home) as server:
            server.settle()
        started = time.perf_counter()
        with daemon(home) as server:
            server.post("search", query=questions[0])
            report("restart until the first hybrid answer", f"{time.perf_counter() - started:.2f} s")
            _reads(server, questions)
            if size > MOST_EMBEDDED:
                _memory(server, questions[:10], "after a restart")
                continue
            _writes(server, steps, questions)
            _memory(server, questions, "after a restart")
            started = time.perf_counter()
            server.post("reindex")
            server.settle()
            report("reindex", f"{time.perf_counter() - started:.2f} s")
        with Memory.open(home) as memory:
            memory.status(wait=60)
            report_times("search, SDK in process", milliseconds(memory.search, questions))


def fill(server, steps):
    started = time.perf_counter()
    for start in range(0, len(steps), STEPS_PER_EPISODE):
        server.post("ingest", episode=f"chat-{start}", steps=steps[start : start + STEPS_PER_EPISODE])
    report("batch ingest, until found by keyword", f"{len(steps) / (time.perf_counter() - started):,.0f} steps/s")
    server.settle()
    report("batch ingest, until embedded", f"{len(steps) / (time.perf_counter() - started):,.0f} steps/s")


@contextmanager
def with_stand_ins(home, samples):
    """Perturbed copies of real vectors stand in for the passages' own. Queries still go through the model."""
    real, chance = from_onnx(DEFAULT_MODEL, lambda *_: None), np.random.default_rng(0)
    copied = np.array(real.embed(samples))

    def stand_ins(texts):
        vectors = copied[chance.integers(len(copied), size=len(texts))]
        return vectors + chance.standard_normal(vectors.shape, np.float32) * copied.std() / 2

    with (
        mock.patch.object(
            embedders, "from_onnx", lambda *_: replace(real, embed=stand_ins, batch_size=2048, threads=1)
        ),
        Memory.open(home) as memory,
    ):
        yield memory


def _memory(server, questions, when):
    for question in questions:
        server.post("search", query=question)
    report(f"daemon RSS {when}", f"{server.process.memory_info().rss / 1e6:.0f} MB")


def _reads(server, questions):
    def timed(label, route, inputs, field="query", **fields):
        report_times(label, milliseconds(lambda item: server.post(route, **{field: item}, **fields), inputs))

    milliseconds(lambda query: server.post("search", query=query), questions[:50])
    timed("search, HTTP", "search", questions[50:])
    timed("search, HTTP, keywords only", "search", questions, mode="bm25")
    timed("search, HTTP, one episode only", "search", questions[:200], scope={"session_key": "chat-0"})
    timed("search, HTTP, exact", "search", [question[-12:] for question in questions[:30]], mode="exact")
    timed("wake, HTTP", "wake", ["default"] * 200, field="profile")
    timed("active-memory, HTTP", "active-memory", questions[:300], field="prompt", session_id="chat-0")
    chatty = [SMALL_TALK[place % 3].format(question) for place, question in enumerate(questions[:100])]
    timed("active-memory, HTTP, a long chatty prompt", "active-memory", chatty, field="prompt")
    for route in ("graph", "project"):
        timed(f"{route}, HTTP", route, questions[:100])
    timed("research, HTTP", "research", questions[:50], field="question", save=False)
    timed("get, HTTP", "get", ["episodes/chat-0.jsonl"] * 100, field="path", lines=20)
    timed("status, HTTP", "status", ["default"] * 100, field="space")
    with Memory.connect(home=server.home) as memory:
        report_times("search, SDK over HTTP", milliseconds(memory.search, questions[:300]))
    report_times("search, MCP over stdio", asyncio.run(_over_mcp(server, questions[:300])))
    report_times("scrubjay search", milliseconds(lambda query: server.cli("search", query), questions[:30]))


async def _over_mcp(server, questions):
    environment, times = os.environ | {"SCRUBJAY_HOME": str(server.home)}, []
    async with Client(StdioServerParameters(command=COMMAND, args=["mcp"], env=environment)) as client:
        for question in questions:
            started = time.perf_counter()
            result = await client.call_tool("search", {"query": question})
            times.append((time.perf_counter() - started) * 1000)
            assert not result.is_error
    return times


def _writes(server, steps, questions):
    def claim(number, subject=None):
        text = f"{steps[number]['text']} marker{number}x"
        server.post("memory-write", content=text, subject=subject or f"subject {number % 20}")

    def step(number):
        server.post("ingest", episode="live", steps=[{"text": f"{steps[number]['text']} marker{number}x"}])

    def find(number):
        (hit,) = server.post("search", query=f"marker{number}x", mode="bm25")["results"]
        assert f"marker{number}x" in hit["snippet"]

    for label, write, first in (("a claim", claim, 0), ("a step", step, 1000)):
        report_times(f"write {label}", milliseconds(write, range(first, first + 200)))
        numbers = range(first + 200, first + 400)
        both = milliseconds(lambda number, write=write: (write(number), find(number)), numbers)
        report_times(f"write {label} and find it by keyword", both)
        writes, searches = [], []
        for number in range(first + 400, first + 600):
            writes += milliseconds(write, [number])
            searches += milliseconds(lambda query: server.post("search", query=query), [questions[number % 600]])
        report_times(f"write {label}, between hybrid searches", writes)
        report_times("  those searches", searches)
    lines = [f"- {step['text'].replace(chr(10), ' ')} <!-- sj id=clm_{n} -->\n" for n, step in enumerate(steps[:5000])]
    (server.home / "spaces/default/pages/large.md").write_text("".join(lines), encoding="utf-8")
    server.settle()
    report_times("write to a page of 5,000 claims", milliseconds(lambda n: claim(n, "large"), range(5000, 5100)))
