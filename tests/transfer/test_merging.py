"""An archive meets a space that has gone its own way since."""

import zipfile

import pytest
from scripted import said
from support import files_holding, paths, refused, save, snippets

from scrubjay import Memory

HEAD = {"title": "Note", "type": "note"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "all.zip"


def purge(memory, target):
    memory.purge(target, dry_run=False, reason="Private.", expected_hash=memory.purge(target).hash)


def test_an_earlier_version_of_a_purged_page_does_not_come_back(memory, home, file):
    memory.write("create", "n/d.md", "Diagnosis zebrapox.", frontmatter=HEAD)
    memory.export(file)
    memory.write("append", "n/d.md", "More.")
    purge(memory, "n/d.md")
    assert [item.path for item in memory.import_(file).left_out] == ["n/d.md"]
    assert files_holding(home, "zebrapox") == []


@pytest.mark.parametrize("fields", [{"mode": "bootstrap"}, {"episode": "other"}])
def test_purged_turns_do_not_come_back_in_another_shape(memory, file, fields):
    memory.ingest("chat", [{"role": "user", "text": "zebrapox"}])
    memory.export(file)
    purge(memory, "chat")
    memory.import_(file, **fields)
    assert paths(memory, "zebrapox") == []


def test_what_was_erased_or_decided_there_is_not_passed_over(memory, file):
    made, secret = memory.remember("A walrus.", subject="sea"), memory.remember("A zebra.", subject="land")
    proposal = memory.memory_propose("An otter.", subject="river").proposal_id
    memory.export(file)
    memory.import_(file, space="copy")
    memory.undo(made.change_id)
    purge(memory, secret.claim_id)
    memory.memory_proposal_apply(proposal)
    memory.export(file)
    with refused("import_conflict"):
        memory.import_(file, space="copy")
    reasons = " ".join(found.reason for found in memory.import_(file, space="copy", keep_existing=True).conflicts)
    assert "removed there" in reasons and "purged there" in reasons
    assert memory.memory_proposals(space="copy").count == 0


def test_a_page_that_was_refused_brings_its_history_when_it_comes(memory, file):
    theirs = memory.write("create", "a.md", "A walrus.", frontmatter=HEAD)
    memory.export(file)
    ours = memory.write("create", "a.md", "An otter.", frontmatter=HEAD, space="copy")
    memory.import_(file, space="copy", keep_existing=True)
    memory.undo(ours.change_id, space="copy")
    memory.import_(file, space="copy")
    memory.undo(theirs.change_id, space="copy")
    assert paths(memory, "walrus otter", space="copy") == []


def test_undo_works_after_a_rename_and_is_refused_where_no_diff_came(memory, file):
    memory.ingest("chat", said("I keep bees."))
    change = memory.remember("Keeps bees.", subject="me", evidence=["chat#0"]).change_id
    memory.export(file)
    memory.import_(file, space="renamed", episode="other")
    memory.undo(change, space="renamed")
    assert snippets(memory, "bees", corpus="durable", space="renamed") == []
    memory.export(file, episode="chat")
    memory.import_(file, space="cut")
    with refused("purged"):
        memory.undo(change, space="cut")


def test_an_export_without_private_material_redacts_what_was_stored_unredacted(home, file, tmp_path):
    with Memory.open(home, redact=False) as memory:
        memory.ingest("chat", said("It is <private>zebrapox</private>."))
        memory.remember("Has <private>zebrapox</private>.")
        memory.write(
            "create", "a.md", "A walrus.", frontmatter=HEAD | {"description": "<private>zebrapox</private> too"}
        )
        assert memory.export(file, private=False).counts["pages"] == 2
        with zipfile.ZipFile(file) as archive:
            assert not [name for name in archive.namelist() if b"zebrapox" in archive.read(name)]
            archive.extractall(tmp_path / "unpacked")
        with refused("invalid_archive", "unpacked"):
            memory.import_(tmp_path / "unpacked")


@pytest.mark.parametrize(
    "keys",
    [
        "note: <private>a\nb: zebra</private> and more\nsensitivity: medium",
        "k: <private>a</private> x\n# <private>\npay: zebra\n# </private>\nsensitivity: medium",
        "# <private>\npay: zebra\nsensitivity: medium\n# </private>",
        "sensitivity: medium\nk: a <private>\npay: zebra",
    ],
)
def test_a_private_span_across_keys_goes_and_the_labels_stay(memory, tmp_path, keys):
    save(tmp_path / "notes", {"a.md": f"---\ntitle: Walrus\n{keys}\n---\nShown.\n"})
    memory.import_(tmp_path / "notes")
    content = memory.get("a.md").content
    assert ("zebra" in content, "sensitivity: medium" in content, "title: Walrus" in content) == (False, True, True)
