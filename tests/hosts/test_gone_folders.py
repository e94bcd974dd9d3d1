import shlex

import pytest
from samples import ClaudeCode, Codex
from support import save

API, COMMIT = "example.com/a/api", "1a2b3c4" + "0" * 33


def work(user, folder, branch=None, command=None, output=""):
    talk = ClaudeCode(user, user / folder)
    talk.record("user", "The walrus queue is NATS.", gitBranch=branch)
    if command:
        talk.result(talk.call("Bash", {"command": command}), output)


def knows(memory, repository):
    return bool(memory.search("walrus", cwd=str(repository)).results)


@pytest.fixture(autouse=True)
def history(user, repository):
    files = {
        "logs/HEAD": f"{'0' * 40} {COMMIT} A <a@example.com> 1 +0000\tcommit: Add\n",
        "packed-refs": f"{COMMIT} refs/heads/main\n{COMMIT} refs/remotes/origin/fix-x\n",
        "worktrees/w/gitdir": f"{user}/trees/unpruned/.git\n",
    }
    save(repository / ".git", files)
    ClaudeCode(user, repository).turn("Hello.")


@pytest.mark.parametrize(
    ("folder", "evidence"),
    [
        ("trees/unpruned/src", ()),
        ("api-fix-x", ("fix-x",)),
        ("conductor/workspaces/api/oslo", ("fix-x",)),
        ("old-name", ("main", "git commit -m Add", "[main 1a2b3c4] Add")),
        ("old-name", ("main", "git push", "To example.com:a/api.git\n * [new branch]")),
    ],
)
def test_a_gone_folder_joins_its_repository(folder, evidence, user, repository, served, cli):
    work(user, folder, *evidence)
    assert f"joined {API}" in cli("backfill")
    assert knows(served, repository)
    assert cli.json("backfill")["gone_folders"] == []
    cli("alias", user / folder, API, "--remove")
    cli("backfill")
    assert not knows(served, repository)


def test_codexs_remote_and_a_living_conductor_workspace_settle_it(user, repository, served, cli):
    Codex(user, user / "x", git={"repository_url": "git@example.com:a/api.git"}).turn("One.")
    save(user, {"conductor/workspaces/server/rome/.git": f"gitdir: {repository}/.git"})
    work(user, "conductor/workspaces/server/oslo")
    assert [(each["project"], each["settled"]) for each in cli.json("backfill")["gone_folders"]] == [(API, True)] * 2


@pytest.mark.parametrize(
    ("folder", "evidence"),
    [
        ("b/api", ("main",)),
        ("b/api", ("fix-x",)),
        ("api-gateway", ("main",)),
        ("api-gateway", ("fix-x", "git push", "To example.com:a/gateway.git")),
        ("conductor/workspaces/api/oslo", ("other",)),
        ("notes", ("main", "cd ../api && git commit -m Add", "[main 1a2b3c4] Add")),
    ],
)
def test_weak_evidence_joins_nothing_and_the_command_for_it_is_listed(folder, evidence, user, repository, served, cli):
    work(user, folder, *evidence)
    _, command, alias, _ = shlex.split(cli("backfill").splitlines()[-1])
    assert not knows(served, repository)
    cli(command, alias, API)
    assert knows(served, repository)
    assert "gone" not in cli("backfill")
