"""A pages folder that is unmounted, swapped, moved, emptied or shared."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import paths, refused, save, snapshot, snippets

from scrubjay import Memory

pytestmark = pytest.mark.on_files


@pytest.fixture
def vault(tmp_path):
    save(folder := tmp_path / "vault", {"a.md": "A walrus.", "b.md": "A tapir."})
    return folder


@pytest.mark.parametrize("in_its_place", [{}, {"a.md": "Someone else's quokka."}])
def test_another_folder_at_the_vaults_path_takes_no_write_and_costs_nothing(home, vault, in_its_place):
    with Memory.open() as memory:
        memory.init(vault)
        claim = memory.remember("A narwhal.", subject="Zoo")
        drive = vault.rename(vault.with_name("drive"))
        vault.mkdir()
        save(vault, in_its_place)
        assert not memory.status(wait=0.1).index_healthy
        assert paths(memory, "walrus quokka") == ["a.md"]
        for act in (lambda: memory.remember("Lost."), lambda: memory.purge("a.md"), memory.reindex):
            with refused("pages_missing", "scrubjay init --pages"):
                act()
    shutil.rmtree(home / "spaces/default/index")
    with Memory.open() as memory:
        assert paths(memory, "quokka") == [] and list(snapshot(vault)) == list(in_its_place)
        shutil.rmtree(vault)
        drive.rename(vault)
        assert memory.status(wait=1).index_healthy
        assert sorted(paths(memory, "walrus narwhal")) == ["a.md", "notes/zoo.md"]
        memory.undo(claim.change_id)
    assert sorted(snapshot(vault)) == ["a.md", "b.md"]


def test_a_vault_that_is_restored_moved_or_emptied_by_its_owner_goes_on(memory, vault):
    memory.init(vault)
    shutil.copytree(vault.rename(vault.with_name("old")), vault)
    memory.remember("Restored.", subject="Zoo")
    memory.init(moved := vault.rename(vault.with_name("moved")))
    memory.remember("Moved.", subject="Zoo")
    for file in list(moved.rglob("*.md")):
        file.unlink()
    assert memory.status(wait=1).corpus_files == 0
    memory.remember("Emptied.", subject="Zoo")
    moved.rename(vault)
    moved.mkdir()
    memory.init(moved)
    memory.remember("Replaced.", subject="Zoo")
    assert snippets(memory, "restored moved emptied replaced") == ["Replaced."]


def test_the_spaces_own_folder_is_not_made_again_unasked(pages):
    with Memory.open() as memory:
        memory.remember("A walrus.")
    shutil.rmtree(pages)
    with Memory.open() as memory:
        with refused("pages_missing"):
            memory.remember("A tapir.")
        memory.init(pages)
        memory.remember("A tapir.")
        assert snippets(memory, "walrus tapir") == ["A tapir."]


def test_two_homes_on_one_folder_lose_no_claim(vault, tmp_path):
    def write(name):
        with Memory.open(tmp_path / name) as memory:
            memory.init(vault)
            for number in range(40):
                answer = memory.remember(f"Home {name} says {number}.", subject="Shared")
                assert answer.result == "written", answer.message

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, "ab"))
    assert (vault / "notes/shared.md").read_text(encoding="utf-8").count(" says ") == 80
    assert sorted(snapshot(vault)) == ["a.md", "b.md", "notes/shared.md"]
