import hashlib
import os
import shutil

import pytest
import watchfiles
from support import eventually, paths, refused, save, snapshot

from scrubjay import Memory
from scrubjay.domain import limits

ODD_NOTES = {
    "bom.md": b"\xef\xbb\xbf---\ntitle: Marked\n---\nwalrus bom\n",
    "crlf.md": b"---\r\ntitle: Windows\r\n---\r\n\r\nwalrus crlf\r\n",
    "cr.md": b"# Old\r\rwalrus cr\r",
    "comments.md": b"---\n# a comment\ntitle:   'Quoted'  # another\n---\nwalrus comments",
    "colon.md": b"---\ntitle: a: b\n---\nwalrus colon\n",
    "unclosed.md": b"---\ntitle: Open\n\nwalrus unclosed\n",
    "UPPER.MD": b"walrus upper\n",
    "bomb.md": b"---\n"
    + b"a0: &a0 [x]\n"
    + b"".join(b"a%d: &a%d [%s]\n" % (n, n, b",".join([b"*a%d" % (n - 1)] * 9)) for n in range(1, 30))
    + b"---\nwalrus bomb\n",
    "deep.md": b"---\na: " + b"[" * 100_000 + b"\n---\nwalrus deep\n",
}

pytestmark = pytest.mark.on_files


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "My Vault").mkdir()
    return tmp_path / "My Vault"


def test_odd_notes_are_found_and_keep_their_bytes(memory, vault):
    save(vault, ODD_NOTES | {".obsidian/hidden.md": "walrus", "picture.png": b"walrus"})
    before = snapshot(vault)
    assert memory.init(vault).corpus_files == len(ODD_NOTES)
    assert sorted(paths(memory, "walrus")) == sorted(ODD_NOTES)
    for name, data in ODD_NOTES.items():
        assert memory.get(name).hash == f"sha256:{hashlib.sha256(data).hexdigest()}"
    assert [problem.path for problem in memory.link("lint").problems] == [
        "bomb.md",
        "colon.md",
        "deep.md",
        "unclosed.md",
    ]
    memory.reindex()
    assert snapshot(vault) == before


def test_one_unreadable_file_stops_no_other_and_lint_names_the_cause(memory, vault):
    save(vault, {"good.md": "walrus", "latin.md": b"caf\xe9 walrus", "huge.md": b"x" * (limits.PAGE_BYTES + 1)})
    os.mkfifo(vault / "pipe.md")
    assert memory.init(vault).files_with_problems == 2
    assert paths(memory, "walrus") == ["good.md"]
    huge, latin = memory.link("lint").problems
    assert "16 MiB" in huge.reason
    assert "not UTF-8" in latin.reason
    save(vault, {"latin.md": "café walrus"})
    eventually(lambda: paths(memory, "cafe") == ["latin.md"])


@pytest.mark.parametrize("watching", [True, False])
def test_hand_edits_renames_and_deletions_are_noticed(vault, monkeypatch, watching):
    def broken(*_, **__):
        raise OSError("inotify watch limit reached")

    if not watching:
        monkeypatch.setattr(watchfiles, "watch", broken)
    save(vault, {"a/one.md": "walrus"})
    with Memory.open() as memory:
        memory.init(vault)
        for edit, query, expected in [
            (lambda: save(vault, {"a/one.md": "quokka"}), "quokka", ["a/one.md"]),
            (lambda: None, "walrus", []),
            (lambda: (vault / "a/one.md").rename(vault / "a/two.md"), "quokka", ["a/two.md"]),
            (lambda: (vault / "a").rename(vault / "b"), "quokka", ["b/two.md"]),
            (lambda: save(vault, {"c/d/new.md": "tapir"}), "tapir", ["c/d/new.md"]),
            (lambda: shutil.rmtree(vault / "b"), "quokka", []),
        ]:
            edit()
            eventually(lambda query=query, expected=expected: paths(memory, query) == expected, 5)
        assert any("polling" in warning for warning in memory.status().warnings) != watching


def test_edits_made_while_closed_are_current_at_the_first_search(vault):
    save(vault, {"edited.md": "walrus", "renamed.md": "tapir", "deleted.md": "quokka"})
    with Memory.open() as memory:
        memory.init(vault)
    stamp = (vault / "edited.md").stat()
    save(vault, {"edited.md": "badger"})
    os.utime(vault / "edited.md", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (vault / "renamed.md").rename(vault / "moved.md")
    (vault / "deleted.md").unlink()
    with Memory.open() as memory:
        assert sorted(paths(memory, "walrus tapir quokka")) == ["moved.md"]
        assert paths(memory, "badger") == ["edited.md"]


def test_no_path_leaves_the_space(memory, vault, tmp_path):
    save(tmp_path, {"outside/secret.md": "walrus"})
    (vault / "file.md").symlink_to(tmp_path / "outside/secret.md")
    (vault / "notes").symlink_to(tmp_path / "outside")
    memory.init(vault)
    assert paths(memory, "walrus") == []
    for path in ("../outside/secret.md", str(tmp_path / "outside/secret.md"), "file.md", "notes/secret.md", "a\0.md"):
        with refused("invalid_path"):
            memory.get(path)
    for subject in ("anything", "../outside/new.md"):
        with refused("invalid_path"):
            memory.remember("Text.", subject=subject)
    assert snapshot(tmp_path / "outside") == {"secret.md": b"walrus"}
    assert [problem.path for problem in memory.link("lint").problems] == ["file.md", "notes"]


def test_adopting_never_hides_pages_that_the_space_had(memory, vault):
    memory.remember("A walrus.", subject="Zoo")
    with refused("space_has_pages", "--move-pages"):
        memory.init(vault)
    memory.init(vault, move_pages=True)
    assert paths(memory, "walrus") == list(snapshot(vault)) == ["notes/zoo.md"]


def test_a_folder_that_is_missing_or_holds_the_home_is_refused(memory, tmp_path, home):
    for folder in (tmp_path / "absent", tmp_path, home / "spaces"):
        with refused("invalid_pages_folder"):
            memory.init(folder)


def test_a_vault_that_went_away_is_reported_and_not_made_again(memory, vault):
    save(vault, {"a.md": "walrus"})
    memory.init(vault)
    vault.rename(vault.with_name("unmounted"))
    assert memory.search("walrus").degraded == ["pages_missing"]
    with refused("pages_missing"):
        memory.remember("Text.")
    vault.with_name("unmounted").rename(vault)
    save(vault, {"b.md": "quokka"})
    eventually(lambda: paths(memory, "quokka") == ["b.md"])
