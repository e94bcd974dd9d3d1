"""Several daemons on one database."""

import itertools
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

import pytest
from databases import NO_POSTGRES, PG_CTL, postgres_server
from scripted import calls, lend, model_server, remember, said
from support import eventually, files_holding, refused, serving, snippets, words_embedder

from scrubjay import Memory, ScrubjayError
from scrubjay.domain.errors import Unavailable
from scrubjay.index import shared_vectors
from scrubjay.store.database import Database
from scrubjay.store.ledger import Ledger

# They bring their own database, so once is enough.
pytestmark = pytest.mark.on_files
OWNER_TOKEN = "one-owner-for-every-daemon"


@pytest.fixture(params=["postgres", "sqlite"])
def url(request, tmp_path):
    return (
        request.getfixturevalue("postgres").new_database()
        if request.param == "postgres"
        else f"sqlite:///{tmp_path}/all.db"
    )


@pytest.fixture
def pair(tmp_path):
    with ExitStack() as stack:

        def start(url, **settings):
            def one(name):
                return stack.enter_context(Memory.open(tmp_path / name, database_url=url, **settings))

            # Together, as both then find an empty database.
            with ThreadPoolExecutor(2) as pool:
                return list(pool.map(lambda name: (memory := one(name), memory.status())[0], "ab"))

        yield start


def test_what_is_done_through_one_holds_through_the_other_at_once(url, pair, tmp_path):
    first, second = pair(url)
    for number in range(6):
        writer, reader = (first, second) if number % 2 else (second, first)
        assert (
            writer.ingest(
                "chat", [{"id": str(number), "text": f"Zymurgy turn{number}"}, {"id": "0", "text": "x"}]
            ).added
            == 1
        )
        claim = writer.remember(f"Zymurgy value{number}.", subject="Ada", key="k", evidence=[f"chat#{number}"])
        assert sorted(snippets(reader, f"turn{number} value{number}")) == [
            f"Zymurgy turn{number}",
            f"Zymurgy value{number}.",
        ]
    forgotten = first.memory_write(action="forget", claim_id=claim.claim_id)
    assert snippets(second, "turn5 value5") == []
    second.undo(forgotten.change_id)
    assert len(snippets(first, "turn5 value5")) == 2
    second.alias("old", "new")
    assert first.alias("x", "y").aliases == {"new": "old", "y": "x"}
    for target in (claim.target_path, "episodes/chat.jsonl"):
        first.purge(target, dry_run=False, reason="x", expected_hash=first.purge(target).hash)
    assert snippets(second, "zymurgy") == []
    assert second.ingest("chat", [{"text": "Zymurgy turn1"}]).purged == 1
    assert eventually(lambda: files_holding(tmp_path / "b", "zymurgy") == [])
    second.remember("After.", subject="Ada")
    assert snippets(first, "after") == ["After."]


def test_spaces_share_tables_and_nothing_else(url, pair):
    first, second = pair(url)
    names = ["one", "o'; -- %s %(x)s \\", "北京"]
    for name in names:
        first.turn_end("chat", said(f"Walrus of {name}"), space=name)
        first.memory_propose("More.", subject="Ada", proposal_id="same", space=name)
        first.remember(f"Walrus of {name}.", subject="Ada", evidence=["chat#0"], space=name)
    second.purge(
        path := "notes/ada.md",
        dry_run=False,
        reason="x",
        expected_hash=second.purge(path, space="one").hash,
        space="one",
    )
    second.compact(older_than_days=0, space="one")
    for name in names[1:]:
        assert sorted(snippets(second, "walrus", space=name)) == [f"Walrus of {name}", f"Walrus of {name}."]
        (change,) = second.history(path, space=name).changes
        assert name in change.diff and second.memory_proposals(space=name).proposals == ["same"]
        assert second.status(space=name).jobs.pending == len(lend(second, calls(), any_agent=True, space=name)) == 1


def test_each_text_is_embedded_once_and_a_selective_view_still_fills_k(postgres, pair, monkeypatch):
    monkeypatch.setattr(shared_vectors, "HNSW_FROM", 100)
    url, embedded, model = postgres.new_database(), [], words_embedder(48)
    first, second = pair(url, embedder=lambda texts: embedded.extend(texts) or model(texts))
    chance = random.Random(1)
    texts = [f"{n} " + " ".join(chance.choices(["alpha", "beta", "gamma", "delta"], k=5)) for n in range(1500)]
    first.ingest("near", [{"text": f"walrus walrus {text}"} for text in texts[:1300]], project="b")
    second.ingest("far", [{"text": text} for text in texts[1300:] * 2], project="a")
    assert first.status(wait=60).pending_embeddings == second.status(wait=60).pending_embeddings == 0
    assert len([text for text in embedded if text[0] != "S"]) == 1500
    eventually(
        lambda: postgres.run(
            url, "SELECT 1 FROM pg_index WHERE indexrelid::regclass::text LIKE '%hnsw%' AND indisvalid"
        )
    )
    for memory in (first, second):
        assert [hit.episode for hit in memory.search("walrus", mode="vector", k=30, project="a").results] == [
            "far"
        ] * 30
        assert memory.search(f"walrus walrus {texts[7]}", mode="vector").results[0].snippet.count("walrus") == 2
    first.purge("near", dry_run=False, reason="x", expected_hash=first.purge("near").hash)
    assert postgres.run(url, "SELECT count(*) FROM scrubjay_embeddings WHERE slot > 0") == [(200,)]
    assert second.search("alpha", mode="vector").count == 10


def test_a_newer_format_is_refused(url, pair, tmp_path):
    pair(url)
    database = Database(url)
    with database.connect() as connection:
        connection.exec_driver_sql("INSERT INTO scrubjay_versions VALUES (2)")
    database.close()
    with refused("newer_format"):
        Memory.open(tmp_path / "c", database_url=url)


def test_a_home_has_folders_or_a_database_and_never_both(url, tmp_path):
    for name, first, then in (("a", None, url), ("b", url, None)):
        with Memory.open(tmp_path / name, database_url=first) as memory:
            memory.remember("A walrus.")
        with refused("invalid_config", "spaces"):
            Memory.open(tmp_path / name, database_url=then)


def test_settings_that_cannot_work_stop_the_start_and_tell_no_secret(postgres, home):
    with refused("database_unavailable", "does not exist"):
        Memory.open(home, database_url=postgres.url("missing"))
    with refused("invalid_config", "%40"):
        Memory.open(home, database_url=postgres.url().replace("postgres@", "postgres:a@b@"))
    with refused("invalid_config", "owner_token"):
        Memory.open(home, owner_token=" " * 24)


def test_a_step_forgotten_between_two_reads_of_another_daemon_is_hidden_there(url, pair, monkeypatch):
    first, second = pair(url)
    first.ingest("chat", said("My locker word is walrus."))
    claim, read_head = first.remember("A word.", evidence=["chat#0"]).claim_id, Ledger._head

    def then_forget(ledger):
        head = read_head(ledger)
        monkeypatch.undo()
        first.memory_write(action="forget", claim_id=claim)
        return head

    monkeypatch.setattr(Ledger, "_head", then_forget)
    second.status()
    assert snippets(second, "walrus") == []


def test_a_purge_that_was_cut_short_is_finished_on_every_daemon(url, pair, tmp_path, monkeypatch):
    first, second = pair(url)
    first.ingest("chat", said("Zymurgy."))
    page = first.remember("Likes zymurgy.", subject="zymurgy").target_path
    second.cues(save=True)
    first.remember("Other.")
    first.cues(save=True)
    first.purge("chat", dry_run=False, reason="x", expected_hash=first.purge("chat").hash)
    with monkeypatch.context() as patch, refused("database_unavailable"):
        patch.setattr(Ledger, "erase_deleted", mock.Mock(side_effect=Unavailable("database_unavailable", "")))
        first.purge(page, dry_run=False, reason="x", expected_hash=first.purge(page).hash)
    assert eventually(lambda: files_holding(tmp_path / "a", "zymurgy") + files_holding(tmp_path / "b", "zymurgy") == [])


def test_daemons_follow_a_database_that_is_restored_under_them(postgres, pair):
    first, second = pair(url := postgres.new_database())
    first.remember("Likes apples.", subject="Ada")
    dump = subprocess.check_output([Path(PG_CTL).with_name("pg_dump"), "--clean", url])
    first.remember("Likes pears.", subject="Ada")
    assert len(snippets(second, "likes")) == 2
    subprocess.run([Path(PG_CTL).with_name("psql"), url], input=dump, check=True, capture_output=True)
    for memory in (first, second):
        with suppress(Unavailable):
            memory.status()
        memory.remember("Likes cherries.", subject="Ada")
        assert sorted(snippets(memory, "likes")) == ["Likes apples.", "Likes cherries."]


def test_a_space_that_is_held_up_holds_up_no_other(postgres, pair, monkeypatch):
    monkeypatch.setattr("scrubjay.store.ledger._BUSY_SECONDS", 0.2)
    first, _ = pair(url := postgres.new_database())
    first.remember("A walrus.", space="other")
    database = Database(url)
    with (
        ThreadPoolExecutor(1) as pool,
        database.connect() as connection,
        database.locked(connection, "space", "default"),
    ):
        waiting = pool.submit(first.remember, "An otter.")
        eventually(lambda: postgres.run(url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        with refused("space_busy"):
            first.search("otter")
        assert snippets(first, "walrus", space="other") == ["A walrus."]
    database.close()
    assert waiting.result().result == "written"


@pytest.mark.skipif(not PG_CTL, reason=NO_POSTGRES)
@pytest.mark.long
def test_32_clients_lose_nothing_when_a_daemon_is_killed_and_postgres_restarts(tmp_path):
    acknowledged, refusals, done = [], set(), threading.Event()

    def let_more_through(more):
        wanted = len(acknowledged) + more
        eventually(lambda: len(acknowledged) > wanted, 60)

    def learn_it(asked):
        steps = asked.part("New steps")
        return calls(*(remember(step["step"], step["text"], subject="Learned") for step in steps))(asked)

    with postgres_server() as postgres, model_server() as model, ExitStack() as stack:
        model.script = learn_it
        variables = {"SCRUBJAY_DATABASE_URL": postgres.url(), "SCRUBJAY_OWNER_TOKEN": OWNER_TOKEN}
        variables |= {"SCRUBJAY_MODEL": "openai-chat:m", "SCRUBJAY_MODEL_URL": model.url}
        daemons = [stack.enter_context(serving(tmp_path / name, **variables)) for name in "ab"]
        owners = [stack.enter_context(Memory.connect(daemon.record["url"], OWNER_TOKEN)) for daemon in daemons]
        spaces = [f"space{n}" for n in range(4)]
        tokens = {space: owners[0].auth_new("agent", space=space).token for space in spaces}

        def client(number):
            space = spaces[number % 4]
            with (
                Memory.connect(daemons[0].record["url"], tokens[space]) as a,
                Memory.connect(daemons[1].record["url"], tokens[space]) as b,
            ):
                for turn in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                    writer, reader = (a, b) if (turn + number) % 2 else (b, a)
                    text = f"I like {space}x{number}x{turn} a lot."
                    try:
                        if turn % 8 == 1 and number < 8:
                            writer.turn_end(f"talk{number}", [{"id": str(turn), "role": "user", "text": text}])
                        elif turn % 3:
                            writer.ingest("shared", [{"text": text}])
                        else:
                            writer.remember(text, subject="Shared")
                        acknowledged.append((space, text))
                        found = snippets(reader, text.split()[2])
                        assert text in found and all(space in snippet for snippet in found)
                    except ScrubjayError as error:
                        refusals.add((error.status, error.code))
                        done.wait(0.2)

        with ThreadPoolExecutor(32) as pool:
            clients = [pool.submit(client, number) for number in range(32)]
            try:
                eventually(lambda: len(acknowledged) > 200 and model.requests, 90)
                daemons[0].kill()
                let_more_through(60)
                postgres.stop()
                with refused("database_unavailable", "Try again"):
                    owners[1].search("like", space="space0")
                postgres.start()
                let_more_through(100)
            finally:
                done.set()
            for finished in clients:
                finished.result()
        assert refusals <= {(503, "database_unavailable"), (503, "daemon_unreachable")}
        for space in spaces:
            # The dead daemon's leases run out, and its jobs are run again.
            eventually(lambda space=space: not owners[1].jobs_run(space=space, wait=5).counts["pending"], 90)
        with Memory.open(tmp_path / "fresh", database_url=postgres.url()) as fresh:
            for space in spaces:
                steps = [
                    s["text"]
                    for e in fresh.episodes(space=space).episodes
                    for s in fresh.steps(e.episode, limit=9999, space=space).steps
                ]
                shared, learned = (fresh.get(f"notes/{name}.md", space=space).content for name in ("shared", "learned"))
                for where, text in acknowledged:
                    assert steps.count(text) + shared.count(text) == (where == space), text
                turns = [
                    s["text"]
                    for n in range(8)
                    if spaces[n % 4] == space
                    for s in fresh.steps(f"talk{n}", space=space).steps
                ]
                assert [learned.count(text) for text in turns] == [1] * len(turns)
                assert all(
                    len(change.events) == 1 and change.events[0][0] == "written"
                    for change in fresh.history("notes/learned.md", limit=500, space=space).changes
                )
