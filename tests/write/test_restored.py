"""What comes back after a forget or a purge stays hidden, and nothing else is hidden or lost."""

import zipfile

import pytest
from support import save, snippets

from scrubjay import Memory
from scrubjay.store.standing import Standing

TEMPLATE = "# Today\n\n- [ ] Review the inbox and calendar\n- [ ] Plan the three main tasks\n"
SECRET = "Saw the therapist about Wobble."


def purge(memory, target):
    return memory.purge(target, dry_run=False, yes=True)


def put(memory, pages, text, encoding="utf-8"):
    save(pages, {"today.md": text.encode(encoding)})
    memory.reindex()


def exported(memory, file, **options):
    memory.export(file, **options)
    with zipfile.ZipFile(file) as packed:
        return b"".join(map(packed.read, packed.namelist())).replace(b"\0", b"")


@pytest.mark.parametrize(
    ("names_ids", "since", "project", "is_hidden"),
    [(True, 2020, "", False), (False, 2020, "", True), (False, 2090, "", False), (False, 2020, "web", False)],
)
def test_the_same_words_under_another_id_are_never_deleted(
    memory, pages, monkeypatch, names_ids, since, project, is_hidden
):
    if not names_ids:
        # As earlier releases did.
        monkeypatch.setattr(Standing, "claim_digests", lambda self, claim, *rest: self.text_digests(claim.text, *rest))
    purge(memory, memory.remember("Owns a walrus.", subject="Ada").claim_id)
    line = f"- Owns a walrus. <!-- sj id=clm_000000000000 since={since}-01-01 -->\n"
    save(pages, {"bob.md": f"---\nscrubjay_project: {project}\n---\n" * bool(project) + line})
    memory.reindex()
    memory.write("append", "bob.md", "More words.")
    assert ("walrus" not in memory.get("bob.md").content) == is_hidden
    assert line in (pages / "bob.md").read_text()


@pytest.mark.parametrize(("how", "encoding"), [("purge", "utf-8"), ("purge", "utf-16"), ("forget", "utf-8")])
def test_only_the_old_lines_of_a_page_are_hidden(memory, pages, how, encoding):
    old = f"---\ntitle: Wobble\ntype: note\naliases:\n  - Wobble day\n---\n{TEMPLATE}PIN 4821\n{SECRET}"
    put(memory, pages, old, encoding)
    purge(memory, "today.md") if how == "purge" else memory.forget("today.md")
    put(memory, pages, old.replace("PIN", "Bought a zebra.\nPIN"), encoding)
    memory.write("append", "today.md", "Fed the otter.")
    page = memory.get("today.md")
    memory.write("replace", "today.md", f"{page.content}Fed the heron.\n", expected_hash=page.hash)
    assert snippets(memory, "Wobble 4821 inbox") == []
    assert all(snippets(memory, word) for word in ("zebra", "otter", "heron"))
    assert memory.get("today.md", from_line=11, lines=2).content == "Bought a zebra.\n[forgotten]\n"
    assert "Wobble" not in page.content
    assert "forgotten" not in (pages / "today.md").read_text(encoding)


@pytest.mark.parametrize("kind", ["append", "replace"])
def test_a_line_that_is_written_again_is_found(memory, pages, kind):
    put(memory, pages, f"{SECRET}\n")
    purge(memory, "today.md")
    put(memory, pages, f"{SECRET}\n")
    assert snippets(memory, "Wobble") == []
    memory.write(kind, "today.md", f"{SECRET}\n", expected_hash=memory.get("today.md").hash)
    assert snippets(memory, "Wobble")


def test_hidden_lines_still_bound_a_private_section(memory, pages):
    old = f"{SECRET} <private>\n</private>\nUse the <private> tag.\n"
    put(memory, pages, old)
    purge(memory, "today.md")
    put(memory, pages, old.replace("\n", "\nBought a zebra.\n", 1) + "Fed the otter.\n")
    assert snippets(memory, "zebra Wobble") == []
    assert snippets(memory, "otter")


@pytest.mark.on_files
def test_no_export_has_purged_text_that_came_back(memory, pages, tmp_path):
    memory.ingest("chat", [{"step": 0, "role": "user", "text": "My landlord is Mr. Okafor. The boiler is due in May."}])
    claim = memory.remember("The user's landlord is Mr. Okafor.", subject="Flat")
    memory.forget(memory.remember("Owns a walrus.", subject="Flat").claim_id)
    put(memory, pages, SECRET, "utf-16")
    files = [pages / claim.target_path, pages / "today.md", *pages.parent.rglob("chat.jsonl")]
    older = {file: file.read_bytes() for file in files}
    purge(memory, claim.claim_id)
    purge(memory, "today.md")
    for file, data in older.items():
        file.write_bytes(data)
    memory.reindex()
    memory.write("append", "today.md", "Bought a zebra.")
    for private in (False, True):
        data = exported(memory, tmp_path / f"{private}.zip", private=private)
        found = [word for word in (b"Okafor", b"Wobble", b"zebra", b"boiler", b"walrus") if word in data]
        assert found == [b"zebra", b"boiler", *[b"walrus"] * private]
    with Memory.open(tmp_path / "other") as other:
        other.import_(tmp_path / "True.zip")
        assert snippets(other, "zebra")


def test_a_job_starts_again_without_what_was_forgotten_meanwhile(memory):
    text = "Remember that my landlord is Mr. Okafor. The boiler is due in May."
    memory.turn_end(episode="chat", steps=[{"step": 0, "role": "user", "text": text}])
    claim = memory.remember("The user's landlord is Mr. Okafor.")
    memory.session_end("chat")
    first = memory.completion_take().completion
    assert "Okafor" in str(first)
    memory.forget(claim.claim_id)
    fact = {"subject": "user", "statement": "The boiler is due in May.", "step": 0, "quote": "due in May"}
    following = str(memory.completion_reply(first.id, tool_calls=[{"name": "remember", "arguments": fact}]))
    assert "boiler" in following
    assert "Okafor" not in following
