"""The stdio server speaks the protocol itself, so its answers are checked against the SDK's schemas."""

import json
import os
import threading
from contextlib import contextmanager

from mcp_types import methods, version

from scrubjay.client import stdio
from scrubjay.client.catalogue import catalogue
from scrubjay.client.tools import tool_set

META = "io.modelcontextprotocol/"


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def stateless(revision):
    return {"_meta": {f"{META}protocolVersion": revision, f"{META}clientCapabilities": {}}}


@contextmanager
def served(call=lambda name, fields: {"text": "Found.", "warnings": []}):
    """Yields a function that sends messages and returns the next answer."""
    (asked, asking), (answered, answering) = os.pipe(), os.pipe()
    with open(asked, "rb") as stdin, open(answering, "w") as stdout, open(answered) as answers:
        server = stdio.StdioServer(tool_set(compact=True), call, catalogue, stdout.fileno())
        thread = threading.Thread(target=server.serve, args=(stdin,))
        thread.start()

        def ask(*messages):
            for message in messages:
                os.write(asking, (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
            return json.loads(answers.readline())

        try:
            yield ask
        finally:
            os.close(asking)
            thread.join()
        stdout.close()
        assert answers.read() == "", "an answer that nobody waited for"


def test_every_revision_of_the_sdk_is_served_in_its_own_shape():
    assert stdio.HANDSHAKE_VERSIONS + stdio.STATELESS_VERSIONS == version.KNOWN_PROTOCOL_VERSIONS
    calls = {"tools/list": {}, "tools/call": {"name": "search", "arguments": {"query": "walrus"}}}
    with served() as ask:
        for revision in version.KNOWN_PROTOCOL_VERSIONS:
            if revision in version.MODERN_PROTOCOL_VERSIONS:
                asked = {name: given | stateless(revision) for name, given in (calls | {"server/discover": {}}).items()}
            else:
                asked = {"initialize": {"protocolVersion": revision}, "ping": {}} | calls
            for method, params in asked.items():
                result = ask(request(1, method, **params))["result"]
                assert methods.serialize_server_result(method, revision, result) == result
                assert result.get("protocolVersion", revision) == revision
        offered = ask(request(1, "initialize", protocolVersion="2099-01-01"))["result"]["protocolVersion"]
        assert offered == version.LATEST_HANDSHAKE_VERSION
        refused = ask(request(1, "server/discover", **stateless("2099-01-01")))["error"]
        assert (refused["code"], refused["data"]["supported"]) == (-32022, list(version.MODERN_PROTOCOL_VERSIONS))


def test_a_bad_message_gets_its_error_and_the_server_goes_on():
    errors = [
        (b"{bad", None, -32700),
        (b'"\xff"', None, -32700),
        (b"[" * 5000, None, -32700),
        ([], None, -32600),
        (7, None, -32600),
        (request(None, "ping"), None, -32600),
        (request([1], "ping"), None, -32600),
        (request(1, ["ping"]), 1, -32600),
        ({"jsonrpc": "2.0", "id": 1}, 1, -32600),
        (request(1, "ping") | {"params": [1]}, 1, -32600),
        (request("a", "resources/list"), "a", -32601),
        (request(0, "tools/call", name="reindex"), 0, -32602),
        (request(1, "tools/call", name="search", arguments=[1]), 1, -32602),
        (request(1, "tools/list", _meta={f"{META}protocolVersion": 3}), 1, -32602),
        (request(1, "tools/call", name="search", arguments={"query": "a"}), 1, -32603),
    ]
    unanswered = [b"", {"jsonrpc": "2.0", "method": "notifications/initialized"}, {"id": 9, "result": {}}]
    with served(lambda name, fields: 1 / 0) as ask:
        for message, number, code in errors:
            answer = ask(*unanswered, message)
            assert (answer["id"], answer["error"]["code"]) == (number, code), message
        batch = ask([request(1, "ping"), unanswered[1], request("\ud800", "ping")])
        assert [(answer["id"], answer["result"]) for answer in batch] == [(1, {}), ("\ud800", {})]


def test_a_slow_call_holds_up_no_other_and_a_cancelled_one_is_not_answered():
    released = threading.Event()

    def call(name, fields):
        assert fields["query"] == "quick" or released.wait(30)
        return {"text": fields["query"], "warnings": []}

    def search(number, query):
        return request(number, "tools/call", name="search", arguments={"query": query})

    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    with served(call) as ask:
        assert ask(search(1, "cancelled"), search(2, "slow"), cancel, search(3, "quick"))["id"] == 3
        released.set()
        assert ask()["result"]["content"][0]["text"] == "slow"


def test_a_call_under_way_as_stdin_closes_is_answered_and_says_why_no_daemon_starts(home, cli):
    home.write_text("A file.")
    asked = json.dumps(request(1, "tools/call", name="search", arguments={"query": "walrus"}))
    result = json.loads(cli("mcp", "--compact", stdin=asked))["result"]
    assert result["isError"] and "cannot be used" in result["content"][0]["text"]
