"""The lite profile's resident memory, as it is put to more uses."""

import os
from unittest import mock

import httpx2

from benchmarks.harness import daemon, report
from benchmarks.speed import corpus, fill


def run(options):
    print("The lite profile")
    steps, questions = corpus(options.data, 6000)
    with mock.patch.dict(os.environ, SCRUBJAY_PROFILE="lite"), daemon(options.work / "lite") as server:

        def measure(label):
            memory = server.process.memory_info()
            report(label, f"RSS {memory.rss / 1e6:.0f} MB, of which {memory.shared / 1e6:.0f} are mapped files")

        measure("started")
        fill(server, steps)
        for number, question in enumerate(questions):
            server.post("search", query=question)
            server.post("active-memory", prompt=question)
            server.post("memory-write", content=steps[number]["text"], subject=f"Topic {number % 50}")
        measure(f"{len(steps):,} steps, and {len(questions)} searches, recalls and writes")
        with httpx2.Client(base_url=server.url, trust_env=False, follow_redirects=True) as browser:
            browser.post("/app/login", data={"secret": server.token}).raise_for_status()
            browser.get("/wiki/notes/topic-1.md").raise_for_status()
        measure("and the web app")
        server.cli("export", options.work / "lite.zip")
        measure("and an export")
