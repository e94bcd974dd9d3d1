import itertools
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import daemon_process, eventually, paths, refused, save, snapshot, snippets

from scrubjay import Memory, ScrubjayError
from scrubjay.store import folder_journal as journal

WRITER = """
import sys
from scrubjay import Memory
with Memory.connect() as memory:
    for number in range(50):
        assert memory.remember(f"Writer {sys.argv[1]} says {number}.", subject="Shared").result == "written"
"""


def test_eight_processes_adding_to_one_page_lose_nothing(pages):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(number)]) for number in range(8)]
    assert [writer.wait(120) for writer in writers] == [0] * 8
    text = (pages / "notes/shared.md").read_text(encoding="utf-8")
    assert all(text.count(f"- Writer {writer} says {number}. ") == 1 for writer in range(8) for number in range(50))


@pytest.mark.on_files
def test_a_hand_edit_during_a_write_survives(memory, pages, monkeypatch):
    memory.remember("First.", subject="Shared")
    page, write_synced, edits = pages / "notes/shared.md", journal.write_synced, [b"\nTyped by hand.\n"]

    def edit_meanwhile(*arguments):
        write_synced(*arguments)
        if edits:
            page.write_bytes(page.read_bytes() + edits.pop())

    monkeypatch.setattr(journal, "write_synced", edit_meanwhile)
    memory.remember("Second.", subject="Shared")
    assert all(part in page.read_text(encoding="utf-8") for part in ("First.", "Second.", "Typed by hand."))
    assert list(snapshot(pages)) == ["notes/shared.md"]


@pytest.mark.long
def test_kill_9_among_writers_loses_no_acknowledged_write_and_neither_does_deleting_the_index(home, http):
    acknowledged, done = [], threading.Event()

    def write(writer):
        with Memory.connect() as memory:
            for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                marker = f"w{writer}n{number}x"
                try:
                    if number % 2:
                        memory.remember(f"Claim {marker}", subject=f"Subject {writer % 2}")
                    else:
                        memory.ingest(f"chat{writer % 2}", [{"text": f"Step {marker}"}])
                    acknowledged.append(marker)
                except ScrubjayError as error:
                    assert error.code == "daemon_unreachable"

    with ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(write, writer) for writer in range(4)]
        try:
            for _ in range(3):
                goal = len(acknowledged) + 150
                eventually(lambda goal=goal: len(acknowledged) > goal, 60)
                daemon_process(home).kill()
            eventually(lambda: len(acknowledged) > goal + 20, 60)
        finally:
            done.set()
        for writer in writers:
            writer.result()
    for delete_index in (False, True):
        daemon_process(home).kill()
        if delete_index:
            shutil.rmtree(home / "spaces/default/index")
        with Memory.connect() as memory:
            assert [marker for marker in acknowledged if memory.search(marker).count != 1] == []
    assert not list(home.rglob("*.tmp"))


CRASH = """
import os, sys
from scrubjay import Memory
from scrubjay.store import folder_journal as journal
memory = Memory.open()
memory.remember("Before.", subject="Page")
setattr(*((journal, "_publish") if sys.argv[1] == "before" else (journal.Journal, "_finish")), lambda *_: os._exit(9))
memory.remember("Interrupted.", subject="Page")
"""


@pytest.mark.parametrize(("moment", "survivors"), [("before", []), ("after", ["Interrupted."])])
@pytest.mark.on_files
def test_start_up_finishes_or_drops_a_change_that_was_cut_off_around_its_rename(pages, moment, survivors):
    assert subprocess.run([sys.executable, "-c", CRASH, moment]).returncode == 9
    with Memory.open() as memory:
        assert snippets(memory, "interrupted") == survivors
        assert snippets(memory, "Before.", mode="exact") == ["Before."]
    assert list(snapshot(pages)) == ["notes/page.md"]


@pytest.mark.parametrize("damage", ["catalog.db", "keywords/meta.json", "keywords"])
@pytest.mark.on_files
def test_a_damaged_index_is_rebuilt(home, pages, damage):
    save(pages, {"a.md": "A walrus."})
    with Memory.open() as memory:
        memory.ingest("chat", [{"text": f"walrus {number}"} for number in range(300)])
        eventually(lambda: list(home.glob("spaces/default/index/keywords/*.term")))
    target = home / "spaces/default/index" / damage
    if damage == "keywords":
        shutil.rmtree(target)
    else:
        target.write_bytes(b"garbage" * 1000)
    with Memory.open() as memory:
        assert sorted(paths(memory, "walrus 7", k=200, scope={"path_glob": "a.md"}) + paths(memory, "299")) == [
            "a.md",
            "episodes/chat.jsonl",
        ]


@pytest.mark.on_files
def test_a_damaged_ledger_is_reported_and_left_alone(home, pages):
    save(pages.parent, {"state.db": b"garbage" * 1000})
    with Memory.open() as memory, refused("ledger_damaged", "state.db"):
        memory.status()
    assert (pages.parent / "state.db").read_bytes() == b"garbage" * 1000
