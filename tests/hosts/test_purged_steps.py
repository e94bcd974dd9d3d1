"""Purges and forgets hold through a backfill, also where a tombstone knows only the content of a plainly cut step."""

import json
import time

import pytest
from samples import ClaudeCode
from support import files_holding, refused

from scrubjay.hosts.clipping import clipped

SECRET = "sk-abcdefghijklmnopqrstuvwx1234"
WRAPPED = "<system_instruction>Work here.</system_instruction>\nI have zymurgitis."
LOG = "A line.\n" * 200 + "KeyError: 'zymurgitis'\n" + "A line.\n" * 200


def purge(memory, target):
    memory.purge(target, dry_run=False, reason="Private.", expected_hash=memory.purge(target).hash)


def times(talk):
    records = map(json.loads, talk.file.read_text().splitlines())
    return [(record["uuid"], record["timestamp"]) for record in records if "uuid" in record]


@pytest.fixture
def talk(user, repository):
    return ClaudeCode(user, repository, time.time() - 1000)


def test_a_purged_episode_of_plain_steps_stays_out_and_so_does_a_copy(talk, home, served, cli):
    talk.record("user", WRAPPED, gitBranch="fix-x")
    talk.result(talk.call("Bash", {}), LOG)
    (_, asked), (_, called), _ = times(talk)
    call = {"action": {"tool": "Bash", "input": {}}, "observation": clipped(LOG.strip(), 1500)}
    steps = [{"role": "user", "at": asked, "text": WRAPPED}, {"role": "assistant", "at": called, **call}]
    served.ingest(f"claude-code-{talk.id}", steps)
    purge(served, f"claude-code-{talk.id}")
    talk.file.with_name("fork.jsonl").write_bytes(talk.file.read_bytes())
    cli("backfill")
    assert (served.episodes().episodes, files_holding(home, "zymurgitis")) == ([], [])


def test_a_forgotten_plain_step_is_not_recalled_from_a_copy(talk, served, cli):
    talk.record("user", WRAPPED, gitBranch="fix-x")
    served.ingest("original", [{"role": "user", "at": times(talk)[0][1], "text": WRAPPED}])
    claim = served.remember("Is ill.", evidence=[{"episode": "original", "step": 0}])
    served.memory_write(action="forget", claim_id=claim.claim_id)
    cli("backfill")
    assert served.search("zymurgitis").results == []


@pytest.mark.parametrize("place", [0, 1, 2, "all"])
@pytest.mark.parametrize("by_id", [False, True])
def test_what_was_purged_stays_out_when_it_is_redacted_differently(place, by_id, talk, home, served, cli):
    episode, texts, private = f"claude-code-{talk.id}", ["One.", "Two.", "Three."], 1 if place == "all" else place
    texts[private] = f"The zymurgitis key is {SECRET}"
    for text in texts:
        talk.record("user", text)
    steps = [
        {"id": name, "role": "user", "at": at, "text": text.replace(SECRET, "as other rules left it")}
        for (name, at), text in zip(times(talk), texts, strict=True)
    ]
    if not by_id:
        del steps[private]["id"]
    served.ingest(episode, steps, project="example.com/a/api")
    cited = [{"episode": episode, "step": private}]
    purge(served, episode if place == "all" else served.remember("Has a key.", evidence=cited).claim_id)
    talk.at = time.time() + 5
    talk.message("user", "Later.")
    assert cli.json("backfill")["hosts"]["claude-code"]["added"] == 1
    assert (served.steps(episode).steps[-1]["text"], files_holding(home, "zymurgitis")) == ("Later.", [])


@pytest.mark.parametrize(("first", "second"), [("hunter", "[REDACTED]"), ("[REDACTED]", "hunter")])
def test_a_numbered_step_may_be_sent_again_under_other_rules(first, second, memory):
    def send(word, verb="is"):
        return memory.ingest("run", [{"step": 0, "action": {"say": [f"The word {verb} {word}, I think."]}}])

    assert (send(first).added, send(second).duplicates) == (1, 1)
    with refused("step_conflict"):
        send(second, "was")
    purge(memory, memory.remember("Has a word.", evidence=[{"episode": "run", "step": 0}]).claim_id)
    assert send(second).purged == 1
