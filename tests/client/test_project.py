import subprocess
from pathlib import Path

import pytest

from scrubjay.client.project import project_of


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *words], check=True, capture_output=True)


def repository(folder, remote=None):
    (folder / "src").mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "first")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


@pytest.mark.parametrize(
    "remote",
    ["git@Example.com:a/api.git", "https://user:p@ss@example.com/a/api/", "ssh://git@example.com:22/a/API.git"],
)
def test_every_spelling_of_a_remote_is_one_project(tmp_path, remote):
    assert project_of(repository(tmp_path / "api", remote) / "src") == "example.com/a/api"


def test_without_a_remote_worktrees_share_a_project_and_namesakes_do_not(tmp_path):
    first, second = repository(tmp_path / "a/api"), repository(tmp_path / "b/api")
    git(first, "worktree", "add", tmp_path / "branch")
    assert project_of(first) == project_of(first / "src") == project_of(tmp_path / "branch") != project_of(second)


def test_the_users_home_is_no_project_even_as_a_repository():
    repository(Path.home())
    assert project_of(Path.home()) is None
    assert project_of(Path.home() / "src") == (Path.home() / "src").resolve().as_posix()
