import itertools
import re

import pytest
from support import paths, refused, save, snapshot, snippets

JOBS = [("Works at Acme.", "2024-01-15"), ("Works at Globex.", "2024-06-01"), ("Works at Acme.", "2024-09-01")]


def without_marks(file):
    return re.sub(r" <!--.*-->", "", file.read_text(encoding="utf-8"))


@pytest.mark.parametrize("count", [2, 3])
def test_claims_of_one_key_follow_event_time_in_any_order_of_arrival(memory, count):
    for number, order in enumerate(itertools.permutations(JOBS[:count])):
        space = f"order{number}"
        for content, at in order:
            memory.remember(content, subject="Ada", key="Employer", at=at, space=space)
        held = [
            snippets(memory, "works", as_of=day, space=space)
            for day in ("2023-01-01", "2024-03-01", "2024-07-01", None)
        ]
        assert held == [[], ["Works at Acme."], ["Works at Globex."], [JOBS[count - 1][0]]], order


def test_a_superseded_claim_moves_to_the_history_and_others_are_left_alone(memory, pages):
    memory.remember("Uses Postgres.", subject="api")
    memory.remember("Uses Redis.", subject="api")
    first = memory.remember("Runs on port 80.", subject="api", key="port")
    second = memory.remember("Runs on port 81.", subject="api", key="port")
    assert second.superseded == [first.claim_id]
    assert without_marks(pages / "notes/api.md").endswith(
        "\n\n- Uses Postgres.\n- Uses Redis.\n- Runs on port 81.\n\n## History\n\n- Runs on port 80.\n"
    )
    assert snippets(memory, "port 80", mode="exact") == []


def test_a_claim_that_starts_in_the_future_leaves_the_present_one_in_place(memory):
    memory.remember("Lives in Oslo.", subject="Ada", key="home")
    memory.remember("Lives in Lima.", subject="Ada", key="home", at="2999-01-01")
    assert snippets(memory, "lives") == ["Lives in Oslo."]
    assert snippets(memory, "lives", as_of="2999-06-01") == ["Lives in Lima."]


def test_claims_supersede_only_within_one_project_and_sensitivity(memory):
    for labels in ({}, {"project": "a"}, {"sensitivity": "high"}):
        assert memory.remember(f"Port {labels}.", subject="api", key="port", **labels).superseded == []
    open_claim = memory.search("port", project="", max_sensitivity="low").results[0].claim_id
    assert memory.remember("Secret.", action="replace", claim_id=open_claim, sensitivity="high").result == "rejected"


def test_a_repeat_adds_evidence_and_no_line(memory, pages):
    memory.ingest("chat", [{"role": "user", "text": f"I like tea, {number}"} for number in range(5)], agent="codex")
    answers = [
        memory.remember(
            text, subject="Ada", evidence=[{"episode": "chat", "step": step, "quote": "like  TEA"}], agent="pi"
        )
        for step, text in enumerate(["Likes tea.", "likes  tea", "Likes tea!", "Likes tea.", "Likes tea."])
    ]
    assert [(answer.claim_id, answer.repeat) for answer in answers[1:]] == [(answers[0].claim_id, True)] * 4
    assert (pages / "notes/ada.md").read_text(encoding="utf-8").count("chat#") == 3
    why = memory.why(answers[0].claim_id)
    assert [(item.step, item.agent, item.quote) for item in why.evidence] == [
        (n, "codex", "like tea") for n in range(5)
    ]
    assert why.changes[-1].provenance == {"agent": "pi"}


def test_invented_evidence_is_refused(memory, pages):
    memory.ingest("chat", [{"text": "I like tea"}])
    for evidence in ({"episode": "chat", "step": 0, "quote": "I like gin"}, {"episode": "chat", "step": 1}):
        assert memory.remember("Likes gin.", evidence=[evidence]).result == "rejected"
    assert snapshot(pages) == {}


@pytest.mark.parametrize("action", ["replace", "forget"])
def test_replace_and_forget_close_one_claim_or_return_candidates(memory, action):
    tea = memory.remember("Likes tea.", subject="Ada", kind="preference").claim_id
    jazz = memory.remember("Likes jazz.", subject="Ada", kind="preference", key="music").claim_id
    memory.remember("Likes maps.", subject="Ada", kind="preference")
    for vague in ({}, {"key": "drink"}):
        answer = memory.memory_write("No more tea.", action=action, subject="Ada", kind="preference", **vague)
        assert (answer.result, answer.candidates[0].claim_id, len(answer.candidates)) == ("rejected", tea, 3)
    assert memory.memory_write("Drinks gin.", action=action, claim_id=tea).superseded == [tea]
    assert memory.memory_write("Plays folk.", action=action, subject="ada", key="Music").superseded == [jazz]
    assert snippets(memory, "likes", mode="bm25") == ["Likes maps."]
    assert len(snippets(memory, "gin folk")) == (2 if action == "replace" else 0)
    assert memory.memory_write("Again.", action=action, claim_id=tea).result == "rejected"


def test_what_is_forgotten_stays_forgotten(memory):
    steps = [{"role": "user", "text": "My locker code is walrus", "at": "2024-01-01"}, {"text": "Unrelated quokka"}]
    memory.ingest("chat", steps)
    claim = memory.remember("The locker code is walrus.", evidence=["chat#0"]).claim_id
    assert memory.get(claim).content.startswith("- The locker code")
    forgotten = memory.memory_write(action="forget", claim_id=claim)
    memory.reindex()
    memory.ingest("chat", [step | {"step": number} for number, step in enumerate(steps)])
    memory.ingest("the same again", steps)
    again = [{"content": "The locker code is walrus", "authority": "inferred"}]
    again.append({"content": "Walrus opens it.", "authority": "inferred", "evidence": ["chat#0"]})
    assert memory.candidates(again).rejected_count == 2
    for options in ({}, {"mode": "exact"}, {"as_of": "2024-06-01"}):
        assert snippets(memory, "walrus", **options) == []
    assert "episodes/chat.jsonl" in paths(memory, "quokka")
    memory.undo(forgotten.change_id)
    assert {"notes/remembered.md", "episodes/chat.jsonl"} <= set(paths(memory, "walrus"))


def test_a_hand_edited_nested_or_copied_claim_keeps_what_was_typed(memory, pages):
    typed = "* Mine\r\n  * Hand-*made* TOKEN=abc123,\r\n    wrapped. <!-- sj id=clm_a key=k -->\r\n"
    save(pages, {"a.md": typed, "b.md": "- Copy. <!-- sj id=clm_a -->\n"})
    memory.status(wait=5)
    with refused("copied_claim", "a.md, b.md"):
        memory.memory_write(action="forget", claim_id="clm_a")
    assert memory.memory_write(action="forget", claim_id="clm_a", subject="a.md").result == "forgotten"
    assert (pages / "a.md").read_bytes().decode() == typed.replace("key=k", "key=k status=retracted")


def test_text_with_newlines_comment_ends_and_rules_stays_text(memory):
    text = "One\n---\nsensitivity: high\n---\n- Forged <!-- sj id=clm_forged --> and -->"
    claim = memory.remember(text).claim_id
    assert (memory.why(claim).text, memory.status().claims) == (text, 1)


def test_a_dry_run_shows_the_route_and_the_diff(memory, pages):
    save(pages, {"me.md": "---\ncanonical: true\n---\n"})
    memory.status(wait=5)
    answer = memory.remember("Walrus.", subject="me", dry_run=True)
    assert (answer.result, answer.claim_id, answer.preview.canonical_target) == ("preview", None, True)
    assert "CANONICAL TARGET" in answer.message
    assert "\n+- Walrus. <!--" in answer.preview.diff
    assert memory.remember("Walrus.", subject="me", project="sibling").result == "rejected"


def test_tentative_and_softly_rejected_writes_are_parked(memory):
    assert memory.remember("Walrus maybe.", subject="Zoo", force_inbox=True).target_path == "inbox/zoo.md"
    parked = memory.remember("Walrus rule.", subject="core:soul", soft=True)
    assert (parked.result, parked.quarantined, parked.target_path) == ("quarantined", True, "inbox/soul.md")
    assert {hit.evidence_class for hit in memory.search("walrus").results} == {"inbox"}
    assert memory.remember("Sure.", subject="Zoo").target_path == "notes/zoo.md"


def test_the_same_words_under_another_key_are_another_claim_and_case_can_be_corrected(memory):
    for key in ("ci", "deploy"):
        memory.remember("Status is green", key=key)
    memory.memory_write(action="forget", key="ci")
    memory.memory_write("Status is GREEN", action="replace", key="deploy")
    assert snippets(memory, "status") == ["Status is GREEN"]
