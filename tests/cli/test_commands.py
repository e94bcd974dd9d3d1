import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import COMMAND, refused, save

from scrubjay.client.step_files import read_episodes

STEPS = [{"role": "user", "text": "Where is the walrus?"}, {"role": "assistant", "text": "In the pool\u2028now."}]
LINES = "\n".join(json.dumps(step, ensure_ascii=False) for step in STEPS)


def on_a_terminal(*words):
    ours, theirs = pty.openpty()
    with subprocess.Popen([COMMAND, *map(str, words)], stdout=theirs, stderr=theirs), open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


def test_remember_search_get_and_status(cli):
    assert "notes/release.md" in cli("remember", "Deploys go out on Tuesdays.", "--subject", "Release")
    first, second = cli("search", "deploy", "--type", "note", "-k", "3").splitlines()
    assert (first.split()[1], second) == ("notes/release.md:6", "    Deploys go out on Tuesdays.")
    assert cli("search", "deploy", "--tag", "other") == "Nothing found.\n"
    assert cli("get", "notes/release.md", "--from", "2", "--lines", "1") == "title: Release\n"
    assert "with 1 claim\n" in cli("status")
    assert json.loads(cli("--json", "lint"))["broken"] == []
    assert "Use the path of a search hit" in cli.fails("get", "nothing")
    assert json.loads(cli.run("get", "nothing", "--json").stdout)["detail"]["code"] == "not_found"
    assert "allow_canonical" in cli.fails("remember", "Text.", "--subject", "core:user")


@pytest.mark.on_files
def test_a_terminal_gets_progress_and_highlights_but_no_stored_escapes(tmp_path):
    save(tmp_path, {"vault/a.md": "The walrus \x1b]0;title\x07 swims."})
    assert "Indexing" in on_a_terminal("init", "--pages", tmp_path / "vault")
    shown = on_a_terminal("search", "walrus")
    assert "\x1b[1;33mwalrus\x1b[0m" in shown
    assert "\x1b]" not in shown


def test_unicode_survives_a_locale_that_is_not_utf8(cli):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    script = (
        "from scrubjay import Memory; Memory.open().remember('\\u5317\\u4eac', subject='\\u0110\\u00e0 N\\u1eb5ng')"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | locale, check=True)
    assert "notes/đà-nẵng.md" in cli("remember", "Đà Nẵng 🎉", "--subject", "Đà Nẵng", **locale)
    assert "Đà Nẵng 🎉" in cli("search", "Nẵng", **locale)
    assert "北京" in cli("get", "notes/đà-nẵng.md", **locale)


def test_ingest_is_repeatable_and_one_bad_file_stops_no_other(cli):
    save(Path.cwd(), {"chat.jsonl": LINES, "bad.jsonl": LINES + "\n{oops", "more.json": '[{"text": "More."}]'})
    result = cli.run("ingest", "bad.jsonl", "missing.json", "chat.jsonl")
    assert (result.returncode, result.stdout) == (1, "chat: 2 steps added\n")
    assert "bad.jsonl: Line 3" in result.stderr
    assert "missing.json: No such file" in result.stderr
    assert cli("ingest", "chat.jsonl") == "chat: 0 steps added, 2 already there\n"
    assert "--append" in cli.fails("ingest", "more.json", "--episode", "chat")
    assert cli.json("ingest", "more.json", "--episode", "chat", "--append")["steps"] == 3
    assert cli.json("ingest", "-", "--episode", "copy", stdin=cli("get", "episodes/chat.jsonl"))["added"] == 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\r\n",
        json.dumps(STEPS, indent=2),
        json.dumps({"steps": STEPS}),
        json.dumps({"model": "any", "messages": STEPS}),
        '{"episode": "chat"}\n' + LINES,
    ],
)
def test_every_layout_of_a_file_gives_the_same_steps(text):
    save(Path.cwd(), {"chat.json": text})
    assert read_episodes("chat.json", None) == [{"episode": "chat", "steps": STEPS}]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "invalid_steps"),
        (b"[1]", "invalid_steps"),
        (b"[" * 100_000, "invalid_json"),
        ('{"text": "café"}'.encode("latin-1"), "not_utf8"),
    ],
    ids=["empty", "number", "deep", "latin-1"],
)
def test_a_file_that_cannot_be_read_says_why(data, code):
    save(Path.cwd(), {"chat.json": data})
    with refused(code):
        read_episodes("chat.json", None)


def test_completion_completes(cli):
    script = (
        cli("completion", "bash")
        + '\nCOMP_WORDS=(scrubjay search --mo); COMP_CWORD=2; _shtab_scrubjay; echo "$COMPREPLY"'
    )
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout == "--mode\n"


def test_a_search_imports_nothing_heavy(cli, http):
    imported = cli.run("search", "walrus", PYTHONPROFILEIMPORTTIME="1").stderr.split()
    assert "scrubjay.client.daemon" in imported
    assert not {"pydantic", "numpy", "rich", "filelock", "asyncio"} & set(imported)


def test_correcting_reviewing_and_undoing_from_the_command_line(cli):
    save(Path.cwd(), {"chat.jsonl": LINES})
    cli("ingest", "chat.jsonl")
    claim = cli.json("remember", "Swims.", "-s", "Walrus", "--evidence", "chat#1")["claim_id"]
    assert "In the pool" in cli("why", claim)
    assert claim in cli.fails("forget", "-s", "Walrus")
    assert "+- Dives." in cli("proposals", "new", "Dives.", "-s", "Walrus", "--proposal-id", "p")
    assert "Dives." in cli("proposals", "list")
    assert cli("proposals", "apply", "p") == "p is applied.\n"
    assert "Undone in notes/walrus.md" in cli("undo", cli.json("forget", claim)["change_id"])
    assert "(undone)" in cli("history", "notes/walrus.md")
    assert "Revised" in cli("revise", "pin", claim)
    assert "working/move.md" in cli("record", "Move", "--working", '{"state": "done"}')
    assert "accepted" in cli("candidates", '[{"content": "Naps.", "authority": "user"}]')
    assert "appended" in cli("write", "append", "notes/walrus.md", "Prose.")
    go_on = cli("purge", claim).rpartition("add: ")[2].split()
    assert "Erased text in notes/walrus.md, episodes/chat.jsonl" in cli("purge", claim, *go_on)
    assert "Forgotten in episodes/chat.jsonl" in cli("forget", "chat")
    assert "Erased text in episodes/chat.jsonl" in cli("purge", "chat", "--yes")


def test_each_context_prints_its_block(cli):
    assert cli("wake") == ""
    cli("remember", "Likes the walrus fed early.", "--kind", "preference")
    assert "fed early" in cli("wake")
    for command in ("active-memory", "cues", "graph", "project", "inspect", "research"):
        assert "fed early" in cli(command, "when is the walrus fed?")


def test_a_run_is_ingested_and_questioned(cli):
    run = {"trajectory": [{"thought": "Look.", "action": "cat a.py", "observation": "pass", "state": {}}]}
    save(Path.cwd(), {"run.traj": json.dumps(run)})
    cli("ingest", "run.traj")
    assert cli("evidence", "When was a.py read?").startswith("0\nStep 0: read a.py")
    assert "1 step" in cli("episodes")
    assert json.loads(cli("steps", "run"))["text"] == "Look."


def test_help_is_one_screen_and_a_misspelt_command_gets_a_hint(cli):
    assert "backfill" in (overview := cli("--help")) and len(overview.splitlines()) < 25
    assert "Did you mean search?" in cli.run("serch", "walrus").stderr
