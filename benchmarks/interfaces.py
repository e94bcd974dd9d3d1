"""Each way to call a daemon. Given an operation and its fields, it returns the call to time, or None if it has none."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from urllib.parse import urlencode

import grpc
import httpx2
from anyio.from_thread import start_blocking_portal
from google.protobuf import json_format, message_factory
from mcp import Client, StdioServerParameters

from benchmarks.harness import COMMAND
from scrubjay import Memory
from scrubjay.client.catalogue import catalogue
from scrubjay.serve import rpc

_CALLS = {"search": "Search", "get": "Get", "graph": "RetrieveGraph", "memory_write": "Remember"}
_CALLS |= {"turn_end": "Capture", "revise": "Reinforce", "status": "GetMetrics"}
_PAGES = {
    "activity": "/app",
    "search": "/app/search?q={query}",
    "inspect": "/app/preview?prompt={query}",
    "pages": "/wiki",
    "get": "/wiki/{path}",
    "history": "/app/history?path={target}",
    "why": "/app/claims/{claim_id}",
    "episodes": "/app/episodes",
    "replay": "/app/episode?name={episode}",
    "memory_proposals": "/app/proposals",
    "auth_list": "/app/settings",
}
_EVENTS = {"wake": "SessionStart", "active_memory": "UserPromptSubmit"}


def _command_line(name, fields):
    words = name.replace("memory_proposal_", "proposals_").replace("memory_proposals", "proposals_list")
    words = "proposals_new" if name == "memory_propose" else words
    words = words.split("_") if words.startswith(("auth", "jobs", "proposals")) else [words.replace("_", "-")]
    for field, value in fields.items():
        flag = [] if field in catalogue()[name]["positional"] else [f"--{field}"]
        words += flag if value is True else [*flag, value if isinstance(value, str) else json.dumps(value)]
    return words


@contextmanager
def interfaces(server):
    environment = {"HOME": str(server.home / "user"), "SCRUBJAY_HOME": str(server.home)}

    def command(*words, stdin=None):
        subprocess.run([COMMAND, *words], input=stdin, env=environment, check=True, capture_output=True, text=True)

    def over_cli(name, fields):
        if name == "ingest":
            return partial(command, "ingest", "-", "--append", stdin=json.dumps(fields))
        return partial(command, *_command_line(name, fields))

    def over_hook(name, fields):
        event = {"hook_event_name": _EVENTS.get(name), "session_id": os.urandom(8).hex(), "cwd": "/"} | fields
        return name in _EVENTS and partial(command, "hook", "claude-code", stdin=json.dumps(event))

    def over_mcp(name, fields):
        def call():
            assert not (result := portal.call(tools.call_tool, name, fields)).is_error, result

        return catalogue()[name]["tool"] and call

    def over_grpc(name, fields):
        if name not in _CALLS:
            return None
        method = rpc.descriptors().FindMethodByName(f"scrubjay.v1.Memory.{_CALLS[name]}")
        request, answer = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
        stub = channel.unary_unary(f"/scrubjay.v1.Memory/{method.name}", request.SerializeToString, answer.FromString)
        return partial(stub, json_format.ParseDict(fields, request(), True), 60, bearer)

    def over_web(name, fields):
        quoted = {field: urlencode({"": value}, safe="/")[1:] for field, value in fields.items()}
        return name in _PAGES and (lambda: browser.get(_PAGES[name].format(**quoted)).raise_for_status())

    with ExitStack() as opened:
        (server.home / "user").mkdir(exist_ok=True)
        command("install", "claude-code")
        memory, portal = (
            opened.enter_context(Memory.connect(home=server.home)),
            opened.enter_context(start_blocking_portal()),
        )
        stdio = StdioServerParameters(command=COMMAND, args=["mcp"], env=environment | {"SCRUBJAY_TOKEN": server.token})
        tools = opened.enter_context(portal.wrap_async_context_manager(Client(stdio)))
        channel = opened.enter_context(grpc.insecure_channel(server.record["grpc"]))
        bearer = [("authorization", f"Bearer {server.token}")]
        browser = opened.enter_context(httpx2.Client(base_url=server.url, trust_env=False))
        browser.post("/app/login", data={"secret": server.token})
        yield {
            "HTTP": lambda name, fields: partial(
                server.post, catalogue()[name]["route"].removeprefix("/v1/"), **fields
            ),
            "SDK": lambda name, fields: partial(getattr(memory, name), **fields),
            "MCP": over_mcp,
            "gRPC": over_grpc,
            "web": over_web,
            "hook": over_hook,
            "CLI": over_cli,
        }
