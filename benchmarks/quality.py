"""Retrieval quality on public data, with default settings, through HTTP search."""

import json
import tarfile
from statistics import mean

from benchmarks.harness import cases, daemon, report

CHATS = ("locomo", "longmemeval", "beam", "tools", "alfworld")
VAULTS = ("en", "zh", "ja")


def load_chats(server, data, name):
    found = cases(data, name)
    for case in found:
        for episode in case["episodes"]:
            server.post("ingest", space=case["id"], **episode)
        server.settle(case["id"])
    return found


def load_vault(server, options, name):
    folder = options.work / f"vault-{name}"
    if not folder.exists():
        with tarfile.open(options.data / "vaults" / f"{name}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    server.post("init", space=name, pages=str(folder.resolve()))
    server.settle(name)
    return note_questions(options.data, name)


def note_questions(data, name):
    return [json.loads(line) for line in (data / "vaults" / f"{name}.questions.jsonl").read_bytes().splitlines()]


def recall(question, hits):
    evidence = {tuple(step) for step in question["evidence"]}
    return len(evidence & {(hit["episode"], hit["step"]) for hit in hits}) / len(evidence)


def first_distinct(hits, field, count):
    return set(list(dict.fromkeys(hit[field] for hit in hits))[:count])


def run(options):
    print("quality")
    with daemon(options.work / "quality") as server:
        for name in options.only or (*CHATS, *VAULTS):
            (_vault if name in VAULTS else _chats)(server, options, name)


def _chats(server, options, name):
    recalls, complete = [], []
    for case in load_chats(server, options.data, name):
        for question in case["questions"]:
            asking = {"space": case["id"], "query": question["question"], "asked_at": question.get("asked_at")}
            recalls.append(recall(question, server.post("search", **asking)["results"]))
            if episodes := question.get("evidence_episodes"):
                hits = server.post("search", k=50, **asking)["results"]
                complete.append(set(episodes) <= first_distinct(hits, "episode", 5))
    report(f"{name}, recall@10", f"{mean(recalls):.3f}")
    if complete:
        report(f"{name}, all-episodes@5", f"{mean(complete):.3f}")


def _vault(server, options, name):
    found = [
        (set(question["paths"]), server.post("search", space=name, query=question["question"], k=50)["results"])
        for question in load_vault(server, options, name)
    ]
    for count in (1, 5):
        share = mean(bool(paths & first_distinct(hits, "path", count)) for paths, hits in found)
        report(f"{name} notes, hit@{count}", f"{share:.3f}")
