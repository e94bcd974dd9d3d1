"""What a writer was not shown stays on the page, and a writer whose text was redacted is told."""

import pytest
from support import refused, save, snippets

from scrubjay.api.operations import OPERATIONS

MAIL = "## Mail\npassword: otter-9911\n"
BANK = "## Bank\npassword: heron-2277\n<private>\nzebrafever\n</private>\n"
KEY = "sk-" + "Zx81" * 9


def replace(memory, change, **fields):
    page = memory.get("n.md")
    return memory.write("replace", "n.md", change(page.content), expected_hash=page.hash, **fields)


def swapped(text):
    mail, bank = text.split("## Bank")
    return f"## Bank{bank}{mail}"


@pytest.mark.parametrize("is_owner", [False, True])
def test_sections_move_with_their_own_secrets(is_owner, owner, pages):
    save(pages, {"n.md": MAIL + BANK})
    assert replace(owner if is_owner else owner.holder("codex"), swapped).warnings == []
    assert (pages / "n.md").read_bytes().decode() == BANK + MAIL


def test_an_agent_neither_rewords_nor_drops_nor_uncovers_a_secret(owner, pages):
    save(pages, {"n.md": f"{MAIL}- name: DB_PASSWORD\n  value: heron-2277\n"})
    agent = owner.holder("codex")
    for old, new in (("password:", "Password:"), ("password: [REDACTED]\n", ""), ("DB_PASSWORD", "COLOUR")):
        with refused("hidden_value"):
            replace(agent, lambda text, old=old, new=new: text.replace(old, new))


def test_the_owner_rewords_and_removes_a_secret_but_puts_no_stand_in_over_it(owner, pages):
    save(pages, {"n.md": MAIL})
    with refused("hidden_value", "Line 2"):
        replace(owner, lambda text: text.replace("otter", "seal"))
    replace(owner, lambda text: text.replace("otter-9911", "[REDACTED]") + "More.\n")
    replace(owner, lambda text: text.replace("password", "Old password"))
    assert owner.get("n.md").content == "## Mail\nOld password: otter-9911\nMore.\n"
    replace(owner, lambda _: "Gone.")
    assert owner.get("n.md").content == "Gone.\n"


def test_frontmatter_keeps_what_is_hidden_in_it(owner, pages):
    head = "---\npassword: otter-9911\nabout: a <private>zebrafever</private>\n---\n"
    save(pages, {"n.md": f"{head}One.\n"})
    agent = owner.holder("codex")
    replace(agent, lambda _: "Two.", frontmatter=agent.get("n.md", debug=True).frontmatter)
    replace(agent, lambda text: text.replace("Two", "Three"))
    with refused("hidden_value", "about"):
        agent.write("append", "n.md", "x", frontmatter={"about": "b [REDACTED]"})
    assert owner.get("n.md").content == f"{head}Three.\n"


def test_a_redacted_export_is_not_imported_over_its_original(memory, pages, tmp_path):
    save(pages, {"n.md": MAIL})
    memory.export(tmp_path / "whole.zip", private=True)
    memory.import_(tmp_path / "whole.zip", space="copy")
    memory.write("append", "n.md", "More.", space="copy")
    memory.export(tmp_path / "redacted.zip", space="copy", private=False)
    with refused("import_conflict"):
        memory.import_(tmp_path / "redacted.zip")
    assert memory.get("n.md").content == MAIL


def test_a_writer_is_told_which_field_was_redacted(owner, pages):
    save(pages, {"n.md": "One.\n"})
    answers = [
        owner.remember(f"The key is {KEY}."),
        owner.memory_propose(f"Or {KEY}."),
        owner.write("append", "n.md", KEY, dry_run=True),
        replace(owner, lambda text: text + KEY),
        replace(owner.holder("codex"), lambda text: f"{text}Or {KEY}"),
    ]
    assert {answer.warnings[0].partition(", so ")[2] for answer in answers} == {
        "[REDACTED] takes their place in: content."
    }
    assert owner.ingest("chat", [{"text": KEY}]).warnings[0].endswith("in: steps.")
    assert owner.ingest("chat", [{"text": "Plain."}]).warnings == []
    writing = [operation for operation in OPERATIONS.values() if operation.permission != "read"]
    assert [operation.name for operation in writing if "warnings" not in operation.response.model_fields] == ["export"]


def test_claims_about_the_tag_or_a_type_are_kept_and_found(owner):
    texts = [
        "Wrap routes in <Private> and redirect.",
        "Close routes with </Private>.",
        "Routes take privateKey: Uint8Array",
    ]
    for text in texts:
        assert owner.remember(text, subject="Routing").warnings == []
    assert sorted(snippets(owner.holder("codex"), "routes")) == sorted(texts)


def test_every_form_of_the_tag_is_hidden_from_agents(owner, pages):
    forms = '`a`<private>zebra</private> <private reason="hr">zebra</private> a<Private>zebra</Private>'
    save(pages, {"n.md": f"Walrus {forms}\n"})
    agent = owner.holder("codex")
    assert (
        [agent.get("n.md").content.strip()]
        == snippets(agent, "walrus")
        == ["Walrus `a`[REDACTED] [REDACTED] a[REDACTED]"]
    )
