import json
import os

import pytest
from support import save

from scrubjay import Memory


@pytest.fixture(autouse=True)
def user(home, tmp_path, monkeypatch):
    """A scratch home, and nothing in the environment that could point at anyone's real agents."""
    for name in list(os.environ):
        if not name.startswith(("SCRUBJAY_", "HF_", "PYTEST_")) and name not in ("HOME", "USERPROFILE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", os.defpath)
    return tmp_path / "user"


@pytest.fixture
def repository(user):
    save(user, {"api/.git/config": '[remote "origin"]\n\turl = git@example.com:a/api.git\n'})
    return user / "api"


@pytest.fixture
def served(home):
    with Memory.connect(home=home) as memory:
        memory.status()
        yield memory


@pytest.fixture
def hook(cli):
    def send(conversation, name, **fields):
        done = cli.run("hook", conversation.host, stdin=conversation.event(name, **fields))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""

    return send
