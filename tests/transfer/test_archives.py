import json
import random
import subprocess
import sys
import threading
import zipfile

import pytest
from scripted import said
from support import paths, refused, save, snapshot, snippets

from scrubjay import Memory, ScrubjayError

AT = "2025-03-04T09:00:00Z"


def fill(memory):
    memory.turn_end(
        "chat",
        said("I work at Acme, near the walrus.", "Noted.", "My hobby is zymurgy, at length.", at=AT),
        project="a",
    )
    memory.ingest("diary", said("A private walrus."), sensitivity="high")
    memory.remember("Works at Initech.", subject="Ada", key="job", at="2020-01-01", project="a")
    kept = memory.remember("Works at Acme.", subject="Ada", key="job", evidence=["chat#0"], project="a")
    memory.revise("reinforce", kept.claim_id)
    gone = memory.remember("Brews, as in zymurgy.", subject="Hobbies", evidence=["chat#2"], project="a")
    forgotten = memory.memory_write(action="forget", claim_id=gone.claim_id)
    memory.write(
        "create", "notes/北京.md", "A walrus in [[Ada]]'s town.", frontmatter={"title": "Town", "type": "note"}
    )
    memory.remember("Has a walrus allergy.", subject="Health", sensitivity="high")
    memory.memory_propose("Likes tea.", subject="Ada", proposal_id="tea")
    return kept, forgotten


def fingerprints(memory, file, **fields):
    manifest = memory.export(file, **fields)
    return manifest.state_fingerprint, manifest.event_fingerprint


def hits(memory):
    return [(hit.path, hit.lines, hit.score) for hit in memory.search("walrus works zymurgy", debug=True).results]


def test_a_round_trip_keeps_fingerprints_history_search_and_what_was_forgotten(memory, tmp_path):
    kept, forgotten = fill(memory)
    manifest = memory.export(file := tmp_path / "all.zip")
    assert manifest.counts == {"pages": 4, "claims": 4, "episodes": 2, "steps": 4, "changes": 7, "proposals": 1}
    assert manifest.sensitivities == {"low": 4, "high": 2} and file.stat().st_mode & 0o777 == 0o600
    with Memory.in_memory(space="copy") as copy:
        preview = copy.import_(file, dry_run=True)
        assert (preview.counts["steps"], preview.loss_risk, preview.remapping) == (
            4,
            False,
            ["The space default becomes copy."],
        )
        with refused("space_not_found"):
            copy.status()
        assert copy.import_(file).counts == preview.counts
        for _ in range(2):
            assert fingerprints(copy, tmp_path / "copy.zip") == (manifest.state_fingerprint, manifest.event_fingerprint)
            assert (hits(copy), copy.why(kept.claim_id)) == (hits(memory), memory.why(kept.claim_id))
            assert not any(copy.import_(file).counts.values())
        assert (
            copy.candidates([{"content": "Brews, as in zymurgy.", "authority": "inferred"}], project="a").rejected_count
            == 1
        )
        assert (copy.status().jobs.pending, copy.memory_proposal_apply("tea").status) == (1, "applied")
        copy.undo(forgotten.change_id)
        assert len(snippets(copy, "zymurgy")) == 2
        # And back, into whichever store is under test.
        copy.export(file)
        assert memory.import_(file, space="back").conflicts == memory.import_(file).conflicts == []
        assert fingerprints(memory, file, space="back") == fingerprints(memory, file) == fingerprints(copy, file)
        assert len(snippets(memory, "zymurgy")) == 2


def test_an_export_without_private_material_or_of_one_project_has_nothing_else(memory, pages, tmp_path):
    fill(memory)
    save(pages, {"keys.md": "password: hunter2222 <private>walrus</private>"})

    def text(**fields):
        manifest = memory.export(tmp_path / "some.zip", **fields)
        with zipfile.ZipFile(tmp_path / "some.zip") as archive, Memory.in_memory() as copy:
            assert copy.import_(tmp_path / "some.zip").loss_risk == (not manifest.private)
            whole = "".join(archive.read(name).decode() for name in archive.namelist())
        return [
            word for word in ("Acme", "town", "zymurgy", "allergy", "private walrus", "hunter", "tea") if word in whole
        ]

    assert text(private=False) == ["Acme", "town"]
    assert text(project="a") == ["Acme", "zymurgy"]
    assert text(episode="chat", private=False) == ["Acme"]


def test_an_episode_moves_under_another_name_with_the_changes_that_it_caused(memory, tmp_path):
    kept, _ = fill(memory)
    memory.export(file := tmp_path / "chat.zip", episode="chat")
    memory.remember("Likes tea.", subject="Ada", project="a", space="other")
    for space in ("other", "default"):
        assert memory.import_(file, episode="moved", space=space).counts["steps"] == 3
        assert not any(memory.import_(file, episode="moved", space=space).counts.values())
        assert snippets(memory, "zymurgy", space=space) == []
    replayed = memory.replay("moved", space="other").steps
    assert [[change.change_id for change in step.changes] for step in replayed[:2]] == [[kept.change_id], []]
    assert memory.why(kept.claim_id, space="other").evidence[0].reference == "moved#0"
    assert "Likes tea." in memory.get(kept.target_path, space="other").content


def test_a_bootstrap_has_current_claims_and_a_summary_only(memory, tmp_path):
    fill(memory)
    memory.export(file := tmp_path / "all.zip")
    with Memory.in_memory() as copy:
        assert copy.import_(file, mode="bootstrap").loss_risk
        assert not any(copy.import_(file, mode="bootstrap").counts.values())
        assert (copy.status().claims, copy.status().steps) == (2, 0)
        assert paths(copy, "Initech zymurgy town", as_of="2021-01-01") == paths(copy, "zymurgy town") == []
        assert "near the walrus" in copy.wake(project="a").block
        assert paths(copy, "private allergy", max_sensitivity="low") == []


def test_a_conflict_stops_everything_and_what_was_purged_stays_out(memory, pages, tmp_path):
    kept, _ = fill(memory)
    memory.export(file := tmp_path / "all.zip")
    memory.write("create", "notes/北京.md", "Another.", frontmatter={"title": "T", "type": "note"}, space="other")
    before = fingerprints(memory, tmp_path / "other.zip", space="other")
    assert [item.path for item in memory.import_(file, dry_run=True, space="other").conflicts] == ["notes/北京.md"]
    with refused("import_conflict", "北京"):
        memory.import_(file, space="other")
    assert fingerprints(memory, tmp_path / "other.zip", space="other") == before
    assert memory.import_(file, keep_existing=True, space="other").counts["pages"] == 3
    assert "Another." in memory.get("notes/北京.md", space="other").content
    for target in (kept.claim_id, "notes/北京.md", "episodes/diary.jsonl"):
        memory.purge(target, dry_run=False, reason="x", expected_hash=memory.purge(target).hash)
    memory.import_(file, keep_existing=True)
    assert snippets(memory, "walrus Acme town", mode="bm25") == ["Has a walrus allergy."]
    assert "Acme" not in str(snapshot(pages))


def test_an_export_is_of_one_moment_while_writes_go_on(memory, tmp_path):
    done = threading.Event()

    def write():
        for number in range(10_000):
            memory.ingest("chat", [{"text": f"Turn {number}"}])
            memory.remember(f"Fact {number}.", subject=f"s{number % 5}", evidence=[f"chat#{number}"])
            if done.is_set():
                return

    (writer := threading.Thread(target=write)).start()
    try:
        for _ in range(8):
            counts = memory.export(file := tmp_path / "all.zip").counts
            assert counts["claims"] == counts["changes"] and counts["steps"] - counts["claims"] in (0, 1)
            with Memory.in_memory() as copy:
                copy.import_(file)
                assert (copy.status().steps, copy.status().claims) == (counts["steps"], counts["claims"])
    finally:
        done.set()
        writer.join()


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(bad := file.with_name("bad.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in change(members).items():
            archive.writestr(name, data)
    return bad


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m | {"../evil.md": b""}, "leads out"),
        (lambda m: m | {"/etc/evil.md": b""}, "leads out"),
        (lambda m: m | {"pages/more.md": b""}, "not listed"),
        (lambda m: m | {"episodes/chat.jsonl": m["episodes/chat.jsonl"].replace(b"Acme", b"Evil")}, "its hash"),
        (lambda m: m | {"journal.jsonl": b""}, "event fingerprint"),
        (lambda m: m | {"manifest.json": m["manifest.json"].replace(b"archive/1", b"archive/2")}, "Upgrade"),
        (lambda m: m | {"files.jsonl": b"0" * (129 << 20)}, "over 128 MiB"),
        (lambda m: {name: data for name, data in m.items() if name != "manifest.json"}, "missing"),
    ],
)
def test_a_damaged_oversized_or_escaping_archive_is_refused(memory, tmp_path, change, cause):
    fill(memory)
    memory.export(file := tmp_path / "all.zip")
    with pytest.raises(ScrubjayError, match=cause):
        memory.import_(rewritten(file, change), space="other")
    with refused("space_not_found"):
        memory.status(space="other")


def test_an_archive_with_any_bytes_changed_is_refused_or_is_the_same(memory, tmp_path):
    fill(memory)
    original, chance = fingerprints(memory, file := tmp_path / "all.zip"), random.Random(1)
    data, outcomes = file.read_bytes(), set()
    for _ in range(200):
        place = chance.randrange(len(data))
        file.write_bytes(data[:place] + chance.choice([b"", chance.randbytes(2) + data[place + 2 :]]))
        try:
            manifest = memory.import_(file, dry_run=True).manifest
            outcomes.add((manifest.state_fingerprint, manifest.event_fingerprint))
        except ScrubjayError as error:
            outcomes.add(error.status)
    assert outcomes <= {400, 413, original}


_CRASH = """
import os, sys
from scrubjay import Memory
from scrubjay.store import folder
real = os.replace
if sys.argv[2] == "before":
    folder.write_synced = lambda *_: os._exit(9)
else:
    os.replace = lambda a, b: os._exit(9) if str(b).endswith("北京.md") else real(a, b)
Memory.open().import_(sys.argv[1])
"""


@pytest.mark.on_files
@pytest.mark.parametrize("moment", ["before", "after"])
def test_an_import_that_is_cut_off_is_dropped_or_finished_at_the_next_start(tmp_path, pages, moment):
    with Memory.in_memory() as source:
        fill(source)
        whole = fingerprints(source, file := tmp_path / "all.zip")
    assert subprocess.run([sys.executable, "-c", _CRASH, file, moment]).returncode == 9
    with Memory.open() as memory:
        again = memory.export(tmp_path / "again.zip")
    assert (
        (again.state_fingerprint, again.event_fingerprint) == whole
        if moment == "after"
        else not any(again.counts.values())
    )
    assert not [name for name in snapshot(pages) if name.endswith(".tmp")]


def test_the_commands_move_memory_through_a_daemon(cli, tmp_path):
    with Memory.connect() as memory:
        fill(memory)
    assert "4 pages, 4 claims, 2 episodes" in cli("export", tmp_path / "all.zip")
    assert "This would import 4 pages" in cli("import", tmp_path / "all.zip", "--dry-run", "--space", "b")
    assert cli.json("import", tmp_path / "all.zip", "--space", "b")["counts"]["changes"] == 7
    assert "+- Works at Acme." in cli("replay", "chat", "--space", "b")
    assert json.loads(cli("export", tmp_path / "b.zip", "--no-private", "--json"))["withheld"] == 4
    assert "no file or folder" in cli.fails("import", "missing.zip")
    assert "episode" in cli.fails("export", tmp_path / "none.zip", "--episode", "none")
    assert not list(tmp_path.glob("*none*"))
