import json
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support import COMMAND, EXAMPLES, daemon_process, eventually, local_server, refused, save, snippets

from scrubjay import Memory
from scrubjay.client import daemon
from scrubjay.client.home import HomeLock


def test_eight_clients_on_an_empty_home_start_one_daemon_and_all_succeed_also_during_a_reindex(cli, home):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: cli("remember", f"Walrus {number}."), range(8)))
    assert (home / "daemon.log").read_text(encoding="utf-8").count("\n") == 1
    assert [oct((home / name).stat().st_mode)[-3:] for name in ("", "owner.token")] == ["700", "600"]
    done = threading.Event()
    with Memory.connect() as memory, ThreadPoolExecutor(9) as threads:
        memory.ingest("chat", [{"text": f"filler {number}"} for number in range(3000)])

        def keep_reindexing():
            while not done.is_set():
                memory.reindex()

        def use(number):
            cli("remember", f"Quokka {number}.")
            return cli.json("search", "walrus")["count"]

        reindexing = threads.submit(keep_reindexing)
        try:
            assert list(threads.map(use, range(8))) == [8] * 8
        finally:
            done.set()
        reindexing.result()
        assert memory.search("quokka").count == 8


def test_clients_leave_nothing_behind_and_memory_is_flat_over_many_searches(with_model, home):
    with Memory.connect() as memory:
        memory.ingest("chat", [{"text": f"walrus number {number}"} for number in range(200)])
        memory.status(wait=120)
        process, sizes = daemon_process(home), []
        for numbers in (range(300), range(300, 300 + 250 * EXAMPLES)):
            for number in numbers:
                memory.search(f"which walrus is {number}?")
            sizes.append(process.memory_info().rss)
    assert sizes[-1] - sizes[0] < 10e6
    files = process.num_fds()
    for _ in range(50):
        with Memory.connect() as memory:
            memory.status()
    eventually(lambda: process.num_fds() <= files)
    assert process.children() == []


@pytest.mark.on_files
def test_idle_spaces_release_their_files_and_come_back(home):
    def files_in_use():
        names = [file.path for file in psutil.Process().open_files()] + [m.path for m in psutil.Process().memory_maps()]
        return [name for name in names if name.startswith(str(home / "spaces"))]

    with Memory.open(idle_seconds=0.5, embedder=lambda texts: [[1, len(text)] for text in texts]) as memory:
        for number in range(20):
            memory.ingest("chat", [{"text": f"walrus {step}"} for step in range(300)], space=f"s{number}")
        assert files_in_use()
        eventually(lambda: not files_in_use())
        assert memory.status(space="s0").vectors_indexed == 300
        assert snippets(memory, "7", space="s19", mode="bm25") == ["walrus 7"]


def test_no_token_goes_to_a_stranger_on_a_stale_port(cli, home):
    cli("remember", "A walrus.")
    cli("stop")
    assert HomeLock(home).is_free()
    assert not (home / "daemon.json").exists()
    seen = []

    def stranger(request, body):
        seen.append(request.headers["Authorization"])
        return 200, {"status": "ok", "version": "0.1.0", "proof": "guess"}

    with local_server(stranger) as url:
        save(home, {"daemon.json": json.dumps({"url": url, "pid": 1})})
        assert "A walrus." in cli("search", "walrus", SCRUBJAY_PORT=url.rpartition(":")[2])
    assert set(seen) == {None}


def test_only_a_newer_version_replaces_a_daemon(http, home, monkeypatch):
    first = daemon_process(home).pid
    monkeypatch.setattr(daemon, "__version__", "0.0.9")
    with Memory.connect() as memory:
        memory.status()
    assert daemon_process(home).pid == first
    # Both daemons run this code, so the client is newer only until it starts its own.
    start = daemon._start
    monkeypatch.setattr(daemon, "__version__", "10.0.0")
    monkeypatch.setattr(daemon, "_start", lambda home: setattr(daemon, "__version__", "0.0.9") or start(home))
    with Memory.connect() as memory:
        memory.status()
    assert daemon_process(home).pid != first


def test_serve_runs_in_the_foreground_until_it_is_told_to_end(cli, home):
    with subprocess.Popen([COMMAND, "serve", "--port", "0"], stderr=subprocess.DEVNULL) as server:
        try:
            eventually((home / "daemon.json").exists, 60)
            assert "already serves" in cli.fails("serve")
        finally:
            server.terminate()
        assert server.wait(30) == 0
    assert not (home / "daemon.json").exists()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in cli.fails("serve", "--port", taken.getsockname()[1])


def test_a_daemon_whose_home_is_deleted_ends(http, home):
    process = daemon_process(home)
    shutil.rmtree(home)
    eventually(lambda: not process.is_running())


def test_a_daemon_that_cannot_start_says_why(cli, home):
    save(home, {"config.toml": "embedings = 'off'"})
    assert "embedings: unknown field" in cli.fails("status")


def test_a_home_that_a_program_owns_is_explained(memory, monkeypatch):
    monkeypatch.setattr(daemon, "_OWNER_SECONDS", 0.1)
    with Memory.connect() as other, refused("home_in_use", "Memory.connect()"):
        other.status()


def test_a_start_that_its_client_gave_up_on_gets_no_spare_and_does_not_outlast_stop(home, monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr(daemon, "_START_SECONDS", 0)
        before = set(psutil.Process().children())
        with refused("daemon_failed"):
            daemon.ensure(home)
        with refused("home_in_use"):
            daemon.ensure(home)
        (starting,) = set(psutil.Process().children()) - before
    assert daemon.stop(home)
    eventually(lambda: not starting.is_running())


def test_every_command_names_an_edit_of_the_settings_that_is_not_in_force(cli, home):
    cli("spaces")
    save(home, {"config.toml": "idle_seconds = 5"})
    assert "idle_seconds needs a restart" in cli.run("pages", "--json").stderr
