"""A ledger that is damaged is noticed, and comes back with all that was forgotten, purged and set."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import eventually, files_holding, refused, save, snippets

from scrubjay import Memory
from scrubjay.store import backup

pytestmark = pytest.mark.on_files

CHAT = [{"step": 0, "role": "user", "text": "The walrus lives in a secret cove beyond the northern cliffs."}]


def scribble(file):
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size // 2)
        stream.write(b"x" * 8192)


DAMAGE = {
    "truncated": lambda file: os.truncate(file, 10_000),
    "emptied": lambda file: os.truncate(file, 0),
    "deleted": os.unlink,
    "scribbled on": scribble,
}


@pytest.fixture
def ledger(home):
    return home / "spaces/default/state.db"


def purge(memory, target):
    memory.purge(target, dry_run=False, reason="Private.", expected_hash=memory.purge(target).hash)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_ledger_comes_back_as_it_was_acknowledged(home, ledger, tmp_path, damage):
    save(vault := tmp_path / "vault", {"a.md": "A walrus by hand."})
    with Memory.open() as memory:
        memory.init(vault)
        memory.ingest("chat", CHAT)
        purge(memory, "episodes/chat.jsonl")
        memory.ingest("other", [{"role": "user", "text": "My walrus is called Bo."}], project="old")
        memory.alias("old", "new")
        claim = memory.remember("The walrus is Bo.", subject="Zoo", evidence=[{"episode": "other", "step": 0}])
        memory.memory_write(action="forget", claim_id=claim.claim_id, reason="Wrong.")
        memory.remember("A later walrus.", subject="Zoo")
        # As a crash would leave it: closing makes one more backup.
        shutil.copy(ledger.with_name("state-backup.db"), tmp_path / "last")
    shutil.copy(tmp_path / "last", ledger.with_name("state-backup.db"))
    DAMAGE[damage](ledger)
    with Memory.open() as memory, refused("ledger_damaged", "Run `scrubjay restore`"):
        memory.search("walrus")
    assert [item.file for item in Memory.restore()] == [str(ledger)]
    with Memory.open() as memory:
        assert memory.ingest("chat", CHAT).purged == 1
        assert sorted(snippets(memory, "walrus", project="*")) == ["A later walrus.", "A walrus by hand."]
        assert [project.aliases for project in memory.projects().projects] == [["new"]]
    assert Memory.restore() == []


@pytest.mark.parametrize("damage", ["truncated", "emptied", "deleted"])
def test_damage_to_an_open_ledger_stops_the_next_request_and_spares_the_backup(ledger, damage):
    with Memory.open() as memory:
        memory.remember("A walrus.")
    with Memory.open() as memory:
        memory.remember("Another walrus.")
        DAMAGE[damage](ledger)
        with refused("ledger_damaged", "scrubjay restore"):
            memory.remember("A third walrus.")
    Memory.restore()
    with Memory.open() as memory:
        assert sorted(snippets(memory, "walrus")) == ["A walrus.", "Another walrus."]


def test_a_ledger_from_before_a_purge_is_refused_and_a_purge_reaches_every_copy(home, ledger, tmp_path):
    with Memory.open() as memory:
        first, second = (memory.remember(text, subject="Zoo").claim_id for text in ("Narwhal tusk.", "Quokka smile."))
    shutil.copy(ledger, tmp_path / "old")
    with Memory.open() as memory:
        purge(memory, first)
        assert files_holding(home, "narwhal") == []
    shutil.copy(tmp_path / "old", ledger)
    with Memory.open() as memory, refused("ledger_damaged", "lacks changes"):
        memory.status()
    Memory.restore()
    with Memory.open() as memory:
        purge(memory, second)
        assert files_holding(home, "quokka") == files_holding(home, "narwhal") == []


def test_ordinary_writes_are_backed_up_in_the_background(memory, ledger, monkeypatch):
    def saved_changes():
        with closing(sqlite3.connect(f"{ledger.with_name('state-backup.db').as_uri()}?immutable=1", uri=True)) as copy:
            return copy.execute("SELECT count(*) FROM scrubjay_changes").fetchone()[0]

    monkeypatch.setattr(backup, "_PERIOD_SECONDS", 0)
    memory.remember("A walrus.")
    eventually(lambda: saved_changes() == 1)


def test_a_forget_that_the_backup_lacks_is_not_acknowledged(memory, ledger):
    claim = memory.remember("A walrus.")
    ledger.with_name(".state-backup.db.tmp").mkdir()
    with refused("storage_error", "not yet safe"):
        memory.memory_write(action="forget", claim_id=claim.claim_id, reason="Wrong.")
    assert snippets(memory, "walrus") == [] and "cannot be written" in memory.status().warnings[0]


def test_pages_and_episodes_without_a_ledger_are_used_once_the_owner_says_so(home, tmp_path):
    with Memory.open(tmp_path / "first") as memory:
        memory.ingest("chat", CHAT)
        memory.remember("A walrus.")
    for part in ("pages", "episodes"):
        shutil.copytree(tmp_path / "first/spaces/default" / part, home / "spaces/default" / part)
    with Memory.open() as memory, refused("ledger_damaged", "--start-empty"):
        memory.status()
    with refused("no_backup", "--start-empty"):
        Memory.restore()
    assert Memory.restore(start_empty=True)[0].saved_at is None
    with Memory.open() as memory:
        assert len(snippets(memory, "walrus")) == 2


def test_a_shared_sqlite_store_comes_back_without_its_revoked_tokens(tmp_path):
    url = f"sqlite:///{tmp_path}/all.db"
    with Memory.open(database_url=url) as memory:
        memory.remember("A walrus.")
        for name in ("kept", "lost"):
            memory.auth_new(name)
        memory.auth_revoke("lost")
        shutil.copy(tmp_path / "all-backup.db", tmp_path / "last")
    shutil.copy(tmp_path / "last", tmp_path / "all-backup.db")
    os.truncate(tmp_path / "all.db", 0)
    with refused("ledger_damaged", "scrubjay restore"):
        Memory.open(database_url=url)
    Memory.restore(database_url=url)
    with Memory.open(database_url=url) as memory:
        assert snippets(memory, "walrus") == ["A walrus."]
        assert [token.name for token in memory.auth_list().tokens] == ["kept"]
