"""Real coding histories, their questions, and a scratch home that has them."""

import html
import json
import os
import re
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import COMMAND, daemon

KINDS = ("cause", "decision", "command", "error", "rule", "status")
BLOCK_CHARS, SEARCH_CHARS = 2400, 4000


def history_names(options):
    return sorted(file.name.removesuffix(".tar.xz") for file in (options.data / "work").glob("*.tar.xz"))


def project_of(history):
    return f"/home/dev/{history}"


def questions_of(options):
    """Return the questions that come with the data, which are `given`, and any under --questions."""
    return [
        json.loads(line) | {"history": name, "given": folder != options.questions}
        for folder in filter(None, (options.data / "work", options.questions))
        for name in history_names(options)
        for line in (folder / f"{name}.questions.jsonl").read_bytes().splitlines()
    ]


def plain(text):
    """Return text without what the measures ignore."""
    return re.sub(r"[\s\"'`\\*_]", "", html.unescape(text).lower())


def answers(question, text):
    shown = plain(text)
    return any(plain(phrase) in shown for phrase in question["answers"])


def unpack(options, history, folder):
    with tarfile.open(options.data / "work" / f"{history}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def as_user(user, *words, event=None):
    """Run a command with this folder as the user's home, and with nothing of this machine's but the model cache."""
    models = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    environment = {"HOME": str(user), "HF_HOME": models, "SCRUBJAY_PORT": "0", "TZ": "UTC"}
    given = json.dumps(event).encode() if event else b""
    return subprocess.run([COMMAND, *words], input=given, env=environment, check=True, stdout=subprocess.PIPE).stdout


def hook(user, name, **fields):
    """Return what the real hook adds to the conversation at this event."""
    answer = as_user(user, "hook", "claude-code", event={"hook_event_name": name, **fields})
    return json.loads(answer)["hookSpecificOutput"]["additionalContext"] if answer.strip() else ""


@contextmanager
def backfilled(options):
    """Yield a user's folder and the daemon of their home, which has all the histories, embedded."""
    user = (options.work / "developer").resolve()
    for name in () if (user / ".claude").exists() else history_names(options):
        unpack(options, name, user / ".claude/projects")
    with daemon(user / ".scrubjay") as server:
        as_user(user, "backfill")
        server.settle()
        yield user, server
