import asyncio
import json
import os
import subprocess

import httpx2
import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from support import COMMAND, daemon_process

from scrubjay.client.catalogue import tools


def stdio(*flags, **options):
    return StdioServerParameters(command=COMMAND, args=["mcp", *flags], env=dict(os.environ), **options)


async def exercise(client):
    listed = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
    assert {"search": True, "get": True, "link": True, "status": True, "memory_write": False}.items() <= listed.items()
    written = await client.call_tool("memory_write", {"subject": "Zoo", "content": "Đà Nẵng has a walrus."})
    found = await client.call_tool("search", {"query": "walrus"})
    assert found.structured_content["results"][0]["claim_id"] == written.structured_content["claim_id"]
    assert "Đà Nẵng" in found.content[0].text
    failed = await client.call_tool("get", {"path": "missing.md"})
    assert (failed.is_error, failed.structured_content["detail"]["code"]) == (True, "not_found")
    with pytest.raises(MCPError):
        await client.call_tool("reindex", {})


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_tools_work_over_stdio_and_streamable_http(http, mode):
    async def use():
        async with Client(stdio(), mode=mode) as client:
            await exercise(client)
        async with (
            httpx2.AsyncClient(headers=http.headers, trust_env=False, timeout=60) as authorised,
            Client(streamable_http_client(f"{http.url}/mcp", http_client=authorised), mode=mode) as client,
        ):
            http.post("/v1/reindex")
            assert (await client.call_tool("status", {})).structured_content["claims"] == 1
            assert (await client.call_tool("search", {"query": ""})).is_error
            stranded = await client.call_tool("memory_write", {"content": "Typo.", "project": "api"})
            assert stranded.structured_content["detail"]["code"] == "project_not_found"
            for server in (
                stdio("--compact"),
                streamable_http_client(f"{http.url}/mcp/compact", http_client=authorised),
            ):
                async with Client(server, mode=mode) as compact:
                    assert len((await compact.list_tools()).tools) == 5
                    found = await compact.call_tool("search", {"query": "walrus"})
                    assert "Zoo: Đà Nẵng has a walrus." in found.content[0].text and found.structured_content is None

    asyncio.run(use())
    assert http.get("/v1/tools").json() == {"tools": tools()}


def test_the_stdio_server_is_an_agent_in_its_own_project(cli, tmp_path):
    cli("remember", "Walrus for all.")
    cli("remember", "Walrus that is secret.", "--sensitivity", "high")
    cli("remember", "Walrus elsewhere.", "--project", "other", "--new-project")
    cli("remember", "Walrus here.", "--cwd", tmp_path)
    cli("remember", "Walrus at work.", "--space", "work")

    async def use():
        async with Client(stdio(cwd=tmp_path)) as client:
            found = (await client.call_tool("search", {"query": "walrus"})).structured_content
            assert sorted(hit["snippet"] for hit in found["results"]) == ["Walrus for all.", "Walrus here."]
            assert (await client.call_tool("search", {"query": "walrus", "space": "work"})).is_error
            found = (await client.call_tool("search", {"query": "elsewhere", "project": "*"})).structured_content
            assert not (await client.call_tool("get", {"path": found["results"][0]["path"]})).is_error
            assert (await client.call_tool("memory_write", {"content": "Typo.", "project": "othre"})).is_error

    asyncio.run(use())


def test_the_handshake_needs_no_daemon_and_the_server_ends_with_its_stdin(home):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with subprocess.Popen([COMMAND, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            file=server.stdin,
            flush=True,
        )
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "scrubjay"
        server.stdin.close()
        assert server.wait(20) == 0
    assert not home.exists()


def test_the_stdio_server_outlives_a_daemon(home):
    async def use():
        async with Client(stdio()) as client:
            await client.call_tool("memory_write", {"content": "A walrus."})
            daemon_process(home).kill()
            assert (await client.call_tool("search", {"query": "walrus"})).structured_content["count"] == 1
            (server,) = (child for child in psutil.Process().children() if "mcp" in child.cmdline())
            # It has started two daemons. With the SDK, or with what starts a daemon, it would be past this.
            assert server.memory_info().rss < 20_000_000

    asyncio.run(use())


def test_tools_take_little_of_an_agents_context():
    assert sum(len(tool["description"]) + len(json.dumps(tool["inputSchema"])) for tool in tools()) <= 16_000
