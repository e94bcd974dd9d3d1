import asyncio
import inspect
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support import refused, snippets

from scrubjay import AsyncMemory, Memory
from scrubjay.api.operations import OPERATIONS
from scrubjay.client.catalogue import CATALOGUE_FILE


@pytest.fixture(params=["open", "in_memory", "connect"])
def opener(request):
    return request.param


def test_every_way_of_opening_has_the_same_methods_results_and_errors(opener):
    with getattr(Memory, opener)() as memory:
        written = memory.remember("Deploys go out on Tuesdays.", subject="Release process")
        at = datetime(2024, 3, 1, 9, tzinfo=UTC)
        assert memory.ingest("chat", [{"role": "user", "text": "The kiln is broken", "at": at}]).added == 1

        (claim,) = memory.search("deploy", k=5).results
        assert (claim.path, claim.claim_id) == ("notes/release-process.md", written.claim_id)
        (step,) = memory.search("kiln", scope={"since": at, "until": "2024-03-01"}).results
        assert (step.episode, step.step, step.at) == ("chat", 0, "2024-03-01T09:00:00Z")
        assert memory.get(claim.path, from_line=2, lines=1).content == "title: Release process\n"
        assert memory.link("lint").count == 0
        assert (memory.reindex().claims, memory.status().steps) == (1, 1)
        with refused("not_found"):
            memory.get("missing.md")
        with refused("invalid_request", "k: Input should be greater"):
            memory.search("kiln", k=0)
        with refused("invalid_request", "steps[0]" if opener != "connect" else "not JSON"):
            memory.ingest("other", [{"text": "x", "info": {"thing": object()}}])
    with refused("closed"):
        memory.status()


def test_async_methods_run_side_by_side(opener):
    async def use():
        async with getattr(AsyncMemory, opener)() as memory:
            await asyncio.gather(*(memory.remember(f"Fact number {number}.") for number in range(20)))
            return (await memory.status()).claims

    assert asyncio.run(use()) == 20


def test_every_operation_is_a_method_with_its_own_types(memory):
    for name, operation in OPERATIONS.items():
        method = getattr(Memory, f"_{name}" if operation.file else name)
        assert (method._request, method._response) == (operation.request, operation.response)
    assert "query" in inspect.signature(memory.search).parameters


def test_open_attaches_to_a_running_daemon_but_never_ignores_an_embedder(cli):
    cli("remember", "The otter is called Pip.")
    with Memory.open() as memory:
        assert snippets(memory, "otter") == ["The otter is called Pip."]
    with refused("daemon_running"):
        Memory.open(embedder=lambda texts: [[1.0] for _ in texts])


@pytest.mark.on_files
def test_spaces_are_apart_and_a_read_creates_none(memory, home):
    memory.remember("Only at work.", space="Work/Team")
    assert snippets(memory, "work", space="Work/Team") == ["Only at work."]
    assert snippets(memory, "work") == []
    for name in ("work/team", "..", "../default"):
        with refused("space_not_found"):
            memory.search("work", space=name)
    assert len(list((home / "spaces").iterdir())) == 2


def test_a_script_that_forgets_to_close_ends_cleanly(with_model):
    script = "from scrubjay import Memory; m = Memory.in_memory(); m.remember('a'); print(m.search('a').count)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "1\n"), result.stderr


def test_a_type_checker_knows_the_methods(tmp_path):
    (tmp_path / "use.py").write_text(
        "from scrubjay import AsyncMemory, Memory\n"
        "path: str = Memory.open().search('q', k=3, scope={'tags': ['a']}).results[0].path\n"
        "Memory.open().ingest('e', [{'text': 'hi'}])\n"
        "async def use() -> int:\n"
        "    return (await AsyncMemory.connect().status()).claims\n"
        "Memory.open().search('q', k='three')\n",
        encoding="utf-8",
    )
    cache = CATALOGUE_FILE.parents[3] / ".mypy_cache"
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", cache, "use.py"]
    errors = [
        line
        for line in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
        if "error:" in line
    ]
    assert [line.partition(": error")[0] for line in errors] == ["use.py:6"], errors


@pytest.mark.parametrize(
    ("config", "cause"),
    [("port = ", "not valid TOML"), ("prot = 1", "prot: unknown field"), ("idle_seconds = 'long'", "idle_seconds")],
)
def test_a_bad_config_is_named(home, config, cause):
    home.mkdir()
    (home / "config.toml").write_text(config, encoding="utf-8")
    with refused("invalid_config", cause):
        Memory.open()
    (home / "config.toml").write_bytes(b"\xef\xbb\xbfEmbeddings = 'Auto'\r\n")
    with Memory.open() as memory:
        assert memory.status().embedding_state == "off", "a variable overrides the file"
