"""What a step keeps of a tool call, on each host."""

import json

import pytest
from samples import CONVERSATIONS, ClaudeCode, Codex, Hermes, OpenClaw, Opencode, Pi

from scrubjay.domain.tool_words import plan_of
from scrubjay.hosts.clipping import clipped, with_error_lines

LONG = "A line of no great interest.\n" * 200


def stored(memory):
    return [step for episode in memory.episodes().episodes for step in memory.steps(episode.episode).steps]


@pytest.mark.parametrize("host", CONVERSATIONS)
def test_a_report_is_whole_a_log_keeps_its_error_and_a_wrapper_is_left_out(host, user, repository, served, cli):
    talk, report = CONVERSATIONS[host](user, repository), f"{LONG}The cause is the cache.\n{LONG}".strip()
    talk.message("user", "<system_instruction>Work here.</system_instruction>\n\nFind it.")
    talk.result(talk.call("Task", {"prompt": "Look."}), report)
    talk.message("user", "Tool loaded.")
    talk.result(talk.call("Bash", {"command": "make"}), f"{LONG}KeyError: 'port'\n{LONG}")
    talk.result(talk.call("ExitPlanMode", {"plan": report}), f"Approved.\n## Approved Plan:\n{report}")
    talk.message("assistant", "NO_REPLY")
    cli("backfill")
    prompt, task, log, plan = stored(served)
    assert (prompt["text"], task["observation"], plan_of(plan)) == ("Find it.", report, report)
    assert "\nKeyError: 'port'\n" in log["observation"] and len(log["observation"]) < 1600
    assert "plain" not in json.dumps([prompt, task, log, plan])


def test_a_log_of_many_errors_keeps_the_first_and_the_last_and_nothing_private():
    errors = "".join(f"error: number {number} is wrong\n" for number in range(500))
    log = f"{LONG}<private>\nerror: mine\n</private>\n{errors}{LONG}"
    kept = with_error_lines(clipped(log, 1500), log)
    assert ("number 0 " in kept, "number 499 " in kept, "mine" in kept, len(kept) < 3700) == (True, True, False, True)


def claude_code(talk, status):
    call = talk.call("Bash", {})
    block = {"type": "tool_result", "tool_use_id": call, "content": f"Exit code {status}\nout" if status else "out"}
    talk.record("user", [block | {"is_error": bool(status)}])


def codex(talk, status):
    output = f"Wall time: 0.1 seconds\nProcess exited with code {status}\nOutput:\nout"
    talk.item(type="function_call_output", call_id=talk.call("exec_command", {}), output=output)


def older_codex(talk, status):
    output = json.dumps({"output": "out", "metadata": {"exit_code": status}})
    talk.item(type="function_call_output", call_id=talk.call("shell", {}), output=output)


def opencode(talk, status):
    state = {"status": "completed", "output": "out", "metadata": {"exit": status}}
    talk.parts("assistant", {"type": "tool", "tool": "bash", "state": state})


def hermes(talk, status):
    talk.result(talk.call("terminal", {}), json.dumps({"output": "out", "exit_code": status, "error": None}))


def pi(talk, status):
    output = f"out\n\nCommand exited with code {status}" if status else "out"
    talk.entry(role="toolResult", toolCallId=talk.call("bash", {}), content=output, isError=bool(status))


def openclaw(talk, status):
    talk.entry(role="toolResult", toolCallId=talk.call("exec", {}), content="out", details={"exitCode": status})


@pytest.mark.parametrize(
    ("host", "run"),
    [
        (ClaudeCode, claude_code),
        (Codex, codex),
        (Codex, older_codex),
        (Opencode, opencode),
        (Hermes, hermes),
        (Pi, pi),
        (OpenClaw, openclaw),
    ],
)
def test_a_command_keeps_its_exit_status(host, run, user, repository, served, cli):
    talk = host(user, repository)
    run(talk, 0)
    run(talk, 2)
    cli("backfill")
    assert [step["info"] for step in stored(served)] == [{"exit": 0}, {"exit": 2, "failed": True}]


def test_a_failed_tool_of_hermes_is_marked(user, repository, served, cli):
    talk = Hermes(user, repository)
    for result in ({"error": "File not found"}, {"content": "error", "error": None}):
        talk.result(talk.call("read_file", {}), json.dumps(result))
    cli("backfill")
    assert [step.get("info") for step in stored(served)] == [{"failed": True}, None]


def test_a_step_keeps_its_branch(user, repository, served, cli):
    talk = ClaudeCode(user, repository)
    for text, branch in (("One.", "fix-x"), ("Two.", "HEAD"), ("<scrubjay-memory>\nOurs.</scrubjay-memory>", "main")):
        talk.record("user", text, gitBranch=branch)
    Codex(user, repository, git={"branch": "fix-y"}).message("user", "Three.")
    cli("backfill")
    branches = {step["text"]: step.get("info") for step in stored(served)}
    assert branches == {"One.": {"branch": "fix-x"}, "Two.": None, "Three.": {"branch": "fix-y", "scripted": True}}


@pytest.mark.parametrize("was_stored_by_offset", [False, True])
def test_a_codex_rollout_is_stored_once_though_it_is_migrated(was_stored_by_offset, user, repository, served, cli):
    talk = Codex(user, repository).turn("One.", tool="shell").turn("Two.")
    records = [json.loads(line) for line in talk.file.read_text().splitlines()]
    for record in records[1:]:
        record["payload"].pop("id", None)
    talk.file.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    if was_stored_by_offset:
        steps = []
        for offset, record in enumerate(records[5:], 900):
            item, name = record["payload"], f"{record.get('timestamp')}:{offset}"
            if item["type"] == "message":
                steps.append({"id": name, "role": item["role"], "text": item["content"][0]["text"]})
            elif item["type"] == "function_call":
                steps.append({"id": f"{name}:{item['call_id']}", "role": "assistant", "action": {"tool": "shell"}})
        served.ingest(f"codex-{talk.id}", steps, project="example.com/a/api")
    else:
        cli("backfill")
    talk.file.write_text("".join(f"{json.dumps({'ordinal': n, **record})}\n" for n, record in enumerate(records)))
    assert (cli.json("backfill", "--again")["hosts"]["codex"]["added"], len(stored(served))) == (0, 5)
    talk.line({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}})
    cli("backfill")
    *steps, marker = stored(served)
    assert marker["info"] == {"abandoned": [step["id"] for step in steps[3:]]}
