import time
from datetime import UTC, datetime, timedelta

import pytest
from scripted import calls, lend, said
from support import eventually, files_holding, refused, save, snapshot, snippets


def tidy(memory, *made):
    return lend(memory, calls(*made, when="merge"))[-1].results


def stored(memory, *texts, **fields):
    fields = {"subject": "Zoo", "authority": "agent"} | fields
    return [memory.remember(text, at=f"2024-01-0{day}", **fields).claim_id for day, text in enumerate(texts, 1)]


def test_a_dream_is_due_after_five_conversations_or_a_day_with_changes(memory, monkeypatch):
    memory.remember("The walrus eats clams.")
    assert [memory.session_end(name).dream_queued for name in "abcdde"] == [False] * 5 + [True]
    eventually(lambda: memory.jobs_list().counts["done"])
    later = time.time() + 90_000
    monkeypatch.setattr(time, "time", lambda: later)
    assert "Nothing has changed" in memory.idle().reason
    memory.remember("The walrus naps.")
    assert memory.idle().dream_queued


def test_without_a_model_it_merges_duplicates_reports_and_can_be_undone(memory, pages):
    stored(memory, "The walrus eats clams.", subject="One")
    stored(memory, "The walrus eats clams.", subject="Two")
    line = next(line for line in (pages / "notes/two.md").read_text().splitlines() if "clams" in line)
    (pages / "notes/two.md").unlink()
    save(pages, {"notes/one.md": f"{(pages / 'notes/one.md').read_text()}{line}\n"})
    save(pages, {"alone.md": "Nobody links here.", "links.md": "See [[nowhere]] and [[One]]."})
    first, second = stored(memory, "The pool is warm.", "The pool is cold.")
    memory.revise("contest", first, others=[second])
    memory.reindex()
    before, report = snapshot(pages), memory.dream()
    assert (report.merged, report.orphaned, report.broken_links) == (1, ["alone.md"], ["links.md:1 -> nowhere"])
    assert first in report.contested
    assert snippets(memory, "walrus") == ["The walrus eats clams."]
    memory.undo(report.pass_id)
    assert snapshot(pages) == before


def test_calls_that_worked_twice_become_proposals_once(memory):
    commands = ["make build", "ls", "make test", "git push origin"]
    for name, code in (("a", 0), ("b", 1), ("c", 0)):
        assert memory.dream().proposals == []
        steps = [
            {"step": n, "action": {"tool": "Bash", "command": command}, "observation": f"exit code {code}"}
            for n, command in enumerate(commands)
        ]
        memory.ingest(name, steps)
    made = memory.dream().proposals
    assert len(made) == 2
    assert "Run make build, then make test, then git push." in memory.memory_proposal_get(made[0]).diff
    memory.memory_proposal_apply(made[0])
    memory.memory_proposal_reject(made[1])
    memory.dream()
    assert memory.memory_proposals().count == 0


@pytest.mark.parametrize(
    "spell",
    [lambda line: {"cmd": line}, lambda line: {"command": line.split()}, lambda line: {"cmd": ["bash", "-lc", line]}],
    ids=["cmd", "list", "shell"],
)
def test_a_habit_is_seen_however_its_commands_are_given(memory, spell):
    lines = ["make build", "make test", "git push origin"]
    for name in "ab":
        memory.ingest(name, [{"action": {"tool": "shell", **spell(line)}, "observation": "Done."} for line in lines])
    proposal = memory.memory_proposal_get(memory.dream().proposals[0])
    assert "Run make build, then make test, then git push." in proposal.diff


def test_a_model_may_not_lose_a_fact(memory):
    ids = stored(memory, "The walrus weighs 900 kg.", "The walrus is from Tromsø.", "The walrus does not eat squid.")
    memory.dream()
    wrong = ["The walrus weighs a lot and is from Tromsø.", "The walrus weighs 900 kg."]
    made = [("merge", {"claim_ids": ids[:2], "statement": text}) for text in wrong]
    told = tidy(memory, *made, ("shorten", {"claim_id": ids[2], "statement": "The walrus eats squid."}))
    assert [answer.partition(" from")[0] for answer in told] == [
        f"Refused: That loses {word}" for word in ("900", "Tromsø", "not")
    ]
    assert len(snippets(memory, "walrus")) == 3


def test_it_resolves_and_shortens_and_a_hand_edit_meanwhile_survives(memory, pages):
    ids = stored(memory, "The walrus is in Oslo.", "The walrus is in Bergen.", "It is a fact that the walrus naps.")
    memory.dream()
    taken, page = memory.completion_take().completion, pages / "notes/zoo.md"
    page.write_text(f"{page.read_text()}\nTyped during the dream.\n")
    made = [
        {"name": "resolve", "arguments": {"earlier_id": ids[0], "later_id": ids[1]}},
        {"name": "shorten", "arguments": {"claim_id": ids[2], "statement": "The walrus naps."}},
    ]
    memory.completion_reply(memory.completion_reply(taken.id, tool_calls=made).completion.id)
    assert sorted(snippets(memory, "walrus")) == ["The walrus is in Bergen.", "The walrus naps."]
    assert snippets(memory, "walrus", as_of="2024-01-01T12:00:00Z") == ["The walrus is in Oslo."]
    assert "Typed during the dream." in page.read_text()
    assert memory.dream().queued == 0


def test_a_persons_own_words_only_get_proposals(memory, pages):
    save(pages, {"zoo.md": "# Zoo\n\nThe zoo has no walrus.\n"})
    ids = stored(memory, "The walrus likes clams.", "The walrus likes krill.", authority="user")
    before = snapshot(pages)
    memory.dream()
    merge = ("merge", {"claim_ids": ids, "statement": "The walrus likes clams and krill."})
    tidy(memory, merge, ("suggest_edit", {"old_text": "no walrus", "new_text": "a walrus", "reason": "It has one."}))
    assert (snapshot(pages), memory.memory_proposals().count) == (before, 2)


def test_digests_cite_their_steps_and_are_written_once(memory, pages):
    day = datetime.now(UTC) - timedelta(days=7)
    memory.turn_end("chat", said("We chose steel for the walrus pen.", at=day.isoformat()))
    assert memory.dream().queued == 2
    lines = {"lines": [{"section": "Decisions", "text": "Steel it is.", "sources": [1]}]}
    lend(memory, calls(("write_lines", lines), when="write_lines"))
    assert "## Decisions\n\n- Steel it is. (chat#0" in (pages / f"digests/daily/{day:%Y-%m-%d}.md").read_text()
    assert (pages / f"digests/weekly/{day:%G-W%V}.md").exists()
    assert memory.dream().queued == 0


def test_compaction_deletes_no_memory_and_nothing_is_learned_twice(memory, pages):
    written = memory.remember("The walrus eats clams.")
    memory.turn_end("chat", said("I keep a walrus."))
    lend(memory, calls())
    before = snapshot(pages)
    assert memory.compact().changes == 0
    time.sleep(1.1)
    dropped = memory.compact(older_than_days=0)
    assert (dropped.changes, dropped.jobs, snapshot(pages)) == (1, 1, before)
    assert memory.why(written.claim_id).text == "The walrus eats clams."
    with refused("purged", "compacted"):
        memory.undo(written.change_id)
    memory.turn_end("chat", said("He is called Otto.", first=1))
    assert [step["step"] for step in lend(memory, calls())[0].part("New steps")] == [1]


def test_a_suggested_edit_neither_shows_nor_destroys_a_secret(memory, pages):
    save(pages, {"zoo.md": "# Zoo\n\nThe zoo has no walrus.\n\nGATE_PASSWORD=clams4otto\n"})
    stored(memory, "The walrus likes clams.", "The walrus likes krill.")
    memory.dream()
    edit = ("suggest_edit", {"old_text": "no walrus", "new_text": "a walrus", "reason": "It has one."})
    assert "clams4otto" not in str(lend(memory, calls(edit, when="merge")))
    memory.memory_proposal_apply(*memory.memory_proposals().proposals)
    assert "has a walrus.\n\nGATE_PASSWORD=clams4otto\n" in (pages / "zoo.md").read_text()


def test_purging_an_episode_takes_out_its_lines_of_digests(memory, home):
    day = datetime.now(UTC) - timedelta(days=7)
    memory.turn_end("chat", said("We chose zirconium for the pen.", at=day.isoformat()))
    memory.dream()
    lend(memory, calls(("write_lines", {"lines": [{"text": "Zirconium.", "sources": [1]}]}), when="write_lines"))
    assert len(snippets(memory, "zirconium")) == 3
    preview = memory.purge("episodes/chat.jsonl")
    memory.purge("episodes/chat.jsonl", dry_run=False, reason="Private.", expected_hash=preview.hash)
    assert files_holding(home, "zirconium") == []


@pytest.mark.parametrize(
    ("texts", "statement"),
    [
        (["Never deploy the api on weekends.", "Never deploy the api late."], "Deploy the api late or on weekends."),
        (["Deploy the api on weekends.", "Deploy the api late."], "Don't deploy the api late or on weekends."),
        (
            ["Alice owns the new billing service.", "Bob owns the new billing service."],
            "Bob owns the new billing service.",
        ),
    ],
)
def test_a_merge_may_not_turn_a_negation_or_drop_a_name(memory, texts, statement):
    ids = stored(memory, *texts)
    memory.dream()
    assert tidy(memory, ("merge", {"claim_ids": ids, "statement": statement}))[0].startswith("Refused")


def test_work_that_two_dreams_queued_belongs_to_the_later_and_a_far_date_does_no_harm(memory):
    ids = stored(memory, "The walrus is in Oslo.", "The walrus is in Bergen.")
    memory.turn_end("chat", said("thanks", at="9999-12-31"))
    report = (memory.dream(), memory.dream())[1]
    tidy(memory, ("resolve", {"earlier_id": ids[0], "later_id": ids[1]}))
    memory.undo(report.pass_id)
    assert len(snippets(memory, "walrus")) == 2
