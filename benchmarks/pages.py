"""Governed writes and reads in a space of many pages."""

import random
import shutil
import time

from benchmarks.harness import daemon, milliseconds, report, report_times
from benchmarks.speed import corpus

PAGES = 10_000


def run(options):
    print(f"{PAGES:,} pages")
    steps, questions = corpus(options.data, 3 * PAGES)
    texts, chance = [" ".join(step["text"].split()) for step in steps], random.Random(0)
    vault, home = options.work / "pages-vault", options.work / "pages"
    for folder in (vault, home):
        shutil.rmtree(folder, ignore_errors=True)
    for number in range(PAGES):
        file = vault / f"area{number % 50}" / f"topic{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        head = f"---\ntitle: Topic {number}\ntags: [t{number % 9}]\n---\n"
        claim = f"- {texts[PAGES + number]} <!-- sj id=clm_{number} key=state since=2024-01-01 -->\n"
        file.write_text(f"{head}{texts[number]} [[topic{chance.randrange(PAGES)}]]\n\n{claim}", encoding="utf-8")
    with daemon(home) as server:
        started = time.perf_counter()
        server.post("init", pages=str(vault.resolve()))
        report("init, until found by keyword", f"{time.perf_counter() - started:.1f} s")
        server.settle()
        server.post("ingest", episode="chat", steps=[step | {"step": n} for n, step in enumerate(steps[:300])])
        owner, server.token = server.token, server.post("auth/new", name="agent")["token"]
        changes = []

        def write(number, **fields):
            answer = server.post("memory-write", content=texts[2 * PAGES + number], subject=f"Topic {number}", **fields)
            changes.append(answer["change_id"])
            assert answer["result"] == "written"

        def cite(number):
            write(
                number,
                key="state",
                evidence=[{"episode": "chat", "step": number, "quote": texts[number][:12]}],
                at="2025-01-01",
            )

        def edit_by_hand(number):
            (vault / "area0" / f"new{number}.md").write_text(f"marker{number}x", encoding="utf-8")
            while not server.post("search", query=f"marker{number}x", mode="bm25")["count"]:
                time.sleep(0.005)

        for label, act, inputs in (
            ("an agent writes a claim", write, range(300, 600)),
            ("  that cites a step and supersedes a claim", cite, range(300)),
            ("undo", lambda change: server.post("undo", change_id=change), changes),
            ("forget", lambda n: server.post("memory-write", action="forget", claim_id=f"clm_{n}"), range(600, 700)),
            ("why", lambda n: server.post("why", claim_id=f"clm_{n}"), range(100)),
            ("history", lambda n: server.post("history", target=f"area{n}/topic{n}.md"), range(50)),
            ("backlinks", lambda n: server.post("link", op="backlinks", path=f"area{n}/topic{n}.md"), range(50)),
            ("lint", lambda _: server.post("link", op="lint"), range(3)),
            ("search", lambda query: server.post("search", query=query), questions[:300]),
            ("a hand edit, until it is found", edit_by_hand, range(20)),
        ):
            report_times(label, milliseconds(act, list(inputs)))
        server.token, started = owner, time.perf_counter()
        server.post(
            "purge",
            target="clm_9",
            dry_run=False,
            reason="-",
            expected_hash=server.post("purge", target="clm_9")["hash"],
        )
        report("purge a claim", f"{time.perf_counter() - started:.1f} s")
