import json
import zipfile

import pytest
from support import eventually, paths, refused, save

pytestmark = pytest.mark.on_files


@pytest.fixture
def vault(tmp_path):
    (folder := tmp_path / "vault").mkdir()
    return folder


def found(memory):
    return sorted(paths(memory, "walrus", k=50))


def test_ignore_files_leave_pages_out_and_init_says_which(memory, vault, tmp_path):
    taken = ["a.md", "drafts/keep.md", "scratch.md", "w[1]/deep/top.md", "w[1]/wanted.tmp.md"]
    left = ["b.tmp.md", "private/deep/x.md", "private/y.md", "w[1]/deep/scratch.md", "w[1]/top.md", "drafts/d.md"]
    save(vault, dict.fromkeys([*taken, *left, "Archive/old.md", "x-2019.md", "日记/一.md"], "A walrus."))
    rules = {
        ".gitignore": "# café\r\nprivate/\r\n!private/y.md\r\n*.tmp.md\r\n!\r\nbad\\\r\n".encode("latin-1"),
        "w[1]/.gitignore": "scratch.md\n/top.md\n!wanted.tmp.md\n",
        ".obsidian/app.json": json.dumps({"userIgnoreFilters": ["archive/", r"/-\d{4}\.md$/", "drafts/"]}),
        ".scrubjayignore": "日记/\n!drafts/keep.md\n".encode("utf-16"),
    }
    save(vault, rules | {"latin.md": b"caf\xe9"})
    report = memory.init(str(vault))
    assert found(memory) == taken
    assert {item.by: (item.pages, item.places) for item in report.left_out} == {
        ".gitignore": (3, ["b.tmp.md", "private/"]),
        "w[1]/.gitignore": (2, ["w[1]/deep/scratch.md", "w[1]/top.md"]),
        ".obsidian/app.json": (3, ["Archive/", "drafts/d.md", "x-2019.md"]),
        ".scrubjayignore": (1, ["日记/"]),
    }
    assert [problem.path for problem in report.problems] == ["latin.md"]
    with refused("not_found"):
        memory.get("private/y.md")
    with refused("page_ignored"):
        memory.write("create", "private/y.md", "Over it.", frontmatter={"title": "Y", "type": "note"})
    assert (vault / "private/y.md").read_bytes() == b"A walrus."
    memory.export(tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as packed:
        assert sorted(name[6:] for name in packed.namelist() if name[:6] == "pages/") == sorted([*taken, "latin.md"])


def test_a_change_to_an_ignore_file_takes_effect(memory, vault):
    save(vault, {"a.md": "A walrus.", "b/c.md": "A walrus.", ".obsidian/app.json": "{}"})
    memory.init(str(vault))
    save(vault, {"b/.gitignore": "c.md"})
    eventually(lambda: found(memory) == ["a.md"])
    (vault / "b/.gitignore").unlink()
    save(vault, {".obsidian/app.json": '{"userIgnoreFilters": ["a"]}'})
    eventually(lambda: found(memory) == ["b/c.md"])
    save(vault, {".obsidian/app.json": '{"userIgnoreFil'})
    assert [problem.path for problem in memory.status(wait=5).problems] == [".obsidian/app.json"]
    assert found(memory) == ["b/c.md"]


def test_our_own_ignore_file_overrules_the_others_and_its_last_match_decides(memory, vault):
    save(vault, dict.fromkeys(["a/b.md", "private/c.md"], "A walrus."))
    save(vault, {".gitignore": "*", "a/.gitignore": "b.md", ".scrubjayignore": "!*\nprivate/"})
    memory.init(str(vault))
    assert found(memory) == ["a/b.md"]


def test_no_pattern_hides_the_pages_that_we_created(memory, vault):
    before = memory.remember("A walrus.", subject="Before")
    save(vault, {"notes/ada.md": "My own walrus.", ".gitignore": "*"})
    memory.init(str(vault), move_pages=True)
    after = memory.remember("Has a walrus.", subject="Ada")
    memory.compact(older_than_days=0)
    memory.reindex()
    assert found(memory) == [after.target_path, before.target_path] == ["notes/ada-2.md", "notes/before.md"]
    assert (vault / "notes/ada.md").read_bytes() == b"My own walrus."


def test_a_page_is_not_moved_or_imported_to_where_it_would_be_hidden(memory, pages, vault, tmp_path):
    save(pages, {"typed.md": "A walrus."})
    save(vault, {".gitignore": "*"})
    memory.export(tmp_path / "all.zip")
    with refused("space_has_pages"):
        memory.init(str(vault), move_pages=True)
    memory.init(str(vault), space="other")
    with refused("import_conflict"):
        memory.import_(tmp_path / "all.zip", space="other")


def test_the_diffs_of_a_page_that_is_left_out_are_not_exported(memory, vault, tmp_path):
    save(vault, {"diary.md": "Dear diary.\n"})
    memory.init(str(vault))
    memory.write("append", "diary.md", "A walrus.")
    save(vault, {".scrubjayignore": "diary.md"})
    memory.export(tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as packed:
        assert not any(b"walrus" in packed.read(name) for name in packed.namelist())
