"""Retrieval quality on public data, with default settings, through HTTP search."""

import json
import tarfile
from statistics import mean

from benchmarks.harness import cases, daemon, report

CHATS = ("locomo", "longmemeval", "beam", "tools", "alfworld")
VAULTS = ("en", "zh", "ja")
CHATTER = (
    "thanks", "Thanks!", "ok", "yes please", "continue", "run the tests", "fix the lint errors", "commit and push",
    "looks good, go ahead", "what does this function do?", "rename it to user_id", "why is the build failing?",
    "undo that", "add a docstring", "make it faster", "try again", "open a pull request", "explain this stack trace",
)  # fmt: skip
SMALL_TALK = (
    "Hi! Sorry for the slow reply, the train was late and my phone died on the way in. I finally have a coffee and a"
    " quiet hour before the planning meeting. {} No rush, I still have a pile of email to get through. Thanks a lot!",
    "So I was tidying the spreadsheet this morning and half of the formulas were broken again, can you believe it? I"
    " will deal with that after lunch. Anyway, something else came to mind while I was at it. {}",
    "{} I ask because I am putting some notes together for later and would like to get the details right. Keep it short"
    " if you can, and do not bother with bullet points or headings.",
)


def load_chats(server, data, name):
    found = cases(data, name)
    for case in found:
        for episode in case["episodes"]:
            server.post("ingest", space=case["id"], **episode)
        server.settle(case["id"])
    return found


def load_vault(server, options, name, space=None):
    folder = options.work / f"vault-{name}"
    if not folder.exists():
        with tarfile.open(options.data / "vaults" / f"{name}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    server.post("init", space=space or name, pages=str(folder.resolve()))
    server.settle(space or name)
    return note_questions(options.data, name)


def note_questions(data, name):
    return [json.loads(line) for line in (data / "vaults" / f"{name}.questions.jsonl").read_bytes().splitlines()]


def recall(question, hits):
    evidence = {tuple(step) for step in question["evidence"]}
    return len(evidence & {(hit.get("episode"), hit.get("step")) for hit in hits}) / len(evidence)


def first_distinct(hits, field, count):
    return set(list(dict.fromkeys(hit[field] for hit in hits))[:count])


def run(options):
    print("quality")
    with daemon(options.work / "quality") as server:
        for name in options.only or (*CHATS, *VAULTS, "mixed", "blocks"):
            {"blocks": _blocks, "mixed": _mixed}.get(name, _vault if name in VAULTS else chats)(server, options, name)


def chats(server, options, name):
    recalls, reranked, complete = [], [], []
    for case in load_chats(server, options.data, name):
        for question in case["questions"]:
            asking = {"space": case["id"], "query": question["question"], "asked_at": question.get("asked_at")}
            recalls.append(recall(question, server.post("search", **asking)["results"]))
            reranked.append(recall(question, server.post("search", rerank=True, **asking)["results"]))
            if episodes := question.get("evidence_episodes"):
                hits = server.post("search", k=50, **asking)["results"]
                complete.append(set(episodes) <= first_distinct(hits, "episode", 5))
    report(f"{name}, recall@10", f"{mean(recalls):.3f}")
    report("  with rerank", f"{mean(reranked):.3f}")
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


def _mixed(server, options, name):
    """Pages and steps in one space, where each kind of question must find its own kind of answer."""
    notes, case = load_vault(server, options, "en", space=name), cases(options.data, "locomo")[0]
    for episode in case["episodes"]:
        server.post("ingest", space=name, **episode)
    server.settle(name)

    def hits(question, **fields):
        return server.post("search", space=name, query=question["question"], **fields)["results"]

    for label, fields in (("alone", {"corpus": "sessions"}), ("among the English notes", {})):
        report(
            f"one LoCoMo chat {label}, recall@10",
            f"{mean(recall(q, hits(q, **fields)) for q in case['questions']):.3f}",
        )
    found = mean(bool(set(q["paths"]) & first_distinct(hits(q, k=50), "path", 5)) for q in notes)
    report("English notes beside that chat, hit@5", f"{found:.3f}")


def _blocks(server, options, name):
    chats, direct, chatty, sizes, empty = load_chats(server, options.data, "locomo"), [], [], [], {}
    unrelated = [question["question"] for case in cases(options.data, "tools") for question in case["questions"]]
    for case in chats:
        texts = {(e["episode"], step["step"]): step["text"] for e in case["episodes"] for step in e["steps"]}

        def block(prompt, case=case):
            return server.post("active-memory", space=case["id"], prompt=prompt, budget_tokens=500)["block"]

        for place, question in enumerate(case["questions"]):
            for shares, wrapping in ((direct, "{}"), (chatty, SMALL_TALK[place % len(SMALL_TALK)])):
                sizes.append(len(shown := block(wrapping.format(question["question"]))))
                shares.append(mean(texts[tuple(step)] in shown for step in question["evidence"]))
        for label, prompts in (
            ("questions about tool runs", unrelated),
            ("thanks, run the tests and the like", CHATTER),
        ):
            empty.setdefault(label, []).extend(not block(prompt) for prompt in prompts)
    report("LoCoMo, recall in 500 tokens", f"{mean(direct):.3f} (at most {max(sizes)} characters)")
    report("  with the question inside small talk", f"{mean(chatty):.3f}")
    for label, results in empty.items():
        report(f"empty for {label}", f"{mean(results):.3f}")
