"""What learning costs the agent: the end of a turn, and searches while jobs run on a scripted model."""

import multiprocessing
import os
import shutil
import sys
import time
from pathlib import Path
from unittest import mock

from benchmarks.harness import daemon, milliseconds, report, report_times
from benchmarks.speed import corpus, fill

# A real model takes seconds, so even the slower of these works the daemon harder.
REPLY_SECONDS = (0.2, 0)


def _serve(pipe, pause):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from scripted import model_server, remember

    def script(asked):
        time.sleep(pause)
        steps = [] if asked.results else asked.part("New steps")[:2]
        return [remember(step["step"], step["text"], subject=step["speaker"]) for step in steps]

    with model_server() as server:
        server.script = script
        pipe.send(server.url)
        pipe.recv()


def run(options):
    steps, questions = corpus(options.data, 6000)
    built, home = options.work / "speed-6000", options.work / "jobs"
    if not built.exists():
        with daemon(built) as server:
            fill(server, steps)
    for pause in REPLY_SECONDS:
        print(f"6,000 steps, and a model that replies in {pause} s")
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(built, home)
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=_serve, args=(theirs, pause), daemon=True).start()
        model = {"SCRUBJAY_MODEL": "openai-chat:scripted", "SCRUBJAY_MODEL_URL": ours.recv()}
        with mock.patch.dict(os.environ, model), daemon(home) as server:
            _measure(server, steps, questions)
        ours.send(None)


def _measure(server, steps, questions):
    def searches(label):
        report_times(label, milliseconds(lambda query: server.post("search", query=query), questions))

    def turn(number):
        server.post("turn-end", episode=f"live-{number % 600}", steps=[steps[number] | {"step": number}])

    turn(0)
    server.post("jobs/run")
    server.settle()
    searches("search, no jobs")
    report_times("prompt-build", milliseconds(lambda text: server.post("prompt-build", prompt=text), questions[:200]))
    report_times("turn-end, while jobs run", milliseconds(turn, range(1, 1200)))
    before = server.post("jobs", limit=1)["counts"]
    searches("search, while jobs run")
    after = server.post("jobs", limit=1)["counts"]
    assert after["pending"], "the jobs ran out before the searches did"
    report("jobs finished meanwhile", after["done"] - before["done"])
