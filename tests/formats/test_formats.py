"""What a released version stored must keep opening whole. The numbered folders are never edited."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import Holder, refused, snapshot, snippets

from scrubjay import Memory
from scrubjay.api.home import Home
from scrubjay.client.home import HomeLock
from scrubjay.domain.view import OWNER
from scrubjay.store.database import FORMAT

pytestmark = pytest.mark.on_files
HERE = Path(__file__).parent


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(HERE / "1", tmp_path / "saved")


def has_the_default_space(memory):
    assert snippets(memory, "works", corpus="durable") == ["Works at Globex."]
    assert snippets(memory, "works", as_of="2024-06-01") == ["Works at Acme."]
    assert snippets(memory, "nats", project="example.com/team/old") == ["Billing uses NATS."]
    assert snippets(memory, "nats", max_sensitivity="low") == snippets(memory, "walrus") == []
    assert [step.get("observation") for step in memory.steps("Planning: Q1").steps] == [None, "3 passed"]
    (support,) = memory.why(memory.search("works", corpus="durable").results[0].claim_id).evidence
    assert (support.text, support.quote, support.agent) == ("I joined Globex, in 北京.", "joined Globex", "codex")
    assert memory.ingest("secret", [{"at": "2025-01-01T00:00:00Z", "text": "An otter."}]).purged == 1
    assert "joined Globex" in str(memory.completion_take(any_agent=True).completion.messages)
    forgetting, *earlier = memory.history("notes/me.md").changes
    assert len(earlier) == 3
    memory.undo(forgetting.change_id)
    assert len(snippets(memory, "walrus")) == 2
    memory.memory_proposal_apply("tea")
    assert snippets(memory, "tea") == ["Likes tea."]
    assert memory.link("lint").problems == []


@pytest.mark.parametrize("in_a_database", [False, True])
def test_format_1_opens_whole(saved, home, in_a_database):
    (lock := HomeLock(home if in_a_database else saved / "home")).acquire()
    with closing(Home(lock, database_url=f"sqlite:///{saved}/all.db" if in_a_database else None)) as opened:
        has_the_default_space(owner := Holder(opened, OWNER))
        assert snippets(owner, "deploys", space="Team A") == ["Deploys are on Tuesdays."]
        reader = opened.tokens.view((saved / "tokens.txt").read_text(encoding="utf-8").split()[in_a_database])
        assert (reader.name, reader.permissions) == ("reader", {"read"})
        assert in_a_database or "Globex" in owner.wake(profile="work").block


def test_an_archive_of_format_1_imports_whole(saved, memory):
    assert not memory.import_(saved / "archive.zip").loss_risk
    has_the_default_space(memory)


def test_the_current_format_has_its_folder():
    assert (HERE / str(FORMAT)).is_dir()


def test_a_newer_format_is_refused_untouched(saved):
    with closing(sqlite3.connect(saved / "home/spaces/default/state.db")) as ledger, ledger:
        ledger.execute("INSERT INTO scrubjay_versions VALUES (?)", (FORMAT + 1,))
    before = snapshot(saved / "home/spaces")
    with Memory.open(saved / "home") as memory:
        for act in (memory.status, memory.reindex, lambda: memory.remember("A walrus.")):
            with refused("newer_format", "upgrade"):
                act()
    assert snapshot(saved / "home/spaces") == before
