import subprocess
import sys

import pytest
from support import eventually, files_holding, paths, refused, save, snippets, words_embedder

from scrubjay import Memory
from scrubjay.index.terms import query_terms

STEPS = [{"step": 0, "role": "user", "text": "My diagnosis is zymurgitis"}, {"step": 1, "text": "A walrus swims"}]


def purge(memory, target, **options):
    return memory.purge(target, dry_run=False, reason="Private.", expected_hash=memory.purge(target).hash, **options)


def fill(memory):
    memory.ingest("chat", STEPS)
    memory.ingest("other", [{"text": f"filler {number}"} for number in range(300)])
    memory.remember("Stays.", subject="Elsewhere")
    evidence = [{"episode": "chat", "step": 0, "quote": "zymurgitis"}]
    claim = memory.remember("Has zymurgitis.", subject="Health", key="illness", evidence=evidence, reason="zymurgitis")
    memory.undo(memory.remember("Is well.", subject="Health", key="illness").change_id)
    memory.memory_propose("Is cured.", action="replace", claim_id=claim.claim_id)
    memory.memory_propose("Is ill.", subject="Elsewhere", evidence=evidence)
    return claim


@pytest.mark.parametrize("what", ["claim", "page"])
@pytest.mark.on_files
def test_purged_text_is_in_no_file_of_ours_and_does_not_come_back(home, what):
    (term,) = query_terms("zymurgitis").content
    model, telltale = words_embedder(32), b"\x7f" * 32

    def embed(texts):
        return [[1] * 32 if "zymurgitis" in text else model([text])[0] for text in texts]

    with Memory.open(embedder=embed) as memory:
        claim = fill(memory)
        target = claim.claim_id if what == "claim" else claim.target_path
        memory.status(wait=10)
        (vectors,) = home.glob("spaces/default/index/vectors/*")
        assert telltale in vectors.read_bytes()
        eventually(lambda: list(home.glob("spaces/default/index/keywords/*.term")))
        assert memory.purge(target).paths == ["notes/health.md", "episodes/chat.jsonl"]
        assert len(files_holding(home, "zymurgitis")) >= 4
        assert purge(memory, target).action == "purged"
        assert files_holding(home, "zymurgitis") == files_holding(home, term.to_bytes(4, "little").hex()) == []
        assert telltale not in vectors.read_bytes()
        assert memory.ingest("chat", STEPS).purged == 1
        assert memory.candidates([{"content": "Has zymurgitis.", "authority": "inferred"}]).rejected_count == 1
        assert files_holding(home, "zymurgitis") == []
        assert sorted(snippets(memory, "walrus stays", mode="bm25")) == ["A walrus swims", "Stays."]
        assert len(memory.history("notes/elsewhere.md").changes) == 1
        with refused("not_found"):
            memory.get(claim.claim_id)


def test_a_purged_episode_is_gone_and_cannot_be_imported_again(home, memory):
    steps = [{"text": "My diagnosis is zymurgitis, they said on Monday"}, {"text": "ok"}]
    memory.ingest("chat", steps)
    memory.remember("Saw a doctor.", evidence=[{"episode": "chat", "step": 0, "quote": "zymurgitis"}])
    purge(memory, "episodes/chat.jsonl")
    assert (memory.ingest("chat", steps).added, memory.ingest("renamed", steps).added) == (0, 1)
    assert files_holding(home, "zymurgitis") == []
    assert paths(memory, "doctor") == []


def test_a_purge_is_guarded(owner):
    agent = owner.holder("codex")
    kept = agent.remember("A walrus swims here.", subject="Zoo")
    owner.ingest("chat", [{"text": "a walrus swims here"}])
    owner.write("create", "mine.md", "A walrus swims here.", frontmatter={"title": "Mine", "type": "note"})
    assert owner.purge(kept.claim_id).also_in == ["mine.md"]
    with refused("permission_denied", "outside inbox/"):
        purge(agent, kept.claim_id)
    with refused("purge_unconfirmed"):
        owner.purge(kept.target_path, dry_run=False)
    with refused("hash_mismatch"):
        owner.purge(kept.target_path, dry_run=False, reason="x", expected_hash="sha256:0")
    core = owner.remember("Me.", subject="core:user", allow_canonical=True).target_path
    with refused("canonical_target"):
        purge(owner, core)
    assert purge(agent, agent.remember("Scratch.", force_inbox=True, evidence=["chat#0"]).target_path).paths == [
        "inbox/remembered.md"
    ]
    assert len(paths(owner, "walrus")) == 3
    purge(owner.holder("janitor", allow=["purge"]), kept.claim_id)
    with refused("purged"):
        owner.undo(kept.change_id)


CUT_SHORT = """
import os
from scrubjay import Memory
from scrubjay.index.space import Space
memory = Memory.open()
path = memory.remember("Has zymurgitis.").target_path
Space.erase_traces = lambda self: os._exit(9)
memory.purge(path, dry_run=False, reason="Private.", expected_hash=memory.purge(path).hash)
"""


def test_start_up_ends_a_purge_that_was_cut_short(home):
    assert subprocess.run([sys.executable, "-c", CUT_SHORT]).returncode == 9
    assert files_holding(home, "zymurgitis")
    with Memory.open() as memory:
        memory.status()
        assert files_holding(home, "zymurgitis") == []


def test_a_purge_leaves_unrelated_and_unseen_records_alone(owner):
    kept = [owner.record(name, working={"state": "done", "next_actions": [name]}) for name in ("one", "two")][1]
    secret = owner.remember("Deploys go out on Tuesdays", project="b")
    owner.memory_propose("Deploys go out on Tuesdays", subject="More", project="b")
    purge(owner, "working/one.md")
    limited = owner.holder("codex", projects=["a"], allow=["purge"])
    purge(limited, limited.remember("Deploys go out on Tuesdays").claim_id)
    assert owner.memory_proposals().count == 1
    assert [owner.undo(change.change_id).result for change in (kept, secret)] == ["undone"] * 2


@pytest.mark.parametrize("case", ["undone", "deleted", "renamed", "copied", "not UTF-8"])
def test_text_is_purged_wherever_hand_edits_have_left_it(home, pages, memory, case):
    written = memory.remember("Zebra.", subject="Ada")
    memory.memory_propose("Zebra.", subject="Other")
    page, target = pages / written.target_path, written.claim_id
    if case == "undone":
        memory.undo(written.change_id)
    elif case == "deleted":
        page.unlink()
        target = written.target_path
    elif case == "renamed":
        memory.undo(memory.write("append", written.target_path, "A zebra, briefly.").change_id)
        target = page.rename(pages / "b.md").name
    elif case == "copied":
        save(pages, {"copy.md": page.read_bytes()})
    else:
        purge(memory, target)
        save(pages, {(target := "bad.md"): b"caf\xe9 zebra"})
    memory.status(wait=5)
    purge(memory, target)
    assert files_holding(home, "zebra") == []


def test_claims_that_differ_only_in_a_secret_are_not_the_same(memory, pages):
    first, second = (memory.remember(f"The API key is {name}.", subject="Keys") for name in ("ONE", "TWO"))
    page, kept = pages / first.target_path, "ghp_" + "zQ8wE4" * 6
    page.write_text(page.read_text().replace("ONE", "sk-ant-api03-" + "aB3xY9" * 10).replace("TWO", kept))
    memory.reindex()
    memory.ingest("chat", [{"text": f"The API key is {kept}."}])
    answer = purge(memory, first.claim_id)
    assert ([claim.citation for claim in answer.claims], answer.copies) == ([first.claim_id], [])
    page.write_text(page.read_text().replace(second.claim_id, "clm_" + "a" * 12))
    memory.reindex()
    memory.remember("The organisation is Acme.", subject="Keys")
    assert kept in page.read_text()
    assert "sk-ant" not in page.read_text()


@pytest.mark.parametrize("shared", ["Status: draft", "Review the inbox and calendar\nPlan the three main tasks"])
@pytest.mark.on_files
def test_a_deleted_page_with_some_of_the_same_lines_stays_in_the_journal(home, pages, memory, shared):
    for name, text in (("a", "The alpha text is here."), ("b", "The only zebra thesis.")):
        memory.write("create", f"{name}.md", f"{shared}\n\n{text}\n", frontmatter={"title": name, "type": "note"})
    (pages / "b.md").unlink()
    memory.reindex()
    purge(memory, "a.md")
    assert files_holding(home, "zebra thesis")
