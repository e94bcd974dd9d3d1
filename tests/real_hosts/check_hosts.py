"""Each real host, wired in by `scrubjay install`. Run by .ci/hosts, in a network that has only loopback."""

import json
import socket
from pathlib import Path

import pytest
from rig import Rig
from streamed import REPLY, streamed_model
from support import COMMAND, eventually, save

from scrubjay.hosts import HOSTS

DECISION = "We decided to use NATS for the billing queue."
SEARCH_TOOLS = {"opencode": "scrubjay_search", "openclaw": "scrubjay_search"}


@pytest.fixture
def rig():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with streamed_model() as model:
        yield (made := Rig(Path.home(), model))
        made.run(COMMAND, "stop")


def claims(rig):
    return [hit["snippet"] for hit in rig.scrubjay("search", "NATS", "--corpus", "durable")["results"]]


@pytest.mark.parametrize("host", HOSTS)
def test_a_host_remembers_captures_once_learns_and_has_the_tools(rig, host):
    repository = rig.repository("a/api")
    rig.scrubjay("install", host)
    rig.scrubjay("status", "--wait", "60")

    first = rig.say(host, f"{DECISION} Read the notes.", repository)
    assert "Memory (scrubjay)" in first[0] and "scrubjay-search" in first[0]
    ((asked, called, answered),) = rig.steps()
    assert (asked["text"], answered["text"]) == (f"{DECISION} Read the notes.", REPLY)
    assert "notes.txt" in json.dumps(called["action"]) and "port=8123" in called["observation"]
    (episode,) = rig.scrubjay("episodes")["episodes"]
    assert episode["agent"] == host
    assert episode["project"] == (str(rig.user / ".openclaw/workspace") if host == "openclaw" else "example.com/a/api")

    tool = SEARCH_TOOLS.get(host, "scrubjay__search")
    second = rig.say(host, f"Which queue does billing use? Use the tool {tool}.", repository)
    assert "NATS for the billing queue" in second[0]
    assert second[-1].count("NATS") > second[0].count("NATS"), "the tool found it too"
    assert [[step["role"] for step in steps] for steps in rig.steps()][1:] == [["user", "assistant"]]
    assert "scrubjay-memory" not in json.dumps(rig.steps())
    assert claims(rig) == [f"Learned: {DECISION[:-1]}"] * (host != "codex")

    assert rig.scrubjay("backfill", host, "--again")["hosts"][host] == {"conversations": 2, "added": 0, "problems": []}
    assert rig.scrubjay("doctor", host)["ok"]
    assert rig.run("git", "status", "--porcelain", cwd=repository) == "?? notes.txt\n"
    rig.scrubjay("uninstall", host)
    assert "NATS" not in rig.say(host, "Which queue does billing use?", repository)[0]


def test_a_decision_in_claude_code_reaches_codex_and_hermes_in_that_repository_only(rig):
    here, elsewhere = rig.repository("a/api"), rig.repository("b/api")
    rig.scrubjay("install", "claude-code", "codex", "hermes")
    rig.scrubjay("status", "--wait", "60")
    rig.say("claude-code", DECISION, here)
    for host in ("codex", "hermes"):
        assert "NATS for the billing queue" in rig.say(host, "Which queue does billing use?", here)[0]
        assert "NATS" not in "".join(rig.say(host, "Which queue does billing use?", elsewhere))


@pytest.mark.parametrize("host", ["claude-code", "codex", "opencode", "pi"])
def test_a_compacted_conversation_is_captured_once_and_resumes_with_a_wake(rig, host):
    repository = rig.repository("a/api")
    rig.scrubjay("install", host, "--skip-lend")
    rig.model.usages += [900_000] * (host != "claude-code")
    rig.say(host, DECISION, repository)
    save(rig.user, {".scrubjay/spaces/default/pages/core/user.md": "The user is a beekeeper.\n"})
    rig.scrubjay("status", "--wait", "60")
    if host == "claude-code":
        rig.say(host, "/compact", repository, "-c")
    if host == "codex":
        rig.run("codex", "exec", "--skip-git-repo-check", "resume", "--last", "Go on.", cwd=repository)
    else:
        rig.say(host, "Go on.", repository, "-c")
    assert "beekeeper" in rig.model.requests[-1]
    assert rig.scrubjay("backfill", host, "--again")["hosts"][host]["added"] == 0
    (steps,) = rig.steps()
    assert [step["text"] for step in steps if step["role"] == "user"] == [DECISION, "Go on."]
    assert len(steps) <= 5


def test_openclaw_as_a_package_alone_reaches_a_daemon_over_http_and_stores_the_same_steps(rig):
    rig.scrubjay("install", "openclaw", "--skip-mcp", "--skip-skills")
    token = rig.scrubjay("auth", "new", "claw", "--max-sensitivity", "high")["token"]
    url = json.loads((rig.user / ".scrubjay/daemon.json").read_bytes())["url"]
    file = rig.user / ".openclaw/openclaw.json"
    settings = json.loads(file.read_bytes())
    options = settings["plugins"]["entries"]["scrubjay"]["config"]
    options |= {"endpoint": url, "api_key": token, "scope": "billing"}
    file.write_text(json.dumps(settings), encoding="utf-8")
    rig.say("openclaw", f"{DECISION} Read the notes.", rig.user)
    assert [(e["project"], e["agent"], e["steps"]) for e in rig.scrubjay("episodes")["episodes"]] == [
        ("billing", "claw", 3)
    ]
    assert eventually(lambda: claims(rig))
    del options["endpoint"], options["api_key"]
    file.write_text(json.dumps(settings), encoding="utf-8")
    assert rig.scrubjay("backfill", "openclaw")["hosts"]["openclaw"] == {"conversations": 1, "added": 0, "problems": []}
