import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import paths, refused, save, snapshot, snippets

from scrubjay.domain.change import Edit
from scrubjay.domain.view import Labels
from scrubjay.write.rewrite import rewrite

HEAD = {"title": "Zoo", "type": "note"}


def test_create_append_replace_and_forget(memory, pages):
    assert memory.write("create", "zoo.md", "Walrus.", frontmatter=HEAD, dry_run=True).action == "would_create"
    created = memory.write("create", "zoo.md", "A [[walrus]].", frontmatter=HEAD)
    assert (created.action, created.edges_added, created.hash) == ("created", 1, memory.get("zoo.md").hash)
    appended = memory.write("append", "zoo.md", "A quokka.")
    assert memory.get("zoo.md").content == "---\ntitle: Zoo\ntype: note\n---\nA [[walrus]].\n\nA quokka.\n"
    with refused("hash_mismatch"):
        memory.write("replace", "zoo.md", "A tapir.", expected_hash=created.hash)
    replaced = memory.write("replace", "zoo.md", "A tapir.", expected_hash=appended.hash, frontmatter={"tags": ["a"]})
    assert memory.get("zoo.md").content == "---\ntitle: Zoo\ntype: note\ntags:\n- a\n---\nA tapir.\n"
    forgotten = memory.write("forget", "zoo.md", expected_hash=replaced.hash, reason="Closed.")
    assert (paths(memory, "tapir"), (pages / "zoo.md").exists()) == ([], True)
    assert memory.remember("New.", subject="Zoo").target_path == "notes/zoo.md"
    memory.undo(forgotten.change_id)
    assert paths(memory, "tapir") == ["zoo.md"]
    assert [change.op for change in memory.history("zoo.md").changes] == ["undo", *["write"] * 4]


@pytest.mark.parametrize(
    ("code", "arguments", "options"),
    [
        ("page_exists", ("create", "Zoo.md", "x"), {"frontmatter": HEAD}),
        ("frontmatter_required", ("create", "new.md", "x"), {}),
        ("invalid_path", ("create", "../new.md", "x"), {"frontmatter": HEAD}),
        ("invalid_path", ("create", "CON.md", "x"), {"frontmatter": HEAD}),
        ("invalid_path", ("append", "episodes/chat.jsonl", "x"), {}),
        ("invalid_path", ("create", "zoo.md/new.md", "x"), {"frontmatter": HEAD}),
        ("invalid_path", ("create", "a/" * 1500 + "x.md", "x"), {"frontmatter": HEAD}),
        ("not_found", ("append", "new.md", "x"), {}),
        ("expected_hash_required", ("replace", "zoo.md", "x"), {}),
        ("reason_required", ("forget", "zoo.md"), {"expected_hash": "a"}),
        ("canonical_target", ("create", "core/soul.md", "x"), {"frontmatter": HEAD}),
        ("canonical_target", ("append", "zoo.md", "x"), {"frontmatter": {"canonical": True}}),
    ],
)
def test_a_bad_write_changes_nothing(memory, pages, code, arguments, options):
    save(pages, {"zoo.md": "Walrus."})
    memory.status(wait=5)
    with refused(code):
        memory.write(*arguments, **options)
    assert list(snapshot(pages).values()) == [b"Walrus."]


def test_a_soft_write_is_parked_with_the_labels_of_its_target(memory):
    parked = memory.write("create", "core/soul.md", "Walrus.", frontmatter=HEAD, soft=True, sensitivity="high")
    assert (parked.action, paths(memory, "walrus"), paths(memory, "walrus", max_sensitivity="low")) == (
        "quarantined",
        [parked.path],
        [],
    )


def test_a_round_trip_keeps_claims_and_secrets_but_forges_no_claim(owner, pages):
    typed = "Prose\r\nTOKEN=abc123\r\n\r\n- Real. <!-- sj id=clm_a -->\r\n- Also real. <!-- sj id=clm_b -->\r\n"
    save(pages, {"zoo.md": typed})
    agent = owner.holder("codex")
    read = agent.get("zoo.md")
    assert "abc123" not in read.content + str(agent.search("token abc123").results)
    edited = read.content.replace("Prose", "Better").replace("Also real", "Altered") + "- New. <!-- sj id=clm_c -->\n"
    agent.write("replace", "zoo.md", edited, expected_hash=read.hash)
    assert (pages / "zoo.md").read_bytes().startswith(b"Better\r\nTOKEN=abc123\r\n\r\n- Real. <!-- sj id=clm_a -->\r\n")
    assert [hit.claim_id for hit in owner.search("real altered new").results if hit.claim_id] == ["clm_a"]


def test_only_a_granted_agent_changes_labels(owner):
    owner.write("create", "zoo.md", "Walrus.", frontmatter=HEAD, project="a")
    agent, digest = owner.holder("codex"), owner.get("zoo.md").hash
    for content, frontmatter in (("---\ntitle: Zoo\n---\nWalrus.", None), ("x", {"Sensitivity": "public"})):
        with refused("permission_denied", "labels"):
            agent.write("replace", "zoo.md", content, frontmatter=frontmatter, expected_hash=digest)
    with refused("labels_not_allowed"):
        agent.write("create", "new.md", "x", frontmatter=HEAD | {"sensitivity": "high"})
    owner.holder("pi", allow=["relabel"]).write(
        "replace", "zoo.md", "---\ntitle: Zoo\n---\nWalrus.", expected_hash=digest
    )
    assert snippets(owner, "walrus", project="b") == ["Walrus."]


def test_a_private_block_is_never_shown_split_or_silently_changed(owner, pages):
    typed = "intro\n<private>\nzebrafever\n</private>\noutro\n"
    save(pages, {"n.md": typed})
    agent = owner.holder("codex")
    shown, digest = agent.get("n.md").content, agent.get("n.md").hash
    for memory, content in (
        (agent, shown.replace("\n\n\n", "\n")),
        (agent, shown.replace("[REDACTED]", "(omitted)")),
        (owner, typed.replace("zebrafever", "cured")),
        (owner, typed.replace("zebrafever", "zebrafever\nmore")),
    ):
        with refused("private_block", "Lines 2-4"):
            memory.write("replace", "n.md", content, expected_hash=digest, dry_run=True)
    digest = agent.write("replace", "n.md", shown.replace("outro", "end"), expected_hash=digest).hash
    owner.write("replace", "n.md", typed.replace("intro", "TOKEN=abc123"), expected_hash=digest)
    assert (pages / "n.md").read_bytes().decode() == typed.replace("intro", "TOKEN=[REDACTED]")


def test_setting_a_key_replaces_its_whole_value(memory, pages):
    save(pages, {"a.md": "---\nabout: |\n  one\n\n  two\n# mine\nb: c\n---\n"})
    memory.write("append", "a.md", "x", frontmatter={"about": "new"})
    assert memory.get("a.md").content.startswith("---\nabout: new\n# mine\nb: c\n---\n")


@given(st.lists(st.sampled_from("abcdef")), st.lists(st.sampled_from("abcdef")))
def test_a_rewrite_gives_the_new_text(old, new):
    edit = Edit("a.md", "".join(f"{line}\n" for line in old).encode(), Labels())
    rewrite(edit, 0, len(old), "\n".join(new))
    assert edit.after.decode().split() == new
