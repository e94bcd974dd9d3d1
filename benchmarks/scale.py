"""Every operation through every interface, on a small home and on one of 50,000 pages and a million steps.

Texts and questions are from BEAM and LongMemEval, on which nothing was tuned for speed.
"""

import os
import random
import re
import shutil
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

from benchmarks.harness import Daemon, cases, command, daemon, milliseconds, report, report_times
from benchmarks.interfaces import interfaces
from benchmarks.requests import APART, page_path, requests
from benchmarks.speed import with_stand_ins
from scrubjay.client.catalogue import catalogue

STEPS_PER_PAGE, STEPS_PER_EPISODE, PAGES_PER_CHANGE, CLIENTS = 20, 50, 5, 16


def run(options):
    data = cases(options.data, "beam") + cases(options.data, "longmemeval")
    questions = [question["question"] for case in data for question in case["questions"]]
    turns = (step["text"] for case in data for episode in case["episodes"] for step in episode["steps"])
    sentences = sorted({found for text in turns for found in re.findall(r"[A-Z][\w ,']{40,160}[.?!]", text)})
    random.Random(0).shuffle(questions)
    for pages in map(int, options.only or (500, 10_000, 50_000)):
        print(f"{pages:,} pages, {pages * STEPS_PER_PAGE:,} steps")
        built, home = options.work / f"scale-{pages}", options.work / "scale"
        if not built.exists():
            _build(built, pages, sentences)
        shutil.rmtree(home, ignore_errors=True)
        subprocess.run(["cp", "-a", built, home], check=True)
        with daemon(home) as server:
            server.settle()
        with _timed("restart, until the first answer"):
            command(home, "search", questions[0])
        command(home, "stop")
        with mock.patch.dict(os.environ, SCRUBJAY_GRPC_PORT="0"), daemon(home) as server:
            server.settle()
            _each_operation(server, requests(server, questions, sentences[::97]))
            _many_clients(server, questions, sentences)
            _whole_space(server, options.work / "scale.zip")
    shutil.rmtree(home)
    with _timed("cold start of an empty home, until a first write"):
        command(home, "remember", "Deploys go out on Tuesdays.")
    command(home, "stop")


def _build(home, pages, sentences):
    """As after years of use: each conversation waits for a model, and a fifth of the pages have been written to."""
    chance = random.Random(pages)

    def text(count):
        return " ".join(chance.sample(sentences, count))

    with with_stand_ins(home, sentences[:3000]) as memory:
        for number in range(pages):
            (file := home / "spaces/default/pages" / page_path(number)).parent.mkdir(parents=True, exist_ok=True)
            head = f"---\ntitle: Topic {number}\ntags: [t{number % 9}]\n---\n"
            claim = f"- {text(1)} <!-- sj id=clm_{number} since=2024-01-01 -->\n"
            file.write_text(f"{head}{text(4)} [[topic{chance.randrange(pages)}]]\n\n{claim}", encoding="utf-8")
        for number in range(pages * STEPS_PER_PAGE // STEPS_PER_EPISODE):
            at = time.strftime("%Y-%m-%dT%H:%M:00Z", time.gmtime(1.7e9 + chance.randrange(10**8)))
            steps = [
                {"role": ("user", "assistant")[n % 2], "text": text(2), "at": at} for n in range(STEPS_PER_EPISODE)
            ]
            memory.turn_end(f"chat-{number}", steps, agent=f"agent{number % 3}")
        memory.status(wait=600)
        for number in range(0, pages, PAGES_PER_CHANGE):
            memory.remember(text(1), subject=f"Topic {number}")
        memory.status(wait=600)


@contextmanager
def _timed(label, server=None):
    """With a server, also the most memory that it had meanwhile."""
    done, sizes = threading.Event(), []

    def watch():
        while server and not done.wait(0.02):
            sizes.append(server.process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    yield
    done.set()
    grown = f"   RSS {sizes[0] / 1e6:,.0f} to {max(sizes) / 1e6:,.0f} MB" if sizes else ""
    report(label, f"{time.perf_counter() - started:.2f} s{grown}")


def _each_operation(server, made):
    assert made.keys() | APART == catalogue().keys()
    with interfaces(server) as ways:
        report("p50, ms", "".join(f"{way:>8}" for way in ways) + "   first")
        for name in filter(made.__contains__, catalogue()):
            cells, firsts = [], []
            for way, prepare in ways.items():
                times = []
                for _ in range(5 if way in ("CLI", "hook") else 15):
                    if call := prepare(name, made[name]()):
                        times += milliseconds(lambda call: call(), [call])
                cells.append(f"{statistics.median(times):8.1f}" if times else " " * 8)
                firsts += times[:1]
            report(name, f"{''.join(cells)}{firsts[0]:8.0f}")


def _many_clients(server, questions, sentences):
    def work(number):
        own = Daemon(server.home)
        together.wait()

        def act(turn):
            if turn % 5:
                return own.post("search", query=questions[(number * 50 + turn) % len(questions)])
            return own.post("memory-write", content=sentences[number * 50 + turn], subject=f"Topic {number}")

        return time.perf_counter(), milliseconds(act, range(50))

    together = threading.Barrier(CLIENTS)
    with ThreadPoolExecutor(CLIENTS) as pool:
        starts, times = zip(*pool.map(work, range(CLIENTS)), strict=True)
    report(
        f"{CLIENTS} clients, 4 searches to 1 write",
        f"{50 * CLIENTS / (time.perf_counter() - min(starts)):.0f} a second",
    )
    report_times("  each request", [each for own in times for each in own])


def _whole_space(server, archive):
    server.settle()
    for route, fields in (("link", {"op": "lint"}), ("dream", {}), ("compact", {}), ("learn", {})):
        with _timed(fields.get("op", route), server):
            server.post(route, **fields)
    with _timed("export", server):
        server.cli("export", archive)
    with _timed("purge a claim", server):
        known = server.post("purge", target="clm_9")["hash"]
        server.post("purge", target="clm_9", dry_run=False, reason="-", expected_hash=known)
    with _timed("  until all is found again", server):
        server.settle()
    with _timed("reindex", server):
        server.post("reindex")
        server.settle()
    with _timed("import into a new space", server):
        server.cli("import", archive, "--space", "copy")
    archive.unlink()
