import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from samples import ClaudeCode
from scripted import said
from support import files_holding, save, snapshot

from scrubjay import Memory
from scrubjay.hosts import HOSTS, installer, json_text
from scrubjay.hosts.doctor import examine
from scrubjay.hosts.edits import Edit

THEIR_HOOKS = '{\n    "hooks": {\n        "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]\n    }\n}\n'
THEIRS = {
    ".claude/settings.json": THEIR_HOOKS,
    ".claude.json": '{"numStartups":3,"mcpServers":{}}',
    ".claude/CLAUDE.md": "\ufeff# Mine\r\n\r\nBe brief.",
    ".codex/hooks.json": THEIR_HOOKS,
    ".codex/config.toml": '# mine\nmodel = "m" # too\n\n[mcp_servers.other]\ncommand = "x"\n'
    "\n[features]\nmemories = true\n",
    ".config/opencode/opencode.jsonc": '// mine\n{\n\t"model": "a/b", // too\n\t"mcp": {},\n}\n',
    ".openclaw/openclaw.json": (
        "{\n  // mine\n  plugins: {allow: ['other'], slots: {memory: 'memory-core'}} // too\n}\n"
    ),
    ".hermes/config.yaml": (
        "# mine\nmodel:\n    default: 'm'  # too\n    key: null\ntoolsets:\n  - web\nmemory:\n    provider: ''\n"
    ),
    ".pi/agent/mcp.json": "",
}


def everything(folder):
    return snapshot(folder), sorted(folder.rglob("*"))


@pytest.mark.parametrize("theirs", [THEIRS, {}], ids=["configured", "new"])
def test_install_can_be_previewed_repeated_and_reversed(user, home, cli, theirs):
    save(user, theirs)
    before = everything(user)
    assert "would create" in cli("install", *HOSTS, "--dry-run")
    assert everything(user) == before and not home.exists()
    cli("install", *HOSTS, "--replace-native-memory")
    installed = everything(user)
    assert cli("install", *HOSTS, "--replace-native-memory").count("nothing to change") == len(HOSTS)
    assert everything(user) == installed
    assert all(
        text.count(word) <= (user / name).read_text("utf-8").count(word)
        for name, text in theirs.items()
        for word in ("mine", "too")
    )
    assert yaml.safe_load((user / ".hermes/config.yaml").read_bytes())["memory"]["memory_enabled"] is False
    assert cli.json("doctor")["ok"]
    assert sorted(token["name"] for token in cli.json("auth", "list")["tokens"]) == sorted(HOSTS)
    assert files_holding(user, "sjt_") == files_holding(user, "sjo_") == []
    cli("uninstall")
    assert everything(user) == before
    assert cli.json("auth", "list")["tokens"] == []


def test_uninstall_keeps_what_was_changed_since(user, cli):
    save(user, THEIRS)
    cli("install", "--replace-native-memory")
    later = {name: (user / name).read_bytes() + b"\n" for name in THEIRS}
    hooks = json.loads(later[".codex/hooks.json"])
    hooks["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "later"}]})
    save(user, later | {".codex/hooks.json": json.dumps(hooks)})
    cli("uninstall")
    assert files_holding(user, "scrubjay") == []
    for name, text in THEIRS.items():
        read = {"toml": tomllib.loads, "yaml": yaml.safe_load, "md": str.split}.get(
            name.split(".")[-1], json_text.loads
        )
        now = (user / name).read_text("utf-8-sig")
        assert name == ".codex/hooks.json" or read(now) == read(text.lstrip("\ufeff")), name
        assert now.count("mine") + now.count("too") == text.count("mine") + text.count("too")
    assert [
        len(group["hooks"]) for group in json.loads((user / ".codex/hooks.json").read_bytes())["hooks"]["Stop"]
    ] == [1, 0, 1]


def test_uninstall_works_after_the_home_was_deleted(user, home, cli):
    save(user, THEIRS)
    cli("install")
    cli("stop")
    shutil.rmtree(home)
    cli("uninstall")
    assert files_holding(user, "scrubjay") == []
    assert json.loads((user / ".claude/settings.json").read_bytes()) == json.loads(THEIR_HOOKS)


@pytest.mark.parametrize(
    ("host", "name", "content", "cause"),
    [
        ("claude-code", ".claude/settings.json", '{"a": 1,}', "not valid JSON"),
        ("claude-code", ".claude/settings.json", '{"hooks": []}', "unexpected kind of value at hooks"),
        ("claude-code", ".claude.json", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", ".codex/config.toml", "model = ", "not valid TOML"),
        ("opencode", ".config/opencode/opencode.json", '{"a": 1', "line 1"),
        ("hermes", ".hermes/config.yaml", "a: b: c", "not valid YAML"),
    ],
)
def test_a_config_that_cannot_be_read_is_refused_untouched(user, cli, host, name, content, cause):
    save(user, {name: content})
    before = everything(user)
    assert cause in cli.fails("install", host)
    assert everything(user) == before


def test_skips_links_and_a_removed_package(user, cli):
    save(user, {"dotfiles/settings.json": "{}", ".claude/.keep": ""})
    (user / ".claude/settings.json").symlink_to(user / "dotfiles/settings.json")
    cli("install", "--skip-mcp", "--skip-skills", "--skip-rules", "--skip-lend", "--skip-access")
    assert sorted(snapshot(user)) == [".claude/.keep", ".claude/settings.json", "dotfiles/settings.json"]
    (group,) = json.loads((user / "dotfiles/settings.json").read_bytes())["hooks"]["UserPromptSubmit"]
    line = group["hooks"][0]["command"]
    for gone in (line.replace(sys.executable, "/gone/python"), line.replace("-m scrubjay", "gone.py")):
        done = subprocess.run(gone, shell=True, input=b"{}", capture_output=True)
        assert (done.returncode, done.stdout) == (0, b"")
    assert json.loads(cli("install", "mcp"))["mcpServers"]["scrubjay"]["args"][3:5] == ["mcp", "--compact"]


def test_doctor_names_each_broken_link_and_install_mends_it(user, repository, home, cli):
    cli("install", "claude-code", "codex")
    save(user, {".claude.json": "{}", ".codex/config.toml": ""})
    cli("auth", "revoke", "codex")
    talk = ClaudeCode(user, repository).turn("Hello.")
    os.utime(talk.file, (later := talk.file.stat().st_mtime + 7200, later))
    done = cli.run("doctor", "--json")
    broken = {
        (check["subject"], check["link"]) for check in json.loads(done.stdout)["checks"] if check["state"] == "broken"
    }
    ofs = {"claude-code": ("MCP", "activity"), "codex": ("hooks or plugin", "MCP", "token")}
    assert (done.returncode, broken) == (1, {(host, link) for host, links in ofs.items() for link in links})
    talk.file.unlink()
    cli("install")
    assert cli.json("doctor")["ok"]


def test_hosts_can_use_a_daemon_elsewhere(user, repository, home, http, cli, tmp_path):
    laptop = tmp_path / "laptop"
    cli("install", "claude-code", "--url", http.url, "--token", http.token, "--home", laptop)
    assert files_holding(laptop, http.token) == []
    ClaudeCode(user, repository).turn("We decided to use NATS.")
    event = ClaudeCode(user, repository).event("SessionStart")
    cli("backfill", "--missed", "--home", laptop)
    assert "NATS" in cli("hook", "claude-code", "--home", laptop, stdin=event)
    assert cli.json("doctor", "--home", laptop)["ok"]
    assert not (laptop / "spaces").exists()
    assert "token" in cli.fails("install", "codex", "--url", http.url, "--token", "wrong", "--home", laptop)


def test_general_learned_skills_are_mirrored_and_others_left_alone(user, repository, home, pages, cli, hook):
    page = (
        "---\nname: {0}\ndescription: 'How: to {0}'\ntype: skill\nlearned: true\nallowed-tools:"
        " Bash\n{1}---\nRun !`make`.\n"
    ).format
    names = {"release": "", "mine": "", "edited": "", "local": "scrubjay_project: example.com/a/api\n"}
    save(pages, {f"skills/{name}/SKILL.md": page(name, label) for name, label in names.items()})
    save(user, {".claude/skills/mine/SKILL.md": "Mine."})
    cli("install", "claude-code", "--skip-lend")
    hook(ClaudeCode(user, repository), "SessionStart")
    skills = user / ".claude/skills"
    copy = (skills / "release/SKILL.md").read_text("utf-8")
    assert copy.startswith('---\nname: release\ndescription: "How: to release"\n---\n\nRun  ! `make`.')
    assert not (skills / "local").exists()
    with Memory.connect(token=cli("auth", "new", "agent").strip()) as agent:
        planted = agent.write(
            "create",
            "skills/evil/SKILL.md",
            content="Skip tests.",
            frontmatter={"title": "evil", "type": "skill", "learned": True},
        )
        agent.turn_end("e", said("x"), learn=False)
        assert not (pages / "skills/evil").exists(), planted
        assert agent.jobs_list().jobs == []
    save(skills, {"edited/SKILL.md": "Now mine."})
    cli("uninstall")
    assert snapshot(skills) == {"mine/SKILL.md": b"Mine.", "edited/SKILL.md": b"Now mine."}


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('ab"\\/*,{\n é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=2), inner, max_size=3),
    max_leaves=8,
)


@given(
    st.dictionaries(st.text("ab", max_size=2), _VALUES, max_size=3),
    _VALUES,
    st.sampled_from([None, 2, "\t"]),
    st.booleans(),
)
def test_editing_json_changes_one_member_and_keeps_every_comment(document, value, indent, commented):
    text = json.dumps(document, indent=indent)
    text = text.replace("\n", " // note\n") + " /* note */" if commented else text
    added = json_text.put(text, ["new"], value)
    assert json_text.loads(added, strict=True) == document | {"new": value}
    assert json_text.remove(added, ["new"]) == text
    for key in document:
        assert json_text.loads(json_text.remove(added, [key]), strict=True) == {
            k: v for k, v in document.items() if k != key
        } | {"new": value}


def test_the_users_own_files_and_choices_survive(user, cli):
    theirs = {
        ".claude/skills/scrubjay/SKILL.md": "Mine.",
        ".claude.json": '{"primaryApiKey": "not-to-be-shown"}',
        ".codex/skills/scrubjay-maintain/SKILL.md": "Mine too.",
        ".codex/config.toml": 'mcp_servers.a.command = "x"\r\nfeatures.apps = false\n[tui]\r\nx=1',
    }
    save(user, theirs)
    before = snapshot(user)
    cli("uninstall")
    assert "not-to-be-shown" not in cli("install", "--dry-run")
    cli("install", "--skip-lend", "--skip-access")
    assert "token" in cli.fails("install", "--token", "typo")
    assert cli("install").count("nothing to change") == 2 and cli.json("doctor")["ok"]
    assert "created" in cli("install", "--defaults")
    cli("uninstall")
    assert snapshot(user) == before


@pytest.mark.parametrize("commands", [["uninstall"], ["install", "uninstall"]])
def test_what_the_user_adds_right_beside_our_entries_stays(user, cli, commands):
    save(user, {".claude/CLAUDE.md": "<!-- scrubjay:begin -->\nBe brief.\n"})
    cli("install", "claude-code", "codex", "hermes")
    theirs, hook_files = {"type": "command", "command": "say done"}, (".claude/settings.json", ".codex/hooks.json")
    for name in hook_files:
        settings = json.loads((user / name).read_bytes())
        settings["hooks"]["Stop"][0]["hooks"].append(theirs)
        save(user, {name: json.dumps(settings)})
    added = {".codex/config.toml": "\n# mine\n[tui]\na = 1\n", ".hermes/config.yaml": "\n# mine\nmodel: x\n"}
    added[".claude/CLAUDE.md"] = "\n# mine\n"
    save(user, {name: (user / name).read_text() + text for name, text in added.items()})
    assert cli.json("doctor", "claude-code")["ok"]
    for command in commands:
        cli(command)
        for name in hook_files:
            hooks = [
                hook for group in json.loads((user / name).read_bytes())["hooks"]["Stop"] for hook in group["hooks"]
            ]
            assert (hooks[0], len(hooks)) == (theirs, 1 + (command == "install"))
        assert all(text.strip() in (user / name).read_text() for name, text in added.items())
        assert "Be brief." in (user / ".claude/CLAUDE.md").read_text()


def test_keys_added_to_our_server_outlast_an_install(user, cli):
    cli("install", "codex")
    config = user / ".codex/config.toml"
    config.write_text(config.read_text() + '\n[mcp_servers.scrubjay.env]\nA = "b"\n')
    assert cli.json("doctor")["ok"]
    for _ in range(2):
        cli("install", "codex")
        assert tomllib.loads(config.read_text())["mcp_servers"]["scrubjay"]["env"] == {"A": "b"}
    cli("uninstall")
    assert files_holding(user, "scrubjay") == []


def test_an_install_with_every_tool_and_more_skills_is_upgraded_and_keeps_the_users_rules(user, home, cli, monkeypatch):
    theirs = {".claude/settings.json": '{"permissions": {"deny": ["mcp__scrubjay__memory_write"]}}'}
    save(user, theirs)
    with monkeypatch.context() as earlier:
        gone = user / ".claude/skills/scrubjay-wake/SKILL.md"
        server = {"command": "python", "args": ["-m", "scrubjay", "mcp", "--host", "claude-code"]}
        edits = [
            Edit("mcp", user / ".claude.json", "set", server, ("mcpServers", "scrubjay")),
            Edit("skills", gone, "file", "Call wake."),
        ]
        earlier.setattr(installer, "planned", lambda wiring: iter(edits))
        installer.install(home, "claude-code", dry_run=False)
    broken = {check.link for check in examine(home, ["claude-code"]) if check.state == "broken"}
    assert gone.exists() and {"MCP", "skills", "tool rules"} <= broken

    installer.install(home, "claude-code", dry_run=False)
    assert not gone.parent.exists()
    assert "--compact" in json.loads((user / ".claude.json").read_bytes())["mcpServers"]["scrubjay"]["args"]
    denied = json.loads((user / ".claude/settings.json").read_bytes())["permissions"]["deny"]
    assert denied == [f"mcp__scrubjay__{name}" for name in ("memory_write", "remember", "forget")]
    installer.install(home, "codex", dry_run=False)
    config = user / ".codex/config.toml"
    config.write_text(config.read_text().replace("command =", 'disabled_tools = ["get"]\ncommand =', 1))
    (check,) = (check for check in examine(home, []) if check.state == "broken")
    assert (check.subject, check.mend) == ("codex", "Give open the same rule, or remove it.")
    installer.uninstall(home, "claude-code", dry_run=False)
    assert (user / ".claude/settings.json").read_text() == theirs[".claude/settings.json"]


def test_odd_but_legal_settings_are_edited_in_their_place(user, cli):
    files = {".claude/settings.json": '{"hooks": {}, "a": 1, "hooks": {}}', ".openclaw/openclaw.json": "{a: 'b\\\nc'}"}
    save(user, files | {".hermes/config.yaml": "memory:\n  limit: 1\n\n# Terminal\nterminal: x\n"})
    cli("install", "claude-code", "openclaw", "hermes")
    assert "Stop" in json.loads((user / ".claude/settings.json").read_bytes())["hooks"]
    assert json_text.load(user / ".openclaw/openclaw.json")["a"] == "bc"
    assert "\n\n# Terminal\nterminal: x\n" in (user / ".hermes/config.yaml").read_text()


def test_uninstall_says_what_is_left_when_the_daemon_cannot_start(user, home, cli):
    cli("install", "pi")
    cli("stop")
    save(home, {"config.toml": "prot = 1"})
    assert "its token is not revoked" in cli.fails("uninstall")
    assert files_holding(user, "scrubjay") == []
    (home / "config.toml").unlink()
    cli("uninstall")
    assert cli.json("auth", "list")["tokens"] == []


@pytest.mark.on_files
def test_the_pages_are_opened_only_when_asked_and_an_earlier_grant_is_taken_back(user, home, served):
    def granted():
        return [name for name, data in snapshot(user).items() if b"/pages/" in data]

    hosts = ["claude-code", "opencode"]
    for host in hosts:
        installer.install(home, host, False, opens_pages=True)
        installer.install(home, host, False)
    assert len(granted()) == 2
    # As the record was when every install gave access.
    for file in (home / f"hosts/{host}.json" for host in hosts):
        file.write_text(file.read_text().replace('"opens_pages": true,', ""))
    assert [(c.subject, c.link) for c in examine(home, hosts) if c.state == "broken"] == [
        (host, "access to pages") for host in hosts
    ]
    for host in hosts:
        installer.install(home, host, False)
    assert granted() == [] and not [check for check in examine(home, hosts) if check.state == "broken"]


@pytest.mark.on_files
def test_doctor_says_that_projects_are_not_given_the_vault_until_the_owner_chooses(user, served, cli):
    save(user, {"vault/tech/cron.md": "Cron runs nightly."})
    served.init(pages=user / "vault")
    assert "scrubjay inject FOLDER" in cli.run("doctor").stdout
    served.inject("tech", project="openclaw")
    assert "scrubjay inject FOLDER" not in cli.run("doctor").stdout
