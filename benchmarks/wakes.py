"""Replays conversation starts, with memory holding only what came before each.

It writes each wake to `wakes.jsonl` with the conversations that came last before it, for a reader and a judge.
"""

import json
import random
import shutil
from statistics import mean

from benchmarks.harness import daemon, report
from benchmarks.histories import as_user, history_names, project_of, unpack
from scrubjay.hosts.steps import moment
from scrubjay.hosts.transcripts import of_records

STARTS = 40
# The first conversations of a history have little before them.
SKIPPED, CONVERSATIONS_SHOWN = 5, 3


def transcripts_of(folder):
    """Return each conversation's records, each with its own time or else the last one before it."""
    found = {}
    for file in sorted(folder.glob("*/*.jsonl")):
        timed, at = [], 0
        for record in map(json.loads, file.read_bytes().splitlines()):
            timed.append((at := max(at, moment(record.get("timestamp")) or 0), record))
        found[file.stem] = timed
    return found


def starts_of(transcripts):
    """Return the time and the branch of each conversation's first step. A resumed one repeats another's."""
    firsts = (of_records("claude-code", [record for _, record in timed])[:1] for timed in transcripts.values())
    return sorted({(step["at"], step.get("info", {}).get("branch", "")) for first in firsts for step in first})[
        SKIPPED:
    ]


def run(options):
    folder = (options.work / "wakes").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    histories = {}
    for history in options.only or history_names(options):
        unpack(options, history, folder / history / "whole")
        histories[history] = transcripts_of(folder / history / "whole")
    chance, cases = random.Random(options.seed), []
    for place, (history, transcripts) in enumerate(histories.items()):
        starts = chance.sample(starts_of(transcripts), len(range(place, STARTS, len(histories))))
        cases += replay(folder / history / "user", history, transcripts, sorted(starts))
    folder.with_suffix(".jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in cases), encoding="utf-8")
    report(f"mean tokens of {len(cases)} wakes", f"{mean(len(case['wake']) / 4 for case in cases):.0f}")


def replay(user, history, transcripts, starts):
    (folder := user / ".claude/projects" / history).mkdir(parents=True)
    (home := user / ".scrubjay").mkdir()
    # A wake uses no vectors.
    (home / "config.toml").write_text('embeddings = "off"\n', encoding="utf-8")
    with daemon(home):
        for start, branch in starts:
            past = {name: [record for at, record in timed if at < start] for name, timed in transcripts.items()}
            steps = {name: of_records("claude-code", records) for name, records in past.items()}
            for name in filter(steps.get, past):
                lines = "".join(f"{json.dumps(record)}\n" for record in past[name])
                (folder / f"{name}.jsonl").write_text(lines, encoding="utf-8")
            as_user(user, "backfill")
            latest = sorted(filter(None, steps.values()), key=lambda said: -said[-1]["at"])[:CONVERSATIONS_SHOWN]
            yield {
                "history": history,
                "at": start,
                "branch": branch,
                "wake": wake(user, history, branch),
                "before": latest,
            }


def wake(user, history, branch):
    return as_user(user, "wake", "--project", project_of(history), *["--branch", branch] * bool(branch)).decode()
