import json

import pytest
from failures import DIAGNOSIS, ERROR, FAILING, solved_before
from samples import ClaudeCode
from support import save, snapshot

FAILURE = {"tool_name": "Bash", "tool_input": {"command": FAILING}, "error": f"Exit code 2\n{ERROR}"}


@pytest.fixture
def talk(user, repository, served):
    served.ingest(episode="earlier", steps=solved_before(), cwd=repository)
    return ClaudeCode(user, repository)


def test_a_conversation_and_each_of_its_subagents_get_the_diagnosis_once(talk, hook):
    for asker in ({"agent_id": "a1"}, {}, {"agent_id": "a2"}):
        blocks = [hook(talk, "PostToolUseFailure", **FAILURE, **asker) for _ in range(2)]
        assert [block.count(DIAGNOSIS) for block in blocks] == [1, 0]


def test_only_a_shell_command_that_failed_in_this_project_gets_it(user, talk, hook):
    for other in ({"is_interrupt": True}, {"tool_name": "Read"}, {"error": None}, {"cwd": str(user)}):
        assert hook(talk, "PostToolUseFailure", **FAILURE | other) == ""
    assert DIAGNOSIS in hook(talk, "PostToolUseFailure", **FAILURE)


def test_known_fix_is_on_the_command_line_and_in_the_sdk(talk, repository, served, cli):
    assert DIAGNOSIS in cli("known-fix", ERROR, "--command", FAILING, "--cwd", repository)
    assert DIAGNOSIS in served.known_fix(ERROR, command=FAILING, cwd=repository).block


def test_doctor_notices_a_missing_failure_hook_and_install_adds_it(user, home, cli):
    save(user, {".claude/settings.json": '{ "model": "m" }\n'})
    before, file = snapshot(user), user / ".claude/settings.json"
    cli("install", "claude-code")
    settings = json.loads(file.read_bytes())
    (group,) = settings["hooks"].pop("PostToolUseFailure")
    assert group["matcher"] == "Bash|PowerShell" and "PostToolUse" not in settings["hooks"]
    installed = file.read_bytes()
    file.write_text(json.dumps(settings), encoding="utf-8")
    assert "out of date" in cli.run("doctor", "claude-code").stdout
    cli("install", "claude-code")
    assert json.loads(file.read_bytes()) == json.loads(installed)
    cli("uninstall")
    assert json.loads(file.read_bytes()) == {"model": "m"} and snapshot(user).keys() == before.keys()
