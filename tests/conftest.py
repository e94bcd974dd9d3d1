import os
import time
from contextlib import closing
from pathlib import Path

import pytest
from databases import NO_POSTGRES, PG_CTL, StoredPages, postgres_server
from hypothesis import HealthCheck, settings
from support import Cli, Holder, Http

from scrubjay import Memory
from scrubjay.api.home import Home
from scrubjay.client import daemon as daemons
from scrubjay.client.home import HomeLock
from scrubjay.domain.view import OWNER

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# The dates that tests expect are in UTC, unless they name a zone.
os.environ["TZ"] = "UTC"
if hasattr(time, "tzset"):
    time.tzset()

MODEL_CACHE = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))


def pytest_addoption(parser):
    parser.addoption(
        "--store", choices=["folder", "sqlite", "postgres"], default="folder", help="The store to test on."
    )


def pytest_collection_modifyitems(config, items):
    if "EXAMPLES" not in os.environ:
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    if config.getoption("store") != "folder":
        items[:] = [item for item in items if not item.get_closest_marker("on_files")]


@pytest.fixture(scope="session")
def postgres():
    if not PG_CTL:
        pytest.skip(NO_POSTGRES)
    with postgres_server() as server:
        yield server


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    """No test sees the user's own home or settings, and none leaves a daemon behind."""
    for name in [name for name in os.environ if name.startswith("SCRUBJAY_")]:
        monkeypatch.delenv(name)
    user, home = tmp_path / "user", tmp_path / "a home"
    user.mkdir()
    for name, value in {"HOME": user, "USERPROFILE": user, "HF_HOME": MODEL_CACHE, "SCRUBJAY_HOME": home}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("SCRUBJAY_PORT", "0")
    monkeypatch.setenv("SCRUBJAY_EMBEDDINGS", "off")
    monkeypatch.chdir(user)
    if (store := request.config.getoption("store")) != "folder":
        url = (
            request.getfixturevalue("postgres").new_database()
            if store == "postgres"
            else f"sqlite:///{tmp_path}/all.db"
        )
        monkeypatch.setenv("SCRUBJAY_DATABASE_URL", url)
    yield home
    if (home / "daemon.json").exists():
        daemons.stop(home)


@pytest.fixture
def memory(home):
    with Memory.open(home) as opened:
        yield opened


@pytest.fixture
def pages(home):
    if url := os.environ.get("SCRUBJAY_DATABASE_URL"):
        return StoredPages(url, home.with_name("editor"))
    folder = home / "spaces/default/pages"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def with_model(monkeypatch):
    monkeypatch.setenv("SCRUBJAY_EMBEDDINGS", "auto")


@pytest.fixture
def owner(home):
    """The owner's memory, in this process, from which `holder` makes others'."""
    lock = HomeLock(home)
    lock.acquire()
    with closing(Home(lock)) as opened:
        yield Holder(opened, OWNER)


@pytest.fixture
def cli():
    return Cli()


@pytest.fixture
def http(home):
    with Http(home) as client:
        yield client
