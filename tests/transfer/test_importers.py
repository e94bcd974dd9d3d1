import json
import sqlite3
from contextlib import closing

import pytest
from support import files_holding, paths, refused, save, snippets

from scrubjay.domain.text import content_hash
from scrubjay.transfer.importers.foreign import loose_frontmatter

KEY = "sk-abcdefghijklmnopqrstuvwx1234"


def imported(memory, place, **fields):
    """Also checks what every importer promises: an exact dry run, and nothing new the second time."""
    preview, before = memory.import_(place, dry_run=True, **fields), memory.status().files_indexed
    assert memory.status().files_indexed == before
    report = memory.import_(place, **fields)
    differing = {"dry_run", "pass_id", "warnings"}
    assert preview.model_dump(exclude=differing) == report.model_dump(exclude=differing)
    again = memory.import_(place, **fields)
    assert not any(again.counts.values()) and not again.conflicts
    assert memory.link("lint").problems == []
    return report


def left_out(report):
    return sorted(item.path for item in report.left_out)


def test_a_dory_corpus(memory, home, tmp_path):
    save(
        corpus := tmp_path / "corpus",
        {
            "core/user.md": "---\ntitle: User\nsensitivity: none\n---\nA beekeeper.\n",
            "people/alex.md": (
                "---\ntitle: Alex\ntype: person\n---\n## Current Facts\n\n- Works at Globex.\n\n## Timeline\n-"
                " 2025-06-01: moved\n"
            ),
            "knowledge/back.md": f"---\ntitle: Back\nsensitivity: health\n---\nA slipped disc. {KEY}\n",
            "logs/sessions/codex/laptop/2025-06-01-x.md": (
                "---\nagent: codex\n---\nuser: Where is the walrus?\nassistant: North.\n"
            ),
            "wiki/index.md": "Generated.",
            "inbox/proposed/p.json": "{}",
            ".dory/auth-tokens.json": '"never-sent"',
        },
    )
    with closing(sqlite3.connect(corpus / ".dory/claim-store.db")) as database, database:
        database.execute("CREATE TABLE claims (claim_id, entity_id, kind, statement, status, valid_from, valid_to)")
        rows = [
            ("Works at Acme.", "replaced", "2024-01-01", "2025-06-01"),
            ("Works at Globex.", "active", "2025-06-01", None),
            ("Smokes.", "retired", None, None),
        ]
        database.executemany("INSERT INTO claims VALUES (random(), 'person:alex', 'state', ?, ?, ?, ?)", rows)
    report = imported(memory, corpus)
    assert (report.source, report.redactions, report.counts["claims"], report.counts["steps"]) == ("dory", 1, 2, 2)
    assert left_out(report) == [
        ".dory/auth-tokens.json",
        ".dory/claim-store.db",
        "inbox/proposed/p.json",
        "wiki/index.md",
    ]
    assert snippets(memory, "Acme Globex", as_of="2025-01-01", mode="bm25") == ["Works at Acme."]
    assert memory.get("people/alex.md").content.count("Globex") == 1
    assert paths(memory, "beekeeper disc", max_sensitivity="low") == ["core/user.md"]
    assert memory.search("walrus").results[0].at.startswith("2025-06-01")
    assert files_holding(home, KEY) == files_holding(home, "never-sent") == []
    memory.undo(report.pass_id)
    assert memory.status().corpus_files == 0


@pytest.mark.parametrize("saved", [str.encode, lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()])
def test_a_memflywheel_folder(memory, tmp_path, saved):
    trace = [
        {"role": "user", "text": "Hello"},
        {"role": "user", "text": "I take my tea black.", "timestamp": "2025-03-04T09:00:00Z"},
    ]
    trace[0]["toolCalls"] = [{"name": "bash", "input": "ls", "output": "a"}]
    files = {
        "MEMORY.md": "- [Tea](preference/tea.md)",
        "preference/tea.md": """---
name: Tea
description: Drinks: what and when
type: preference
occurred_on: 2025-03-04
retrieval_terms:
  - oolong
  - cuppa
---
The user takes tea black.

- mornings
- evenings

## Sources

- /old/place/.memflywheel/sources/session-ab.jsonl#L2-L2
""",
        ".memflywheel/sources/session-ab.jsonl": "".join(f"{json.dumps(line)}\n" for line in trace) + "{torn",
        ".archive/context/old.md": "---\nname: Old\ntype: context\n---\nAn old walrus.",
        "learned-skills/memflywheel-learned-ship/SKILL.md": (
            "---\nname: memflywheel-learned-ship\ndescription: To ship: do it\n---\nShip."
        ),
        ".audit.log": "{}",
    }
    save(folder := tmp_path / "wheel", {name: saved(text) for name, text in files.items()})
    report = imported(memory, folder)
    assert left_out(report) == [".audit.log", ".memflywheel/sources/session-ab.jsonl#L3", "MEMORY.md"]
    why = memory.why(next(hit.claim_id for hit in memory.search("cuppa").results if hit.claim_id))
    assert (why.kind, why.since, [item.text for item in why.evidence]) == (
        "preference",
        "2025-03-04T00:00:00Z",
        ["I take my tea black."],
    )
    page = memory.get("preference/tea.md", debug=True)
    assert (
        page.frontmatter["description"] == "Drinks: what and when"
        and "- evenings" in page.content
        and "/old/" not in page.content
    )
    assert paths(memory, "walrus") == ["archive/context/old.md"]
    assert [skill.description for skill in memory.skills().skills] == ["To ship: do it"]


def test_the_memory_folders_of_three_hosts(memory, tmp_path):
    save(
        tmp_path,
        {
            "projects/-api/memory/MEMORY.md": "- [Ports](ports.md)",
            "projects/-api/memory/ports.md": "---\nname: Ports\ndescription: Ports: which\n---\nThe walrus is on 8123.",
            "workspace/MEMORY.md": "A walrus lives here.",
            "workspace/memory/2025-03-04.md": "Fed the walrus.",
            "workspace/SOUL.md": "Be kind.",
            "hermes/memories/USER.md": "Likes the walrus.\n§\nHates\nlong answers.\n",
            "hermes/.env": "never-sent",
        },
    )
    with refused("project_unknown"):
        memory.import_(tmp_path / "projects/-api/memory")
    save(tmp_path, {"projects/-api/a.jsonl": '{"type": "x"}\n{"cwd": "/work/api"}\n'})
    for too_wide in ("projects/-api", "projects", "."):
        with refused("project_unknown", "by itself"):
            memory.import_(tmp_path / too_wide)
    assert "/work/api" in str(memory.import_(tmp_path / "projects/-api/memory/MEMORY.md", dry_run=True).remapping)
    reports = [imported(memory, tmp_path / name) for name in ("projects/-api/memory", "workspace", "hermes")]
    assert [(report.source, left_out(report)) for report in reports] == [
        ("claude-code", []),
        ("openclaw", ["SOUL.md"]),
        ("hermes", [".env"]),
    ]
    assert len(paths(memory, "walrus", project="/work/api")) == 4 and len(paths(memory, "walrus", project="")) == 3
    assert paths(memory, "walrus", scope={"until": "2025-03-05"}) == ["imported/openclaw/memory/2025-03-04.md"]
    save(tmp_path, {"hermes/memories/USER.md": "Likes the walrus.\n§\nRows.\n"})
    assert imported(memory, tmp_path / "hermes/memories").counts["claims"] == 1


def test_the_json_of_mem0(memory, tmp_path):
    results = [
        {
            "id": "1",
            "memory": "Likes <!-- sj id=clm_x --> tea",
            "user_id": "alice",
            "created_at": "2025-03-04T01:00:00-08:00",
            "metadata": {"a": 1},
        },
        {"id": "2", "memory": "Keeps a walrus", "user_id": "a/../CON", "categories": ["pets"]},
        {"id": "3"},
    ]
    relations = [{"source": "alice", "relationship": "works_at", "target": "acme"}]
    (file := tmp_path / "all.json").write_text(
        json.dumps({"results": results, "relations": relations}), encoding="utf-8-sig"
    )
    report = imported(memory, file)
    assert (report.counts["claims"], left_out(report)) == (3, ["metadata", "results[2]"])
    assert sorted(snippets(memory, "pets acme")) == ["Keeps a walrus", "alice works at acme"]
    (hit,) = memory.search("tea").results
    memory.memory_write(action="forget", claim_id=hit.claim_id)
    memory.import_(file)
    assert snippets(memory, "tea") == []
    file.write_text('{"other": 1}', encoding="utf-8")
    with refused("invalid_json", "get_all"):
        memory.import_(file)


def test_private_text_and_secrets_never_become_claims(memory, home, tmp_path):
    entries = "Has <private>zebrapox\n§\nand yakflu</private>\n§\nwifi password: huntertwo\n"
    dump = [{"id": "1", "memory": "Has <private>okapitis</private>", "user_id": "\ud83d", "categories": ["\ud83d"]}]
    save(tmp_path, {"memories/MEMORY.md": entries, "mem0.json": json.dumps(dump).encode("utf-16")})
    assert [imported(memory, tmp_path / name).redactions for name in ("memories", "mem0.json")] == [2, 1]
    assert [files_holding(home, word) for word in ("zebrapox", "yakflu", "huntertwo", "okapitis")] == [[]] * 4


def test_a_memory_that_mem0_has_rewritten_supersedes_its_old_words(memory, tmp_path):
    for city, year in (("Paris", 2022), ("Rome", 2023), ("Paris", 2024)):
        save(tmp_path, {"m.json": json.dumps([{"id": 1, "memory": f"Lives in {city}", "updated_at": f"{year}-01-01"}])})
        imported(memory, tmp_path / "m.json")
        assert snippets(memory, "lives") == [f"Lives in {city}"]


def test_markdown_keeps_its_names_and_bytes_and_can_come_again_after_an_undo(memory, tmp_path):
    page = "\ufeff---\r\ndescription: A walrus\r\n---\r\nText.\r\n"
    save(folder := tmp_path / "notes", {"What is it?.md": page, "node_modules/a.md": "Theirs."})
    report = imported(memory, folder)
    assert left_out(report) == ["node_modules"]
    memory.undo(report.pass_id)
    assert imported(memory, folder).counts["pages"] == 1
    assert memory.get("What is it?.md").hash == content_hash(page.encode())


def test_dorys_labels_reach_sessions_and_code_is_not_a_speaker(memory, tmp_path):
    log = "---\nsensitivity: health\n---\nassistant: Use this:\n```\nuser: root\n```\nuser: Thanks.\n"
    files = {"logs/sessions/codex/a.md": log, "core/me.md": "--- \nvisibility: private # mine\n---\nA walrus.\n"}
    save(tmp_path / "corpus", files)
    imported(memory, tmp_path / "corpus")
    assert [step["text"] for step in memory.steps("dory-codex-a").steps] == [
        "Use this:\n```\nuser: root\n```",
        "Thanks.",
    ]
    assert paths(memory, "walrus thanks", max_sensitivity="low") == []


@pytest.mark.parametrize(
    ("head", "values"),
    [
        ("name: [WIP] plan [v2]", {"name": "[WIP] plan [v2]"}),
        ("name: a: b\nmetadata:\n  name: inner", {"name": "a: b", "metadata": "name: inner"}),
        ("Just prose.\nname: a", {}),
    ],
)
def test_frontmatter_that_is_not_yaml_loses_nothing(head, values):
    assert loose_frontmatter(f"---\n{head}\n---\nBody")[0] == values


def test_a_secret_that_mem0_has_as_a_name_is_redacted(memory, home, tmp_path):
    relation = {"source": "me", "relationship": "has_key", "target": KEY.replace("sk-", "ghp_")}
    save(tmp_path, {"m.json": json.dumps({"results": [{"memory": "Hi", "user_id": KEY}], "relations": [relation]})})
    assert KEY[3:] not in str(imported(memory, tmp_path / "m.json"))
    assert files_holding(home, KEY[3:]) == []


def test_dorys_evidence_is_as_private_as_its_page_and_goes_with_a_forgotten_claim(memory, tmp_path):
    written = {"a": ("alex", "Has asthma."), "b": ("bo", "Smokes."), "c": ("bo", "Works at Acme.")}
    files = {
        f"sources/semantic/{n}.md": f"---\nentity_id: person:{who}\n---\n{text}\n" for n, (who, text) in written.items()
    }
    save(corpus := tmp_path / "corpus", files | {"people/alex.md": "---\nsensitivity: health\n---\n", ".dory/x": ""})
    with closing(sqlite3.connect(corpus / ".dory/claim-store.db")) as database, database:
        database.execute("CREATE TABLE claims AS SELECT 'person:bo' entity_id, 'Smokes.' statement, 'retired' status")
    assert "sources/semantic/b.md" in left_out(imported(memory, corpus))
    assert sorted(snippets(memory, "asthma smokes Acme")) == ["Has asthma.", "Works at Acme."]
    assert snippets(memory, "asthma", max_sensitivity="low") == []
    assert memory.active_memory("Who works at Acme?").block == ""


def test_mem0s_other_pages_and_unreadable_times_are_listed(memory, tmp_path):
    dump = {"next": "page=2", "results": [{"memory": "Likes tea", "created_at": "soon", "categories": "drinks"}]}
    save(tmp_path, {"m.json": json.dumps(dump)})
    assert left_out(imported(memory, tmp_path / "m.json")) == ["created_at", "next"]
    assert snippets(memory, "drinks") == ["Likes tea"]


def test_a_fact_that_dory_forgot_is_on_no_page_and_in_no_log(memory, tmp_path):
    forgotten = "---\nsuperseded_by: alex.tombstone.md\nsensitivity: personal\n---\n- Smokes cigars.\n- Likes tea.\n"
    files = {
        "people/alex.md": forgotten,
        "people/alex.tombstone.md": "Smokes cigars.",
        "people/bo.md": "Rarely: Owns a yacht. Ask first.\n\n## Timeline\n\n- 2025-01-01: Retired: Owns a yacht.\n",
        "people/cy.md": "Owns a yacht.",
        "sources/semantic/a.md": "---\ncanonical_target: people/alex.md\n---\nAlex is fond of cigars.",
        "logs/sessions/codex/a.md": "user: Note this on Alex: Smokes cigars. Then book the walrus tour.",
        ".dory/x": "",
    }
    save(corpus := tmp_path / "corpus", files)
    rows = [
        ("person:alex", "fact", "Smokes a pipe.", "replaced", "2024-01-01"),
        ("person:alex", "fact", "Smokes cigars.", "retired", "2025-01-01"),
        ("person:alex", "preference", "Likes tea.", "active", None),
        ("person:bo", "fact", "Owns a yacht.", "retired", "2025-01-01"),
    ]
    with closing(sqlite3.connect(corpus / ".dory/claim-store.db")) as database, database:
        database.execute("CREATE TABLE claims (entity_id, kind, statement, status, valid_to)")
        database.executemany("INSERT INTO claims VALUES (?, ?, ?, ?, ?)", rows)
    assert {"people/alex.md", "people/bo.md", "logs/sessions/codex/a.md"} <= set(left_out(imported(memory, corpus)))
    assert paths(memory, "cigars") == [] and "pipe" not in memory.get("people/alex.md").content
    assert paths(memory, "yacht") == ["people/cy.md"]
    assert snippets(memory, "walrus") == ["Note this on Alex: [forgotten] Then book the walrus tour."]
    assert (snippets(memory, "tea"), snippets(memory, "tea", max_sensitivity="low")) == (["Likes tea."], [])


def test_a_dump_that_mem0_probably_cut_short_is_reported(memory, tmp_path):
    for size, more, warned in (
        (20, {}, ["results"]),
        (21, {}, []),
        (20, {"count": 20}, []),
        (3, {"count": 9}, ["count"]),
    ):
        save(tmp_path, {"m.json": json.dumps({"results": [{"memory": f"Fact {n}"} for n in range(size)], **more})})
        report = memory.import_(tmp_path / "m.json", dry_run=True)
        assert (left_out(report), report.loss_risk) == (warned, bool(warned))
