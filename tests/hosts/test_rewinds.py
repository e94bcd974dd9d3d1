import json

import pytest
from samples import CONVERSATIONS, ClaudeCode, Opencode, Pi
from support import eventually


def abandoned(memory):
    """The texts that each marker names."""
    steps = [step for episode in memory.episodes().episodes for step in memory.steps(episode.episode).steps]
    texts = {step["id"]: step.get("text") or step.get("observation") for step in steps}
    return [[texts[name] for name in step["info"]["abandoned"]] for step in steps if step["role"] == "system"]


@pytest.mark.parametrize("host", CONVERSATIONS)
def test_each_rewind_is_marked_once_as_it_happens(host, user, repository, served, hook, cli):
    talk = CONVERSATIONS[host](user, repository).turn("Start.", "Ready.")
    hook(talk.turn("Use Kafka.", "Kafka it is.", tool="Bash"), "Stop")
    assert abandoned(served) == []
    hook(talk.undo().turn("Use NATS.", "NATS it is."), "Stop")
    first = ["Use Kafka.", "port=8123", "Kafka it is."]
    assert abandoned(served) == [first]
    hook(talk.turn("Test it.", "Tested."), "Stop")
    hook(talk.undo().turn("Ship it.", "Shipped."), "Stop")
    assert cli.json("backfill", "--again")["hosts"][host]["added"] == 0
    assert abandoned(served) == [first, [*first, "Test it.", "Tested."]]


@pytest.mark.parametrize("host", [host for host in CONVERSATIONS if host != "opencode"])
def test_backfill_marks_a_rewind_to_the_very_start(host, user, repository, served, cli):
    CONVERSATIONS[host](user, repository).turn("Use Kafka.", "Kafka it is.").undo().turn("Use NATS.")
    cli("backfill")
    assert abandoned(served) == [["Use Kafka.", "Kafka it is."]]


def test_parallel_calls_hooks_retries_and_compaction_are_no_rewinds(user, repository, served, hook, cli):
    talk = ClaudeCode(user, repository).turn("One.")
    talk.message("user", "Two.")
    first, fork = talk.call("Read", {}), talk.leaf
    second = talk.call("Read", {})
    talk.result(second, "b")
    hook(talk, "PreCompact")
    talk.leaf = fork
    talk.result(first, "a")
    talk.record("attachment", "", attachment={"type": "hook_success"}, parentUuid=fork)
    talk.record("system", "", subtype="api_error", parentUuid=fork)
    talk.message("assistant", "Read.")
    talk.leaf = "a record that was never written"
    hook(talk.turn("Three."), "Stop")
    talk.record("system", "", subtype="compact_boundary", parentUuid=None)
    talk.record("user", "A summary.", isCompactSummary=True)
    hook(talk.turn("Four."), "Stop")
    cli("backfill", "--again")
    assert (abandoned(served), served.episodes().episodes[0].steps) == ([], 10)


def test_going_back_to_an_abandoned_branch_restores_it(user, repository, served, hook):
    talk = Pi(user, repository).turn("Start.").turn("Kafka.", "K.")
    kafka = talk.leaf
    hook(talk.undo().turn("NATS.", "N."), "Stop")
    talk.leaf = kafka
    hook(talk.turn("Go on."), "Stop")
    assert abandoned(served) == [["Kafka.", "K."], ["NATS.", "N."]]


def test_opencodes_revert_counts_at_once_and_can_be_taken_back(user, repository, served, hook):
    talk = Opencode(user, repository).turn("Start.")
    prompt = talk.parts("user", {"type": "text", "text": "Kafka."})
    for revert in (None, json.dumps({"messageID": prompt}), None):
        talk.sql("UPDATE session SET revert = ?", revert)
        hook(talk, "Stop")
    assert abandoned(served) == [["Kafka."], []]


def test_a_rewind_in_a_long_transcript_is_marked_in_the_background(user, repository, served, hook, cli):
    talk = ClaudeCode(user, repository).turn("Read it.", tool="Read", output="line\n" * 300_000).turn("Kafka.", "K.")
    cli("backfill")
    hook(talk.undo().turn("NATS."), "Stop")
    assert served.episodes().episodes[0].steps >= 7
    hook(talk, "SessionEnd")
    assert eventually(lambda: abandoned(served)) == [["Kafka.", "K."]]
