"""Hooks as whole processes, and backfill, on transcripts made from the sample ones and from the public tool runs."""

import json
import os
import shutil
import subprocess
import time
import uuid

from benchmarks.harness import COMMAND, cases, daemon, milliseconds, report, report_times

_MEGABYTES = 60


def _sample_turns(data):
    """The sample turn again and again, with words from LoCoMo."""
    (file,) = data.glob("transcripts/claude-code/*.jsonl")
    template = file.read_text(encoding="utf-8")
    texts = [
        step["text"] for case in cases(data, "locomo") for episode in case["episodes"] for step in episode["steps"]
    ]
    for number in range(10**9):
        turn = template.replace("Which port does the project use?", json.dumps(texts[number % len(texts)])[1:-1])
        # Each copy has ids of its own and no root, which would read as a rewind to the start.
        turn = turn.replace('"parentUuid":null,', "").replace('"parentUuid":"', f'"parentUuid":"{number}-')
        yield turn.replace('"uuid":"', f'"uuid":"{number}-')


def _tool_turns(data):
    """Long runs with real tool output, in records that have the sample's fields."""
    lines = [json.loads(line) for line in next(_sample_turns(data)).splitlines()]
    call, result = (
        next(r for r in lines if f'"type": "{kind}"' in json.dumps(r.get("message")) and "uuid" in r)
        for kind in ("tool_use", "tool_result")
    )
    steps = [step for case in cases(data, "tools") for episode in case["episodes"] for step in episode["steps"]]
    for number in range(10**9):
        step = steps[number % len(steps)]
        output = str(step.get("observation", ""))
        call["message"]["content"][0] |= {"id": f"t{number}", "input": {"command": str(step.get("action"))}}
        result["message"]["content"][0] |= {"tool_use_id": f"t{number}", "content": output}
        result["toolUseResult"]["stdout"] = output
        yield "".join(json.dumps(record | {"uuid": str(uuid.uuid4())}) + "\n" for record in (call, result))


def _long_answers(data):
    """The worst case: nearly every byte is text that is kept."""
    chats = (episode for case in cases(data, "beam") for episode in case["episodes"])
    steps = [step for episode in chats for step in episode["steps"]]
    for number in range(10**9):
        step = steps[number % len(steps)]
        message = {"role": step["role"], "content": step["text"]}
        yield json.dumps({"type": step["role"], "uuid": str(number), "message": message}) + "\n"


def _write(folder, turns, per_file, megabytes):
    shutil.rmtree(folder.parents[2], ignore_errors=True)
    folder.mkdir(parents=True)
    size = 0
    while size < megabytes * 1e6:
        size += (folder / f"{uuid.uuid4()}.jsonl").write_bytes("".join(next(turns) for _ in range(per_file)).encode())
    return size


def _run(user, *words, stdin=None):
    environment = {"HOME": str(user), "SCRUBJAY_HOME": str(user / "home")}
    done = subprocess.run([COMMAND, *words], input=stdin, env=environment, capture_output=True, text=True, check=True)
    assert not done.stderr, done.stderr
    return done.stdout


def run(options):
    user = options.work / "hosts"
    folder = user / ".claude/projects/-project"
    print("Backfill, with embeddings off")
    os.environ["SCRUBJAY_EMBEDDINGS"] = "off"
    shapes = {"1 turn": (_sample_turns, 1), "40 turns": (_sample_turns, 40), "200 tool calls": (_tool_turns, 200)}
    shapes["100 long messages"] = (_long_answers, 100)
    for label, (turns, per_file) in shapes.items():
        size = _write(folder, turns(options.data), per_file, _MEGABYTES)
        with daemon(user / "home") as running:
            started = time.perf_counter()
            _run(user, "backfill")
            stored = time.perf_counter() - started
            steps, indexed = running.settle()["steps"], time.perf_counter() - started
            report(
                f"{label} a file, {steps:,} steps",
                f"{size / 1e6 / stored:5.1f} MB/s stored, {size / 1e6 / indexed:5.1f} searchable",
            )
    del os.environ["SCRUBJAY_EMBEDDINGS"]

    turns = _sample_turns(options.data)
    _write(folder, turns, 1, 30)
    with daemon(user / "home") as running:
        _run(user, "install", "claude-code")
        _run(user, "backfill")
        print(f"Hooks, with {running.settle()['steps']:,} steps and {len(list(folder.iterdir())):,} transcripts")
        questions = [question["question"] for case in cases(options.data, "locomo") for question in case["questions"]]
        file = folder / "live.jsonl"
        for name in ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"):
            times = []
            for question in questions[:60]:
                with file.open("a", encoding="utf-8") as stream:
                    stream.write(next(turns) if name == "Stop" else "")
                event = {
                    "hook_event_name": name,
                    "session_id": "live",
                    "transcript_path": str(file),
                    "prompt": question,
                }
                event = json.dumps(event | {"cwd": "/home/user/project"})
                times += milliseconds(lambda given: _run(user, "hook", "claude-code", stdin=given), [event])
            report_times(name, times)
