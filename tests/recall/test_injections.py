"""The log of what was injected: what it counts, who sees it, and what erases it."""

import json
import os
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from support import eventually, files_holding, save

from scrubjay import Memory
from scrubjay.store import injections

QUESTION = "where does the walrus sleep?"
ANSWER = "The walrus sleeps in the boathouse."


def purge(memory, target):
    memory.purge(target, dry_run=False, reason="private", expected_hash=memory.purge(target).hash)


def blocks(memory, **options):
    return [item.block for item in memory.injected(**options).injections]


@contextmanager
def database(home):
    """A connection of the test's own to whichever database has the log."""
    url = os.environ.get("SCRUBJAY_DATABASE_URL", f"sqlite:///{home}/spaces/default/state.db")
    if url.startswith("postgres"):
        import psycopg

        with psycopg.connect(url) as connection:
            yield connection
    else:
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            yield connection


def stored(home):
    with database(home) as connection:
        return str(connection.execute("SELECT * FROM scrubjay_injections").fetchall())


def test_each_kind_of_block_is_logged_and_a_preview_or_a_search_is_not(memory):
    memory.remember(ANSWER, subject="zoo", project="zoo")
    path = memory.pages().pages[0].path
    asking = {"project": "zoo", "agent": "codex"}
    given = [
        memory.wake(**asking).block,
        memory.active_memory(QUESTION, session_id="chat", **asking).block,
        memory.prompt_build("other", QUESTION, **asking).block,
        memory.cues(**asking).block,
        memory.project(QUESTION, **asking).block,
        memory.graph(QUESTION, relevant_only=True, project="zoo").block,
    ]
    memory.active_memory("thanks", include_wake=False, **asking)
    memory.known_fix("no such file", **asking)
    memory.wake(preview=True, **asking)
    memory.inspect(QUESTION, **asking)
    memory.graph(QUESTION, **asking)

    logged = memory.injected(limit=50).injections[::-1]
    assert [item.block for item in logged] == given
    assert [item.kind for item in logged] == ["wake", "active_memory", "prompt_build", "cues", "project", "graph"]
    assert {(item.project, *item.sources) for item in logged} == {("zoo", path)}
    week = memory.status().injected
    assert (week.blocks, week.prompts, week.empty_prompts) == (6, 5, 1)
    assert week.tokens == sum(item.tokens for item in logged) > 100
    assert blocks(memory, agent="owner") == given[-1:]
    assert blocks(memory, session_id="other") == [given[2]]
    assert blocks(memory, project="") == []


def test_totals_outlive_the_bound_and_a_restart_and_end_after_a_week(home, monkeypatch):
    monkeypatch.setattr(injections, "BLOCKS_KEPT", 3)
    for _ in range(2):
        with Memory.open(home) as memory:
            memory.remember(ANSWER, subject="zoo")
            for number in range(5):
                size = memory.active_memory(QUESTION, agent=f"agent {number}").tokens_estimated
    with Memory.open(home) as memory:
        assert [item.agent for item in memory.injected(limit=50).injections] == ["agent 4", "agent 3", "agent 2"]
        now = time.time()
        for days, count in ((6.9, 10), (7.1, 0)):
            monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
            assert (memory.status().injected.blocks, memory.status().injected.tokens) == (count, count * size)


def test_a_token_sees_only_its_own_projects_and_levels(owner):
    owner.remember(ANSWER, subject="zoo", project="zoo")
    owner.remember("The otter hides its key under the mat.", subject="otter", project="zoo", sensitivity="high")
    owner.ingest("closed", [{"text": "Hello."}], project="zoo", sensitivity="high")
    seen = owner.active_memory(QUESTION, project="zoo", include_wake=False).block
    owner.active_memory("where does the otter hide its key?", project="zoo", include_wake=False)
    owner.active_memory("thanks", project="farm", include_wake=False)
    keeper, farmer = owner.holder("keeper", projects=["zoo"]), owner.holder("farmer", projects=["farm"])

    assert (keeper.status().injected.blocks, keeper.status().injected.prompts) == (1, 1)
    assert (farmer.status().injected.tokens, farmer.status().injected.empty_prompts) == (0, 1)
    owner.active_memory(QUESTION, project="zoo", include_wake=False, session_id="closed")
    assert (blocks(keeper), blocks(farmer), len(blocks(owner))) == ([seen], [], 3)


def test_a_token_loses_the_text_of_a_page_that_was_edited_or_relabelled(owner, pages):
    def edit(text):
        save(pages, {"zoo.md": text})
        owner.status(wait=5)

    edit(ANSWER)
    reader, block = owner.holder("reader"), owner.active_memory(QUESTION).block
    assert blocks(reader) == [block]
    edit(f"<private>{ANSWER}</private> It is well.")
    assert (blocks(reader), blocks(owner)) == ([None], [block])
    edit(f"---\nsensitivity: high\n---\n{ANSWER}")
    assert (blocks(reader), blocks(owner)) == ([], [block])


@pytest.mark.parametrize("is_written", [False, True])
def test_forgetting_a_claim_erases_the_blocks_that_had_it(memory, home, is_written):
    claim = memory.remember(ANSWER, subject="zoo").claim_id
    assert "boathouse" in memory.active_memory(QUESTION).block
    assert not is_written or "boathouse" in blocks(memory)[0]
    memory.memory_write(action="forget", claim_id=claim)
    assert blocks(memory) == [None]
    assert "boathouse" not in stored(home)


def test_a_purge_leaves_no_text_or_name_and_keeps_other_blocks_and_the_totals(memory, home, tmp_path):
    memory.ingest("narwhal", [{"role": "user", "text": ANSWER}])
    memory.remember("The otter eats at noon.", subject="otter")
    kept = memory.active_memory("when does the otter eat?", session_id="narwhal").block
    memory.active_memory(QUESTION)
    assert "boathouse" in blocks(memory)[0]
    memory.active_memory(QUESTION)
    purge(memory, "narwhal")
    assert blocks(memory) == [None, None, kept]
    assert memory.status().injected.blocks == 3
    assert "boathouse" not in stored(home)
    assert "narwhal" not in stored(home)
    assert files_holding(tmp_path, "boathouse") == []


def test_what_another_daemon_has_yet_to_write_does_not_outlive_a_purge(home, tmp_path):
    url = os.environ.get("SCRUBJAY_DATABASE_URL", f"sqlite:///{tmp_path}/all.db")
    with Memory.open(home, database_url=url) as first, Memory.open(tmp_path / "other", database_url=url) as second:
        claim = first.remember(ANSWER, subject="zoo").claim_id
        assert "boathouse" in second.active_memory(QUESTION).block
        purge(first, claim)
        assert blocks(second) == blocks(first) == [None]
        assert first.status().injected.blocks == 1


def test_the_log_has_no_secret_and_no_prompt_and_is_not_exported(home, tmp_path):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    with Memory.open(home, redact=False) as memory:
        memory.ingest("chat", [{"role": "user", "text": f"{ANSWER[:-1]} with {key} now."}])
        memory.active_memory(f"{QUESTION} Puffin.", agent="narwhal\0", session_id=key)
        assert "boathouse" in blocks(memory)[0]
        assert key not in stored(home)
        assert "Puffin" not in stored(home)
        memory.export(tmp_path / "all.zip", private=True)
        memory.import_(tmp_path / "all.zip", space="copy")
        assert (blocks(memory, space="copy"), memory.status(space="copy").injected.blocks) == ([], 0)


def test_recall_goes_on_while_the_log_is_locked_and_nothing_is_lost(memory, home):
    memory.remember(ANSWER, subject="zoo")
    block = memory.active_memory(QUESTION).block
    assert blocks(memory) == [block]
    with database(home) as connection:
        is_sqlite = isinstance(connection, sqlite3.Connection)
        connection.execute("BEGIN IMMEDIATE" if is_sqlite else "LOCK scrubjay_injections IN EXCLUSIVE MODE")
        assert memory.active_memory(QUESTION).block == block
        assert "cannot be written" in memory.injected().warnings[0]
        assert memory.active_memory(QUESTION).block == block
        assert memory.status().injected.blocks == 3
    assert blocks(memory) == [block] * 3
    assert (memory.status().injected.blocks, memory.status().warnings) == (3, [])


def test_a_hooks_block_is_shown_and_a_persons_look_is_not(http, cli, home):
    http.post("/v1/memory-write", json={"content": ANSWER, "subject": "zoo"})
    event = {"hook_event_name": "UserPromptSubmit", "prompt": QUESTION, "session_id": "s1"}
    assert "boathouse" in cli("hook", "codex", stdin=json.dumps(event))
    assert "boathouse" in cli("active-memory", QUESTION)
    http.post("/app/login", data={"secret": http.token})
    assert "boathouse" in http.get("/app/preview", params={"prompt": QUESTION}).text

    def is_written():
        with database(home) as connection:
            is_sqlite = isinstance(connection, sqlite3.Connection)
            tables = "SELECT name FROM sqlite_master" if is_sqlite else "SELECT tablename FROM pg_tables"
            return ("scrubjay_injections",) in connection.execute(tables).fetchall()

    eventually(is_written)
    shown = cli("injected")
    assert (shown.count("boathouse"), "active_memory  codex · " in shown) == (1, True)
    assert "in 1 block over 7 days; 0 of 1 prompt got nothing" in cli("status")
