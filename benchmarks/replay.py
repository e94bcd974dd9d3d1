"""Replays a history in time order through the real hook, with memory holding only what came before.

It prints how much was injected, and writes each block with its surroundings to `replay-NAME.jsonl`, to be judged.
"""

import json
import shutil
from collections import defaultdict
from statistics import mean
from typing import NamedTuple

from benchmarks.harness import daemon, report
from benchmarks.histories import history_names, hook, project_of, unpack
from scrubjay.hosts.transcripts import of_records

STEPS_BEFORE, STEPS_AFTER = 6, 14


class Event(NamedTuple):
    at: float
    session: str
    # Its place among the conversation's steps, and how many records of the transcript were written by then.
    place: int
    written: int
    name: str
    fields: dict


def events_of(session, records, steps):
    """Yield a conversation's prompts, failed commands and ends of turns."""
    lines = {record.get("uuid"): line for line, record in enumerate(records)}
    last = None
    for place, step in enumerate(steps):
        line, action = lines.get(step["id"].partition(":")[0]), step.get("action") or {}
        if line is None:
            continue
        if step["role"] == "user":
            if last:
                yield Event(last["at"], session, place - 1, line, "Stop", {})
            yield Event(step["at"], session, place, line, "UserPromptSubmit", {"prompt": step["text"]})
        elif action.get("tool") == "Bash" and step.get("info", {}).get("exit"):
            failure = {"tool_name": "Bash", "tool_input": action["input"], "error": step["observation"]}
            yield Event(step["at"], session, place, line, "PostToolUseFailure", failure)
        last = step
    if last:
        yield Event(last["at"], session, len(steps), len(records), "SessionEnd", {})


def run(options):
    for history in options.only or history_names(options):
        folder = (options.work / f"replay-{history}").resolve()
        shutil.rmtree(folder, ignore_errors=True)
        unpack(options, history, folder / "whole")
        results = defaultdict(list)
        with folder.with_suffix(".jsonl").open("w", encoding="utf-8") as kept:
            for event, block, steps in replay(folder, history):
                results[event.name].append(len(block) / 4)
                around = {
                    "before": steps[max(event.place - STEPS_BEFORE, 0) : event.place],
                    "step": steps[event.place],
                    "after": steps[event.place + 1 :][:STEPS_AFTER],
                }
                if block:
                    print(
                        json.dumps({"event": event.name, "session": event.session, "block": block, **around}), file=kept
                    )
        print(f"replay of {history}")
        for name, label in (("UserPromptSubmit", "prompts"), ("PostToolUseFailure", "failed commands")):
            report(f"{label} that get a block", f"{sum(map(bool, results[name]))} of {len(results[name])}")
            report(f"  mean tokens for each of all {label}", f"{mean(results[name]):.0f}")


def replay(folder, history):
    """Yield each prompt and failure with its block, and its conversation's steps."""
    lines = {file.stem: file.read_bytes().splitlines(keepends=True) for file in folder.glob("whole/*/*.jsonl")}
    steps, events, seen, user = {}, [], set(), folder / "user"
    for session in sorted(lines, key=lambda session: len(lines[session])):
        records = list(map(json.loads, lines[session]))
        steps[session] = of_records("claude-code", records)
        # A resumed conversation's file repeats the steps of the one before it, which happened only once.
        ids = [step["id"] for step in steps[session]]
        events += [
            e for e in events_of(session, records, steps[session]) if ids[min(e.place, len(ids) - 1)] not in seen
        ]
        seen.update(ids)
    user.mkdir()
    with daemon(user / ".scrubjay") as server:
        for event in sorted(events, key=lambda event: (event.at, event.session, event.place)):
            transcript = user / f"{event.session}.jsonl"
            where = {"session_id": event.session, "cwd": project_of(history), "transcript_path": str(transcript)}
            if not event.fields:
                transcript.write_bytes(b"".join(lines[event.session][: event.written]))
            block = hook(user, event.name, **where, **event.fields)
            if event.fields:
                yield event, block, steps[event.session]
            else:
                server.settle()
