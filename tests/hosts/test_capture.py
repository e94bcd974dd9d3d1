import json
import shutil
import signal
import time

import pytest
from samples import CONVERSATIONS, ClaudeCode, Codex, Hermes, OpenClaw
from scripted import calls, lend, remember
from support import daemon_process, eventually, files_holding, save, snapshot

from scrubjay.hosts.clipping import clipped

LAST_MONTH = time.time() - 30 * 86_400


def captured(memory):
    episodes = reversed(memory.episodes().episodes)
    steps = [step for episode in episodes for step in memory.steps(episode.episode).steps]
    return [step.get("text") or (step["action"]["tool"], step.get("observation")) for step in steps]


@pytest.mark.parametrize("host", CONVERSATIONS)
def test_hooks_and_backfill_give_the_same_steps_once(host, user, repository, served, hook, cli):
    talk = CONVERSATIONS[host](user, repository).turn("We use NATS, 北京 🎉.", tool="Bash")
    hook(talk, "Stop")
    expected = ["We use NATS, 北京 🎉.", ("Bash", "port=8123"), "Noted."]
    assert captured(served) == expected
    (episode,) = served.episodes().episodes
    assert (episode.episode, episode.agent, episode.project) == (f"{host}-{talk.id}", host, "example.com/a/api")

    talk.message("user", "Next.")
    waiting = talk.call("Read", {"path": "a.py"})
    hook(talk, "PreCompact")
    assert captured(served) == [*expected, "Next."]
    talk.result(waiting, "print(1)")
    talk.result(talk.call("mcp__scrubjay__search", {"query": "queue"}), "We use NATS.")
    talk.message("assistant", "Noted.")
    before = snapshot(talk.file.parent)
    assert cli.json("backfill")["hosts"][host]["added"] == 2
    assert cli.json("backfill", "--again")["hosts"][host]["added"] == 0
    assert captured(served) == [*expected, "Next.", ("Read", "print(1)"), "Noted."]
    assert snapshot(talk.file.parent) == before


def test_what_is_said_in_one_host_reaches_another_in_that_repository_only(user, repository, served, hook):
    hook(ClaudeCode(user, repository).turn("We decided to use NATS for the billing queue."), "Stop")
    save(user, {"other/api/.git/config": '[remote "origin"]\n\turl = git@example.com:b/api.git\n'})
    before = snapshot(repository)
    for folder, knows in ((repository / "src", True), (user / "other/api", False)):
        assert ("NATS" in hook(Codex(user, folder), "SessionStart", source="startup")) == knows
        assert ("NATS" in hook(Codex(user, folder), "UserPromptSubmit", prompt="Which billing queue?")) == knows
    assert snapshot(repository) == before


def test_recall_that_a_host_echoes_is_not_captured_or_learned_again(user, repository, served, hook):
    hook(ClaudeCode(user, repository).turn("I keep bees on the roof."), "Stop")
    lend(served, calls(remember(0, "I keep bees on the roof.")), any_agent=True)
    for _ in range(3):
        talk = Codex(user, repository)
        block = hook(talk, "UserPromptSubmit", prompt="Who keeps bees?")
        assert "roof" in block
        talk.turn(f"{block}\nWho keeps bees?", "I keep bees on the roof.", tool="scrubjay_search", output=block)
        hook(talk, "Stop")
        lend(served, calls(remember(1, "I keep bees on the roof.")), any_agent=True)
    (hit,) = served.search("bees roof", corpus="durable").results
    assert len(served.why(hit.claim_id).evidence) == 1
    assert "scrubjay" not in json.dumps(captured(served))


def test_a_stopped_or_silent_daemon_holds_up_no_turn_and_loses_none(user, repository, home, served, cli):
    talk = ClaudeCode(user, repository).turn("First, with sk-abcdefghijklmnopqrstuvwx1234.")
    daemon = daemon_process(home)
    daemon.send_signal(signal.SIGSTOP)
    try:
        for event in ("SessionStart", "Stop"):
            assert cli.run("hook", "claude-code", stdin=talk.event(event)).returncode == 0
    finally:
        daemon.kill()
    assert files_holding(home, "First, with") == []
    served.wake()
    assert eventually(lambda: captured(served)) == ["First, with [REDACTED].", "Noted."]
    served.remember("Answers are to be short.", kind="preference")
    assert "short" in cli("hook", "claude-code", stdin=talk.event("UserPromptSubmit", prompt="Hello"))
    cli("stop")
    cli("hook", "claude-code", stdin=talk.turn("Second.").event("Stop"))
    assert eventually(lambda: "Second." in captured(served))


@pytest.mark.parametrize("stdin", ["", "{", "[]", '{"hook_event_name": "Stop", "transcript_path": 3}', '{"a": 1}'])
def test_a_hook_exits_0_and_says_nothing_on_any_input(cli, stdin):
    for host in ("codex", "unknown"):
        done = cli.run("hook", host, stdin=stdin)
        assert (done.returncode, done.stdout) == (0, "")


def test_the_daemon_catches_up_before_a_wake_but_leaves_the_past_to_backfill(user, repository, cli, served):
    cli("install", "claude-code", "hermes")
    Hermes(user, repository, LAST_MONTH).turn("Last month's work.")
    crashed = ClaudeCode(user, repository)
    crashed.message("user", "Rename the billing queue.")
    crashed.call("Bash", {"command": "mv a b"})
    assert "Rename the billing queue." in served.wake(cwd=repository).block
    assert captured(served) == ["Rename the billing queue."]
    cli("backfill")
    assert "Last month's work." in captured(served)
    assert [job.agent for job in served.jobs_list().jobs] == ["claude-code"]


def test_a_long_transcript_is_left_to_the_background(user, repository, served, hook):
    talk = ClaudeCode(user, repository).turn("Read it.", tool="Bash", output="line\n" * 200_000 + "3 passed")
    hook(talk, "Stop")
    _, (_, output), _ = eventually(lambda: captured(served))
    assert len(output) < 2100 and output.startswith("line\n") and output.endswith("3 passed")


def test_what_is_said_in_a_pause_stays_out_for_good(user, repository, served, hook, cli):
    here, there = ClaudeCode(user, repository).turn("One."), Codex(user, user / "elsewhere")
    cli("pause")
    hook(here.turn("Private."), "Stop")
    cli("resume")
    cli("pause", "--project", cwd=repository)
    hook(here.turn("Also private."), "Stop")
    hook(there.turn("Two."), "Stop")
    cli("resume", "--project", repository)
    hook(here.turn("Three."), "Stop")
    cli("backfill", "--again")
    assert sorted(set(captured(served))) == ["Noted.", "One.", "Three.", "Two."]


def test_odd_and_half_written_lines_are_passed_over(user, repository, served, cli):
    talk = ClaudeCode(user, repository).turn("One.")
    talk.record("user", "A summary.", isCompactSummary=True)
    talk.record("user", "A subagent's task.", isSidechain=True)
    talk.record("user", "<command-name>/compact</command-name><command-args></command-args>")
    talk.message("user", "Two.")
    head, _, last = talk.file.read_bytes().partition(b'"Two.')
    odd = b'\xef\xbb\xbf{"type": "new"}\r\n\n[1]\n{"type": "user"}\n\xff\n' + b"[" * 5000 + b"\n"
    talk.file.write_bytes(odd + head)
    cli("backfill")
    assert captured(served) == ["One.", "Noted."]
    talk.file.write_bytes(odd + head + b'"Two.' + last)
    save(user, {".hermes/state.db": "not a database, and long enough to be taken for one" * 9})
    assert "state.db cannot be read" in cli.fails("backfill")
    assert captured(served) == ["One.", "Noted.", "Two."]


def test_the_messages_that_hermes_writes_again_as_it_compacts_count_once(user, repository, served, cli):
    talk = Hermes(user, repository, LAST_MONTH).turn("Yes.", tool="terminal")
    at = talk.now()
    for role, text in (("assistant", "[CONTEXT COMPACTION] All of it."), ("user", "Yes."), ("assistant", "Noted.")):
        talk.message(role, text, at=(at := at + 1e-6))
    talk.turn("Yes.")
    cli("backfill")
    assert captured(served) == ["Yes.", ("terminal", "port=8123"), "Noted.", "Yes.", "Noted."]


def test_openclaw_keeps_its_scope_and_leaves_groups_out(user, repository, served, cli):
    options = {"scope": "home", "default_sensitivity": "public"}
    save(user, {".openclaw/openclaw.json": json.dumps({"plugins": {"entries": {"scrubjay": {"config": options}}}})})
    mine = OpenClaw(user, repository).turn("Mine.")
    group = OpenClaw(user, repository).turn("A stranger's.")
    group.sql("INSERT INTO session_windows VALUES (?, 'agent:main:telegram:group:7')", group.id)
    cli("backfill")
    assert [(e.project, e.sensitivity, e.steps) for e in served.episodes().episodes] == [("home", "public", 2)]
    options["scope"] = "work"
    save(user, {".openclaw/openclaw.json": json.dumps({"plugins": {"entries": {"scrubjay": {"config": options}}}})})
    mine.message("user", "For work.")
    cli("backfill")
    assert [(e.project, e.steps) for e in served.episodes().episodes] == [("work", 1), ("home", 2)]


def test_cutting_a_long_output_leaves_no_half_of_a_secret():
    key = "-----BEGIN PRIVATE KEY-----\n" + "QUJDREVGR0hJSktMTU5PUA\n" * 200 + "-----END PRIVATE KEY-----"
    assert "QUJD" not in clipped(f"{key}\n" + "x\n" * 10, 2000)
    assert clipped("start " + "word " * 500 + "FINAL ERROR", 1500).endswith("word FINAL ERROR")
    for padding in range(1300, 1340):
        assert "sk-" not in clipped(" " * padding + "sk-" + "a1" * 30 + " " * 3000, 2000)
        assert "hunter" not in clipped("x " * 1500 + "password: hunter22" + " " * (padding - 660), 2000)


def test_after_compaction_a_conversation_is_given_its_own_past_again(user, repository, served, hook):
    talk = ClaudeCode(user, repository).turn("We decided to use NATS for the billing queue.")
    hook(talk, "PreCompact")
    assert hook(talk, "UserPromptSubmit", prompt="Which billing queue?") == ""
    assert "NATS" in hook(talk, "SessionStart", source="compact")


def test_a_pause_holds_through_a_late_answer_and_a_new_remote(user, served, hook, cli):
    save(user, {"new/.git/config": ""})
    talk = ClaudeCode(user, user / "new")
    cli("pause")
    talk.message("user", "Private.")
    hook(talk, "PreCompact")
    cli("resume")
    talk.message("assistant", "About that private matter.")
    hook(talk, "Stop")
    cli("pause", "--project", user / "new")
    save(user, {"new/.git/config": '[remote "origin"]\nurl = git@example.com:a/new.git\n'})
    hook(Codex(user, user / "new").turn("Also private."), "Stop")
    assert cli("resume", "--project", user / "new") == "Capture is on.\n"
    cli("backfill", "--again")
    assert captured(served) == []
    assert "no project's folder" in cli.fails("pause", "--project", user)
    served.alias("example.com/a/shop", "/gone/old-shop")
    assert cli.json("pause", "--project", "shop")["paused"] == ["example.com/a/shop", "/gone/old-shop"]
    assert "Did you mean example.com/a/shop?" in cli.fails("resume", "--project", "shpo")


def test_words_typed_with_a_skill_are_kept_and_a_forks_copies_are_not(user, repository, served, cli):
    CONVERSATIONS["pi"](user, repository).message("user", '<skill name="a">Steps.</skill>\n\nFridays.')
    Hermes(user, repository).message("user", "[IMPORTANT: Steps.] Words alongside the skill invocation: Mondays.")
    fork = CONVERSATIONS["opencode"](user, repository).turn("A copy.")
    fork.sql("UPDATE session SET title = 'Work (fork #1)', time_created = ?", int(fork.now() * 1000))
    fork.message("user", "Sundays.")
    cli("backfill")
    assert sorted(captured(served)) == ["Fridays.", "Mondays.", "Sundays.", "Work (fork #1)"]


@pytest.mark.parametrize("host", [ClaudeCode, Codex])
def test_a_conversation_that_goes_to_another_repository_is_filed_and_paused_there(host, user, repository, served, cli):
    save(user, {"web/.git/HEAD": "", "api/vendor/.git/HEAD": "", "secret/.git/HEAD": ""})
    cli("pause", "--project", user / "secret")
    for start, folders in ((user, ["api", "secret", "."]), (repository, ["api/vendor", "scratch", "web"])):
        conversation = host(user, start)
        conversation.message("user", f"From {start.name}.")
        for folder in folders:
            conversation.cwd = str(user / folder)
            conversation.line({"type": "turn_context", "payload": {"cwd": conversation.cwd}})
            conversation.message("user", f"In {folder}.")
    cli("backfill")
    filed = {s["text"]: e.project for e in served.episodes().episodes for s in served.steps(e.episode).steps}
    assert filed == {"From user.": None, "In ..": None, "In web.": str(user / "web")} | dict.fromkeys(
        ("In api.", "From api.", "In api/vendor.", "In scratch."), "example.com/a/api"
    )


@pytest.mark.on_files
def test_backfill_fills_a_memory_that_was_emptied_or_is_another_space(user, repository, home, cli):
    ClaudeCode(user, repository, at=LAST_MONTH).turn("One.")
    cli("install", "claude-code")
    cli("backfill")
    cli("stop")
    shutil.rmtree(home / "spaces")
    cli("install", "claude-code")
    cli("remember", "Begun.", "--space", "other")
    for flags in ((), ("--space", "other")):
        cli("backfill", *flags)
        assert cli.json("status", "--wait", 10, *flags)["steps"] == 2


def test_recall_follows_claude_code_into_a_repository_and_not_into_scratch_folders(
    user, repository, served, hook, monkeypatch
):
    served.remember("The walrus port is 8123.", cwd=str(repository))
    for start, now, is_known in ((user, repository, True), (user, user, False), (repository, user / "tmp", True)):
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(start))
        assert ("8123" in hook(ClaudeCode(user, now), "UserPromptSubmit", prompt="Which walrus port?")) == is_known
