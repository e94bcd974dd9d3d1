"""A disk that refuses, a clock that jumps, and files that would take all memory."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime

import psutil
import pytest
from scripted import calls, lend, said
from support import COMMAND, daemon_process, eventually, refused, save, snippets

from scrubjay import Memory, ScrubjayError
from scrubjay.hosts.configs import Config

BOMB = "a0: &a0 {x: 1, y: 1}\n" + "".join(
    f"a{n}: &a{n} {{{', '.join(f'k{k}: *a{n - 1}' for k in range(9))}}}\n" for n in range(1, 14)
)


@pytest.mark.on_files
@pytest.mark.parametrize("room", [0, 5_000, 70_000, 300_000])
def test_a_full_disk_loses_nothing_that_was_acknowledged_and_needs_no_restart(home, room):
    with Memory.connect() as memory:
        memory.remember("Walrus 0.", subject="Sea")
        acknowledged, refusals, daemon = {"Walrus 0."}, set(), daemon_process(home)
        daemon.rlimit(psutil.RLIMIT_FSIZE, (room, psutil.RLIM_INFINITY))
        for number in range(1, 40):
            try:
                text = f"Walrus {number}."
                memory.remember(text, subject="Sea") if number % 2 else memory.turn_end("chat", said(text))
                acknowledged.add(text)
                memory.search("walrus")
            except ScrubjayError as error:
                refusals.add((error.status, error.code))
        assert refusals == {(503, "storage_error")}
        assert "Walrus" in memory.active_memory("What about the walrus?", session_id="new").block
        assert memory.status().injected.blocks == 1
        daemon.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        memory.remember("Walrus again.", subject="Sea")
        assert eventually(lambda: set(snippets(memory, "walrus", k=100)) >= acknowledged | {"Walrus again."})
        assert eventually(lambda: memory.status().index_healthy)
        assert "Walrus" in memory.injected().injections[0].block


@pytest.mark.on_files
def test_a_read_only_home_is_named_as_the_cause(home, cli):
    cli("remember", "A walrus.")
    cli("stop")
    script = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
    if subprocess.run(["unshare", "-rm", "sh", "-c", script, home, "true"], capture_output=True).returncode:
        pytest.skip("This system does not let a user mount.")
    for words in (["search", "walrus"], ["serve"], ["install", "codex"]):
        environment = {"HOME": os.environ["HOME"], "SCRUBJAY_HOME": str(home), "PATH": f"{os.defpath}:/usr/sbin"}
        done = subprocess.run(
            ["unshare", "-rm", "sh", "-c", script, home, COMMAND, *words],
            capture_output=True,
            text=True,
            env=environment,
        )
        assert done.returncode == 1 and "Read-only" in done.stderr and "Traceback" not in done.stderr, done.stderr


@pytest.mark.parametrize("days", [0.001, 400])
def test_after_the_clock_is_put_back_the_last_write_still_holds_and_jobs_run(memory, monkeypatch, days):
    real = time.time
    memory.remember("Lives in Oslo.", subject="Ada", key="city")
    with monkeypatch.context() as ahead:
        ahead.setattr(time, "time", lambda: real() + days * 86_400)
        memory.remember("Lives in Paris.", subject="Ada", key="city")
        plain = memory.remember("Likes tea.", subject="Ada")
        memory.turn_end("chat", said("I keep bees."))
        taken = memory.completion_take(any_agent=True).completion
        memory.completion_reply(taken.id, error="Busy.")
    assert snippets(memory, "tea") == ["Likes tea."]
    memory.remember("Lives in Rome.", subject="Ada", key="city")
    memory.memory_write("Likes coffee.", action="replace", claim_id=plain.claim_id)
    assert len(lend(memory, calls(), any_agent=True)) == (days > 2)
    for later in (0, 2 * days):
        monkeypatch.setattr(time, "time", lambda later=later: real() + later * 86_400)
        assert sorted(snippets(memory, "lives likes")) == ["Likes coffee.", "Lives in Rome."]


def test_a_yaml_bomb_in_a_page_or_in_a_hosts_settings_is_not_unfolded(memory, pages, tmp_path):
    save(pages, {"bomb.md": f"---\n{BOMB}---\nA walrus.\n"})
    assert eventually(lambda: snippets(memory, "walrus")) == ["A walrus."]
    with refused("invalid_config", "aliases"):
        Config(tmp_path / "config.yaml", BOMB)


def test_a_clock_that_was_ahead_costs_no_other_value(memory, monkeypatch):
    real = time.time
    memory.remember("Lives in Paris.", subject="Ada", key="city")
    memory.remember("Works at Acme.", subject="Ada", key="job")
    with monkeypatch.context() as ahead:
        ahead.setattr(time, "time", lambda: real() + 20 * 86_400)
        memory.remember("Lives in Rome.", subject="Ada", key="city")
        memory.remember("Works at Globex.", subject="Ada", key="job", at="2999-01-01")
    memory.remember("Lives in Paris.", subject="Ada", key="city")
    memory.remember("Works at Acme.", subject="Ada", key="job")
    assert sorted(snippets(memory, "lives works")) == ["Lives in Paris.", "Works at Acme."]
    assert sorted(snippets(memory, "lives works", as_of="3000-01-01")) == ["Lives in Paris.", "Works at Globex."]
    monkeypatch.setattr(time, "time", lambda: real() + 86_400)
    memory.remember("Lives in Oslo.", subject="Ada", key="city", at=datetime.fromtimestamp(real() + 3600, UTC))
    assert snippets(memory, "lives", as_of="3000-01-01") == ["Lives in Oslo."]


@pytest.mark.on_files
def test_a_locked_ledger_holds_up_no_recall_and_nothing_is_told_twice_or_after_it_turned_private(memory, home, pages):
    save(pages, {"tapir.md": "A tapir."})
    memory.remember("The walrus is called Bo.", subject="Sea")
    assert memory.status(wait=1).corpus_files == 2
    with closing(sqlite3.connect(home / "spaces/default/state.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        blocks = [memory.active_memory("What is the walrus called?", session_id="new").block for _ in range(2)]
        assert ["Bo" in block for block in blocks] == [True, False]
        save(pages, {"tapir.md": "---\nsensitivity: high\n---\nA tapir."})
        eventually(lambda: not snippets(memory, "tapir", max_sensitivity="low"))


FULL_DISK = """
mount -t tmpfs -o size=4m full "$1" || exit 9
"$2" remember "The walrus is called Bo." --subject Sea
"$2" remember "Prefers tabs." --subject user --kind preference --allow-canonical
"$2" stop
cat /dev/zero > "$1/filler" 2> /dev/null
"$2" search walrus
for event in SessionStart UserPromptSubmit; do
    printf '{"hook_event_name": "%s", "session_id": "s", "prompt": "What is the walrus called?"}' $event |
        "$2" hook codex
done
"$2" doctor
rm "$1/filler"
"$2" remember "A tapir." --subject tapir
"$2" stop
"""


@pytest.mark.on_files
def test_a_daemon_starts_on_a_full_disk_and_both_hooks_recall(home):
    home.mkdir()
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "full", home], capture_output=True).returncode:
        pytest.skip("This system does not let a user mount.")
    environment = {name: value for name, value in os.environ.items() if name.startswith(("SCRUBJAY_", "HOME"))}
    command = ["unshare", "-rm", "sh", "-c", FULL_DISK, "sh", home, COMMAND]
    done = subprocess.run(command, capture_output=True, text=True, env=environment | {"PATH": f"{os.defpath}:/sbin"})
    assert done.stdout.count("hookSpecificOutput") == 2, done.stderr
    wake, recall = (line for line in done.stdout.splitlines() if "hookSpecificOutput" in line)
    assert "Prefers tabs" in wake and "called Bo" in recall, done.stderr
    assert all(said in done.stdout for said in ("is full", "Written to notes/tapir.md")), done.stderr
