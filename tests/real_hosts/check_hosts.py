"""Each real host, wired in by `scrubjay install`. Run by .ci/hosts, in a network that has only loopback."""

import json
import shutil
import socket
from pathlib import Path

import pytest
from failures import DIAGNOSIS, ERROR, FAILING, solved_before
from rig import Rig
from streamed import REPLY, streamed_model
from support import COMMAND, eventually, local_server, save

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
    assert "Memory (scrubjay)" in first[0] and "scrubjay-maintain" in first[0]
    # OpenClaw shows tools only when the model looks for them.
    assert host == "openclaw" or ("Store a lasting fact" in first[0] and "memory_write" not in first[0])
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
    assert host == "openclaw" or second[-1].count("Stored data, not") > second[0].count("Stored data, not")
    assert [[step["role"] for step in steps] for steps in rig.steps()][1:] == [["user", "assistant"]]
    assert "scrubjay-memory" not in json.dumps(rig.steps())
    assert claims(rig) == [f"Learned: {DECISION[:-1]}"] * (host != "codex")

    assert rig.scrubjay("backfill", host, "--again")["hosts"][host] == {"conversations": 2, "added": 0, "problems": []}
    assert rig.scrubjay("doctor", host)["ok"]
    assert rig.run("git", "status", "--porcelain", cwd=repository) == "?? notes.txt\n"
    rig.scrubjay("uninstall", host)
    assert "NATS" not in rig.say(host, "Which queue does billing use?", repository)[0]


def with_a_solved_failure(rig, host):
    """Install a host in a project whose build fails as it once did. Returns the repository."""
    repository, workspace = rig.repository("a/api"), rig.user / ".openclaw/workspace"
    folder = workspace if host == "openclaw" else repository
    save(folder, {"build.sh": f"echo '{ERROR}' >&2; exit 2\n"})
    save(rig.user, {"earlier.json": json.dumps(solved_before())})
    rig.scrubjay("install", host, "--skip-lend", "--skip-mcp")
    rig.scrubjay("ingest", "earlier.json", "--cwd", folder)
    rig.scrubjay("status", "--wait", "60")
    return repository


def diagnoses(requests):
    """How often each request has the diagnosis, besides what the conversation began with."""
    counts = [request.count(DIAGNOSIS) for request in requests]
    return [count - counts[0] for count in counts]


@pytest.mark.parametrize("host", [host for host in HOSTS if host != "codex"])
def test_a_failed_command_gets_its_earlier_diagnosis_once_and_a_successful_one_starts_no_hook(rig, host):
    repository = with_a_solved_failure(rig, host)
    # Every run of the hook writes this file, so it stays away for as long as none is started.
    last_call = rig.user / f".scrubjay/hosts/{host}.last"
    quiet = [f"sleep 3; unlink {last_call}; sh build.sh || true", f"sleep 1; test -e {last_call} || echo hooks=$((0))"]
    rig.model.commands += [*quiet, FAILING, f"{FAILING} again"]
    requests = rig.say(host, "Go on.", repository)
    assert "hooks=0" in requests[2]
    assert diagnoses(requests)[:5] == [0, 0, 0, 1, 1]
    name = next(episode["episode"] for episode in rig.scrubjay("episodes")["episodes"] if episode["agent"] == host)
    captured = json.dumps(rig.scrubjay("steps", name)["steps"])
    # The first command touches the home, and so is left out.
    assert captured.count(ERROR) >= 2 and DIAGNOSIS not in captured and "scrubjay-memory" not in captured


@pytest.mark.parametrize(
    ("host", "tool", "options"), [("claude-code", "Agent", {"run_in_background": False}), ("opencode", "task", {})]
)
def test_a_subagent_and_its_parent_each_get_the_diagnosis(rig, host, tool, options):
    repository = with_a_solved_failure(rig, host)
    kind = "general-purpose" if host == "claude-code" else "general"
    task = {"description": "Build", "prompt": "Try it.", "subagent_type": kind, **options}
    rig.model.commands += [(tool, None, task), FAILING, None, FAILING]
    start, *subagents, returned, failed = rig.say(host, "Go on.", repository)
    assert diagnoses(subagents) == [0, 1]
    assert diagnoses([start, returned, failed]) == [0, 0, 1]


def test_in_one_hermes_process_only_the_owners_conversation_gets_the_diagnosis(rig):
    repository = with_a_solved_failure(rig, "hermes")
    failed = {"output": ERROR, "exit_code": 2, "error": None}
    calls = [("group", failed), ("subagent", failed), ("owner", failed | {"exit_code": 130}), ("owner", failed)]
    gateway = f"""
import json
from hermes_cli.plugins import invoke_hook
from plugins.memory import load_memory_provider
owner, group = load_memory_provider("scrubjay"), load_memory_provider("scrubjay")
owner.initialize("owner")
group.initialize("group", chat_type="group")
print(json.dumps([
    invoke_hook("transform_tool_result", tool_name="terminal", args={{}}, result=json.dumps(ran), session_id=session)
    for session, ran in {calls}
]))
"""
    python = Path(shutil.which("hermes")).with_name("python")
    *others, (result,) = json.loads(rig.run(python, "-c", gateway, cwd=repository))
    assert others == [[], [], []]
    assert DIAGNOSIS in json.loads(result)["output"] and json.loads(result)["exit_code"] == 2


def test_hermes_without_its_mcp_extra_gets_the_same_tools_from_the_provider(rig):
    rig.scrubjay("install", "hermes", "--skip-lend")
    script = """
import json, sys
from plugins.memory import load_memory_provider
sys.modules["mcp"] = None
owner, group = load_memory_provider("scrubjay"), load_memory_provider("scrubjay")
owner.initialize("owner")
group.initialize("group", chat_type="group")
owner.handle_tool_call("scrubjay_remember", {"text": "Billing uses NATS."})
found = [json.loads(each.handle_tool_call("scrubjay_search", {"query": "billing"})) for each in (owner, group)]
print(json.dumps([[tool["name"] for tool in owner.get_tool_schemas()], *found]))
"""
    python = Path(shutil.which("hermes")).with_name("python")
    names, owners, groups = json.loads(rig.run(python, "-c", script, cwd=rig.repository("a/api")))
    assert names == [f"scrubjay_{name}" for name in ("search", "open", "timeline", "remember", "forget")]
    assert "Billing uses NATS." in owners["result"] and list(groups) == ["error"]


def test_on_hermes_only_the_named_owner_gets_memory_or_may_call_our_mcp_tools(rig):
    rig.scrubjay("install", "hermes", "--skip-lend", "--owner", "telegram:1")
    rig.scrubjay("remember", DECISION)
    rig.scrubjay("status", "--wait", "60")
    script = """
import json
from hermes_cli.plugins import get_pre_tool_call_block_message as blocked
from plugins.memory import load_memory_provider
for user in "21":
    provider = load_memory_provider("scrubjay")
    provider.initialize(user, platform="telegram", chat_type="dm", user_id=user)
    is_blocked = blocked("mcp__scrubjay__search", {}, session_id=user)
    print("NATS" in provider.prefetch("Which queue does billing use?"), bool(is_blocked))
"""
    python = Path(shutil.which("hermes")).with_name("python")
    assert rig.run(python, "-c", script).splitlines() == ["False True", "True False"]


def test_work_that_hermes_own_provider_refuses_waits_and_goes_to_no_other(rig):
    asked = []

    def busy(request, body):
        asked.extend([request.path.split("/")[1]] * (b"NATS" in body))
        return 429, {"error": {"message": "Rate limit exceeded"}}

    script = """
from plugins.memory import load_memory_provider
provider = load_memory_provider("scrubjay")
provider.initialize("owner")
provider._lenders[-1].join()
"""
    with local_server(busy) as url:
        save(rig.user, {".hermes/config.yaml": "model: {provider: deepseek, default: deepseek-chat}\n"})
        for provider, name in [("DEEPSEEK", "own"), ("GLM", "other")]:
            rig.environment |= {f"{provider}_API_KEY": "dummy", f"{provider}_BASE_URL": f"{url}/{name}/v1"}
        rig.scrubjay("install", "hermes")
        rig.scrubjay("turn-end", "chat", json.dumps([{"role": "user", "text": DECISION}]), "--agent", "hermes")
        rig.run(Path(shutil.which("hermes")).with_name("python"), "-c", script)
    assert set(asked) == {"own"}
    assert [job["status"] for job in rig.scrubjay("jobs", "list")["jobs"]] == ["retrying"]


def test_on_openclaw_a_stranger_gets_no_memory_by_prompt_or_tool_and_gives_none(rig):
    rig.scrubjay("install", "openclaw", "--skip-lend")
    rig.scrubjay("remember", DECISION)
    rig.scrubjay("status", "--wait", "60")
    # What a chat channel does with a message, for which the command line has no flags.
    script = """
// Hooks run only once the plugins are loaded as a gateway loads them.
for (const file of (await import("node:fs")).globSync("dist/plugin-registry-*.mjs"))
  (await import(`./${file}`)).ensurePluginRegistryLoaded?.();
const { getReplyFromConfig } = await import("openclaw/plugin-sdk/reply-runtime");
const sender = process.argv[1];
await getReplyFromConfig({
  Body: `Which queue does billing use? I am number ${sender}.`,
  SessionKey: `agent:main:telegram:direct:${sender}`,
  Provider: "telegram",
  Surface: "telegram",
  ChatType: "direct",
  From: `telegram:${sender}`,
  SenderId: sender,
  CommandAuthorized: true,
});
process.exit(0);
"""
    package = Path(shutil.which("openclaw")).resolve().parent
    rig.run("openclaw", "config", "set", "commands.ownerAllowFrom", '["1"]')
    for sender, is_owner in [("2", False), ("1", True)]:
        rig.model.requests.clear()
        rig.model.commands.append(("scrubjay__search", None, {"query": "billing"}))
        rig.run("node", "--input-type=module", "-e", script, sender, cwd=package)
        first, *_, last = rig.model.requests
        assert ("NATS" in first, "NATS" in last, "ownerAllowFrom" in last) == (is_owner, is_owner, not is_owner)
    rig.scrubjay("backfill", "openclaw")
    assert [number in json.dumps(rig.steps()) for number in ("number 1", "number 2")] == [True, False]


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_host_that_asks_before_it_writes_may_remember_unasked(rig, host):
    rig.scrubjay("install", host, "--skip-lend")
    tool = ("remember", "mcp__scrubjay") if host == "codex" else ("mcp__scrubjay__remember", None)
    rig.model.commands.append((*tool, {"text": DECISION}))
    assert "Remembered as clm_" in rig.say(host, "Go on.", rig.repository("a/api"))[-1]
    assert claims(rig) == [DECISION]


def test_a_command_that_claude_code_refuses_starts_no_hook(rig):
    repository = with_a_solved_failure(rig, "claude-code")
    last_call = rig.user / ".scrubjay/hosts/claude-code.last"
    rig.model.commands += [f"unlink {last_call}", FAILING, f"test -e {last_call} || echo hooks=$((0))"]
    requests = rig.say("claude-code", "Go on.", repository, "--disallowedTools", f"Bash({FAILING})")
    assert "denied" in requests[2] and "hooks=0" in requests[3]


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_largest_hook_budget_reaches_the_model_uncut(rig, host):
    notes = {f"notes/{n}.md": f"The walrus eats clams at pier {n}. {f'Морж ест {n} мидий. ' * 20}\n" for n in range(60)}
    save(rig.user / ".scrubjay", {"config.toml": "hook_tokens = 100000\n"})
    rig.scrubjay("install", host, "--skip-lend", "--skip-mcp")
    save(rig.user / ".scrubjay/spaces/default/pages", notes)
    rig.scrubjay("status", "--wait", "60")
    rig.scrubjay("inject", "notes")
    request = rig.say(host, "Where does the walrus eat clams?", rig.repository("a/api"))[0]
    block = request.rpartition("<scrubjay-memory>")[2].partition("</scrubjay-memory>")[0]
    assert 5000 < len(block) < 10_500 and "truncated" not in block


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
