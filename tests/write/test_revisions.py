import json
import time

import pytest
from support import paths, refused, save, snippets


def claim(memory, text, **fields):
    return memory.remember(text, **{"subject": "Zoo"} | fields).claim_id


def test_supersede_fork_merge_retract_and_contest(memory):
    first = claim(memory, "Walrus eats fish.", key="diet")
    second = memory.revise("supersede", first, "Walrus eats clams.").claim_id
    fork = memory.revise("fork", second, "Walrus eats krill in winter.").claim_id
    assert sorted(snippets(memory, "walrus")) == ["Walrus eats clams.", "Walrus eats krill in winter."]
    assert (memory.why(second).key, memory.why(fork).relations) == ("diet", [("derived_from", second)])
    merged = memory.revise("merge", second, "Walrus eats clams, and krill in winter.", others=[fork]).claim_id
    assert [hit.claim_id for hit in memory.search("walrus").results] == [merged]
    memory.revise("contest", merged, others=[claim(memory, "It fasts.")])
    assert memory.search("walrus").results[0].stale_warning == "This claim is contested."
    memory.revise("retract", merged)
    assert snippets(memory, "walrus") == []
    with refused("claim_not_current"):
        memory.revise("supersede", first, "Too late.")


def test_a_merge_takes_the_highest_sensitivity_of_its_sources(memory):
    low, high = claim(memory, "Walrus one."), claim(memory, "Walrus two.", sensitivity="high")
    assert memory.revise("merge", low, "Walrus both.", others=[high]).target_path == "notes/zoo@high.md"
    assert snippets(memory, "walrus", max_sensitivity="medium") == []


def test_salience_decays_by_type_breaks_ties_and_hides_nothing(memory, monkeypatch):
    old = claim(memory, "The walrus was born in Tromsø.", subject="Birth", at="1999-01-01")
    first, second = (claim(memory, "The walrus naps.", subject=name) for name in ("One", "Two"))
    memory.record("Feeding", working={"state": "blocked", "summary": "No quokka food."})
    assert [memory.why(one).salience for one in (old, first)] == [0.05, 1]
    assert memory.search("where was the walrus born?").results[0].claim_id == old

    def best():
        return memory.search("naps").results[0].claim_id

    memory.revise("reinforce", second)
    assert best() == second
    penalty = memory.revise("penalize", second, amount=0.75)
    assert (best(), memory.why(second).salience) == (first, 0.5)
    memory.undo(penalty.change_id)
    assert best() == second
    memory.revise("pin", old)
    later = time.time() + 180 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert [memory.why(one).salience for one in (old, first)] == [1, 0.5]
    assert memory.search("quokka", debug=True).results[0].salience == 0.05


PLAN = {"summary": "Move the walrus.", "nodes": [{"id": "a", "op": "lift"}, {"id": "b", "op": "```"}]}


def test_each_memory_type_can_be_written_directly_and_filtered_for(memory):
    memory.ingest("chat", [{"text": "walrus"}])
    memory.remember("A walrus fact.")
    memory.record("Move", working={"state": "executing", "next_actions": ["Call the walrus"]})
    memory.record("Wally", entity={"type": "person", "summary": "A walrus.", "aliases": ["Big W"]})
    memory.record(
        "Feed it", procedure={"summary": "When it is hungry.", "steps": ["Find the walrus"]}, evidence=["chat#0"]
    )
    memory.record("Moving", plan=PLAN | {"edges": [{"from": "a", "to": "b"}]})
    expected = {
        "episodic": "episodes/chat.jsonl",
        "semantic": "notes/remembered.md",
        "working": "working/move.md",
        "entity": "people/wally.md",
        "competence": "skills/feed-it/SKILL.md",
        "plan_graph": "plans/moving.md",
    }
    for memory_type, path in expected.items():
        found = memory.search("walrus", memory_types=[memory_type]).results
        assert {(hit.path, hit.memory_type) for hit in found} == {(path, memory_type)}
    skill = memory.get(expected["competence"], debug=True)
    assert (skill.frontmatter["name"], "- chat#0" in skill.content) == ("feed-it", True)
    graph = memory.get(expected["plan_graph"]).content.split("```jsonl\n")[1].split("\n```\n")[0]
    assert json.loads(graph.splitlines()[-1]) == {"edge": {"from": "a", "to": "b"}}
    memory.remember("Walrus tusks are long.", subject="big w")
    assert "Walrus tusks are long." in snippets(memory, "tusks", memory_types=["semantic"])
    with refused("invalid_request", "no node 'c'"):
        memory.record("Bad", plan=PLAN | {"edges": [{"from": "a", "to": "c"}]})


def test_recording_again_replaces_our_part_and_keeps_a_persons(memory, pages):
    memory.record("Move", working={"state": "planning", "summary": "Walrus <!-- scrubjay:end -->"})
    page = pages / "working/move.md"
    page.write_bytes(page.read_bytes() + b"\nMy own note.\n")
    memory.record("move", working={"state": "done"})
    text = page.read_text(encoding="utf-8")
    assert ("Walrus" in text, "status: done" in text, text.endswith("\nMy own note.\n")) == (False, True, True)


@pytest.mark.parametrize("exclusive", [False, True])
def test_relations_are_typed_edges(memory, exclusive):
    for employer in ("Acme", "Globex"):
        memory.record("Ada", relation={"predicate": "works at", "object": employer, "exclusive": exclusive})
    memory.record("Ada", relation={"predicate": "met_in", "object": memory.ingest("chat", [{"text": "hi"}]).path})
    edges = [(edge.predicate, edge.to) for edge in memory.link("neighbors", "entities/ada.md").edges]
    assert (
        edges
        == [("works_at", "entities/acme.md"), ("works_at", "entities/globex.md"), ("met_in", "episodes/chat.jsonl")][
            exclusive:
        ]
    )
    assert paths(memory, "Ada works Globex")[0] == "entities/ada.md"


def test_a_step_that_names_a_title_or_alias_is_linked_to_the_page(memory, pages):
    save(pages, {"ada.md": "---\ntitle: Ada Lovelace\naliases: [爱达]\n---\n", "it.md": ""})
    texts = ["It is ada lovelace's turn", "Lovelace Ada", "今天爱达来了"]
    memory.status(wait=5)
    path = memory.ingest("chat", [{"text": text} for text in texts]).path
    for answer in (memory.link("backlinks", "ada.md"), memory.link("neighbors", path)):
        assert [(edge.from_path, edge.step, edge.predicate, edge.to) for edge in answer.edges] == [
            (path, step, "mentions", "ada.md") for step in (0, 2)
        ]
