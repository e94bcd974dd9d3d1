import json
import os

import pytest
from support import refused, snippets

from scrubjay import Memory
from scrubjay.domain import limits


def lines(home, name="chat"):
    return [json.loads(line) for line in (home / f"spaces/default/episodes/{name}.jsonl").read_bytes().splitlines()]


@pytest.mark.on_files
def test_a_step_sent_again_changes_nothing(memory, home):
    steps = [{"step": 0, "text": "one", "info": {"a": 1, "b": 2}}, {"id": "host-7", "text": "two"}]
    assert memory.ingest("chat", steps).added == 2
    before = lines(home)
    again = memory.ingest("chat", [{"step": 0, "text": "one", "info": {"b": 2, "a": 1}}, steps[1], steps[1]])
    assert (again.added, again.duplicates, again.steps, lines(home)) == (0, 3, 2, before)


def test_the_same_number_with_other_content_refuses_the_whole_batch(memory):
    memory.ingest("chat", [{"step": 0, "text": "one"}])
    with refused("step_conflict", "Step 0"):
        memory.ingest("chat", [{"step": 1, "text": "walrus"}, {"step": 0, "text": "other"}])
    assert snippets(memory, "walrus") == []
    assert memory.ingest("chat", [{"step": 1, "text": "seal"}]).added == 1


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"txet": "typo"}, "steps[1].txet: unknown field"),
        ({"role": "user"}, "steps[1]: a step needs text"),
        ({"text": 5}, "steps[1].text"),
        ({"text": "x", "step": -1}, "steps[1].step"),
        ({"text": "x", "at": "01/02/2024"}, "steps[1].at: '01/02/2024' is not a clear time"),
        ({"info": nested(limits.NESTING + 1)}, "steps[1].info: nested more than 64"),
    ],
)
def test_a_bad_step_is_named_and_nothing_is_written(memory, step, cause):
    with refused("invalid_request", cause):
        memory.ingest("chat", [{"text": "fine"}, step])
    assert memory.status().session_files == 0


def test_a_step_past_the_limit_is_refused(memory):
    with refused("step_too_large", "steps[0]"):
        memory.ingest("chat", [{"text": "x" * limits.STEP_BYTES}])


@pytest.mark.parametrize(
    "at",
    ["2024-03-05", "2024/3/5", "2024-03-05 00:00 UTC", "March 5th, 2024", "5 Mar 2024", 1709596800, 1709596800000],
)
def test_clear_spellings_of_a_time_mean_the_same(memory, at):
    memory.ingest("chat", [{"content": "hello", "timestamp": at}])
    assert memory.search("hello").results[0].at == "2024-03-05T00:00:00Z"


@pytest.mark.on_files
def test_episode_names_never_collide_or_escape(memory, home):
    names = ["chat", "Chat", "../chat", "a/b", "a_b", "a-b", "CON", "con", "北京", "x" * 400, ".", "a:b?"]
    for name in names:
        memory.ingest(name, [{"step": 0, "text": f"walrus {name}"}])
    assert sorted(hit.episode for hit in memory.search("walrus", k=50).results) == sorted(names)
    assert len({name.casefold() for name in os.listdir(home / "spaces/default/episodes")}) == len(names)


def test_labels_are_fixed_by_the_first_write(memory):
    memory.ingest("chat", [{"text": "one"}], project="a")
    assert memory.ingest("chat", [{"text": "two"}]).added == 1
    for labels in ({"project": "b"}, {"sensitivity": "high"}):
        with refused("episode_labels"):
            memory.ingest("chat", [{"text": "three"}], **labels)


@pytest.mark.on_files
def test_a_torn_last_line_costs_only_itself(home):
    with Memory.open() as memory:
        path = memory.ingest("chat", [{"text": "first walrus"}]).path
    with (home / "spaces/default" / path).open("ab") as stream:
        stream.write(b'{"step":1,"text":"tor')
    with Memory.open() as memory:
        assert memory.status(wait=5).steps == 1
        memory.ingest("chat", [{"text": "second walrus"}])
        assert [(hit.step, hit.lines) for hit in memory.search("second").results] == [(1, "4-4")]
        assert "second walrus" in memory.get(path, from_line=4).content
        assert [problem.reason for problem in memory.link("lint").problems] == ["Line 3 is not a step."]


@pytest.mark.on_files
def test_a_disk_that_refuses_leaves_the_episode_as_it_was(memory, home, monkeypatch):
    memory.ingest("chat", [{"text": "one"}])
    before = lines(home)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, refused("storage_error", "No space left"):
        patch.setattr(os, "fsync", full)
        memory.ingest("chat", [{"text": "two"}])
    assert lines(home) == before
    assert memory.ingest("chat", [{"text": "two"}]).steps == 2


def test_a_long_step_is_one_hit_that_shows_the_matching_part(memory):
    text = "Filler sentence about walrus. " * 400 + "The quokka appears at the end."
    memory.ingest("chat", [{"action": {"tool": "read"}, "observation": text}])
    (hit,) = memory.search("quokka walrus").results
    assert "quokka" in hit.snippet
    assert len(hit.snippet) < 1000
