import json
import shutil
import subprocess
from itertools import count
from pathlib import Path

import pytest
from failures import DIAGNOSIS, ERROR, FAILING, solved_before

NODE = shutil.which("node") or shutil.which("node", path=Path(__file__).parents[2] / ".cache/hosts/node/bin")
pytestmark = pytest.mark.skipif(not NODE, reason="Node is not installed.")
ASK = {"prompt": "Where does Orchid deploy?"}
OWNERS = {"commands": {"ownerAllowFrom": ["telegram:1"]}}


@pytest.fixture
def claw(http, served):
    served.remember("Orchid deploys to Frankfurt.", subject="Orchid", project="ops")
    served.remember("Orchid deploys to Mars.", subject="Orchid", project="other")
    served.remember("Orchid deploys with the root key.", subject="Orchid", project="ops", sensitivity="high")
    address = {
        "endpoint": http.url.removeprefix("http://"),
        "api_key": served.auth_new("claw", max_sensitivity="high").token,
    }

    def run(options, *calls):
        given = json.dumps({"options": address | options, "calls": calls, "config": OWNERS})
        host = Path(__file__).with_name("openclaw_host.mjs")
        return json.loads(subprocess.run([NODE, host], input=given, capture_output=True, text=True, check=True).stdout)

    return run


def test_it_reads_only_the_trusted_scopes_up_to_its_sensitivity(claw):
    def found(**options):
        said = json.dumps(claw(options, ["before_prompt_build", ASK], ["search", {"query": "Orchid"}]))
        return [word for word in ("Frankfurt", "Mars", "root key", "# Roots", "Retrieval is off") if word in said]

    assert found(scope="ops") == ["Frankfurt", "# Roots"]
    assert found(scope="ops", auto_context=False) == ["Frankfurt"]
    assert found(scope="ops", trust_scopes=["other"], auto_context=False) == ["Mars"]
    assert found(trust_scopes=["ops", "other"], max_read_sensitivity="high", auto_context=False) == [
        "Frankfurt",
        "Mars",
        "root key",
    ]
    assert found() == found(scope=" ", trust_scopes=[""]) == ["Retrieval is off"]


def test_a_group_chat_gets_no_memory_and_gives_none(claw, served):
    turn = {"messages": [{"role": "user", "content": "Hello", "timestamp": 1_800_000_000_000}]}
    group = {"sessionKey": "agent:main:telegram:group:7"}
    calls = [["before_prompt_build", ASK, group], ["search", {"query": "Orchid"}, group], ["agent_end", turn, group]]
    assert claw({"scope": "ops"}, *calls)["results"] == [None] * 3
    assert served.episodes().episodes == []
    claw({"scope": "ops", "default_sensitivity": "medium"}, ["agent_end", turn], ["agent_end", turn])
    assert [(e.project, e.sensitivity, e.steps) for e in served.episodes().episodes] == [("ops", "medium", 1)]


def test_in_a_session_that_they_share_a_stranger_gets_and_gives_nothing_and_the_owner_does(claw, served):
    messages, calls = [], []
    for sender, channel in [("1", "telegram"), ("2", "telegram"), ("1", "irc"), ("1", "telegram")]:
        context, is_owner = {"channel": channel, "senderId": sender}, (sender, channel) == ("1", "telegram")
        for role in ("user", "assistant"):
            text = f"{'Mine' if is_owner else 'Theirs'} {len(messages)}."
            messages.append({"role": role, "content": text, "timestamp": 1_800_000_000_000 + len(messages)})
        calls += [
            ["before_prompt_build", ASK, context],
            ["before_tool_call", {"toolName": "scrubjay__search"}, {"requester": {"senderIsOwner": is_owner}}],
            ["agent_end", {"messages": list(messages)}, context],
        ]
    # OpenClaw's own word counts, for a sender that has no id too.
    calls += [["search", {"query": "Orchid"}, {"senderIsOwner": False}], ["before_prompt_build", ASK]]
    *turns, found, injected = claw({"scope": "ops"}, *calls)["results"]
    assert ["Frankfurt" in json.dumps(result) for result in turns[::3]] == [True, False, False, True]
    assert [bool(result and result["block"]) for result in turns[1::3]] == [False, True, True, False]
    assert found is injected is None
    assert [step["text"] for step in served.steps("openclaw-s").steps] == ["Mine 0.", "Mine 1.", "Mine 6.", "Mine 7."]


def test_bad_values_are_refused_and_status_counts_records(claw):
    bad = {
        "context_limit": 0,
        "min_salience": 2,
        "context_types": ["dreams"],
        "max_read_sensitivity": "all",
        "scopes": [],
    }
    for name, value in bad.items():
        assert name in claw({name: value})["results"][0]
    limit, status = claw({"scope": "ops"}, ["search", {"query": "a", "limit": 1.5}], ["status", {}])["results"]
    assert "limit must fit" in limit
    assert status["text"].endswith("| 6 records | 1 memory type | embeddings off")
    assert "disconnected" in claw({"api_key": "wrong"}, ["status", {}])["results"][0]["text"]


def test_a_failed_command_gets_its_diagnosis_only_where_a_prompt_would_get_memory(claw, served):
    served.ingest(episode="earlier", steps=solved_before(), project="ops", sensitivity="medium")
    ids = count()

    def gets_it(context=None, exit_code=2, **options):
        context = {"sessionId": f"s{next(ids)}", **(context or {})}
        result = {"content": [{"type": "text", "text": ERROR}], "details": {"exitCode": exit_code}}
        failure = ["tool_result", {"args": {"command": FAILING}, "result": result}, context | {"trigger": "user"}]
        options = {"scope": "ops", "max_read_sensitivity": "medium"} | options
        return DIAGNOSIS in json.dumps(claw(options, ["before_prompt_build", {}, context], failure)["results"][1])

    assert gets_it()
    assert not gets_it(exit_code=0) and not gets_it(exit_code=None)
    assert not gets_it({"sessionKey": "agent:main:telegram:group:7"}) and not gets_it({"trigger": "heartbeat"})
    assert not gets_it(scope="") and not gets_it(trust_scopes=["other"]) and not gets_it(max_read_sensitivity="low")
    assert not gets_it(auto_context=False) and not gets_it(context_types=["semantic"])
