"""A scripted model for real hosts, on the three wire formats that they speak."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

REPLY = "Noted."
_ids = count()
_SHELLS = {
    "Bash": {"command": "cat notes.txt"},
    "exec_command": {"cmd": "cat notes.txt"},
    "bash": {"command": "cat notes.txt", "description": "Read"},
    "read_file": {"path": "notes.txt"},
    "read": {"path": "notes.txt"},
}

# Each host's shell tool, and its argument for the command.
_COMMAND_ARGUMENTS = {
    "Bash": "command",
    "exec_command": "cmd",
    "bash": "command",
    "exec": "command",
    "terminal": "command",
}


def _tools(body):
    """Each tool's name, with the namespace that a call to it must give."""
    for tool in body.get("tools") or ():
        if tool.get("type") == "namespace":
            yield from ((inner["name"], tool["name"]) for inner in tool["tools"])
        else:
            yield tool.get("function", tool).get("name", ""), None


def _next_command(commands, tools):
    """Take the next of the commands that a test has queued, as a call to the host's shell tool."""
    if not (shell := next((name for name in _COMMAND_ARGUMENTS if name in tools), None)):
        return None
    if not isinstance(command := commands.pop(0), str):
        return command
    return shell, None, {_COMMAND_ARGUMENTS[shell]: command} | ({"description": "Run"} if shell == "bash" else {})


def _decide(body, commands):
    """The call to make as (name, namespace, arguments), or None to answer in words."""
    said, tools = json.dumps(body), dict(_tools(body))
    if "[scrubjay background task]" in said:
        quote = re.search(r"We decided [^.]*", said)
        made = {
            "subject": "Design",
            "statement": f"Learned: {quote and quote[0]}",
            "step": 0,
            "quote": quote and quote[0],
        }
        is_due = quote and "Learned: We" not in said
        if "StructuredOutput" in tools:
            return "StructuredOutput", None, {"calls": [{"name": "remember", "arguments": made}] if is_due else []}
        return ("remember", None, made) if is_due and "remember" in tools else None
    if commands:
        return _next_command(commands, tools)
    if "callscripted" in said:
        return None
    if wanted := re.search(r"Use the tool (\w+)", said):
        found = (name for name, space in tools.items() if f"{space}__{name}".endswith(wanted[1]))
        return next(((name, tools[name], {"query": "Which queue?"}) for name in found), None)
    if "Read the notes" in said:
        return next(((name, None, given) for name, given in _SHELLS.items() if name in tools), None)
    return None


def _messages(call, name, tokens):
    block = {"type": "text", "text": REPLY}
    if call:
        block = {"type": "tool_use", "id": name, "name": call[0], "input": call[2]}
    usage, reason = {"input_tokens": tokens, "output_tokens": 5}, "tool_use" if call else "end_turn"
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": "mock", "usage": usage}
    delta = (
        {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
        if call
        else {"type": "text_delta", "text": REPLY}
    )
    return message | {"content": [block], "stop_reason": reason}, [
        {"type": "message_start", "message": message | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block | ({"input": {}} if call else {"text": ""})},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(call, name, tokens):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]}
    if call:
        item = {"type": "function_call", "call_id": name, "name": call[0], "arguments": json.dumps(call[2])}
        item |= {"namespace": call[1]} if call[1] else {}
    usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
    response = {"id": f"resp_{next(_ids)}", "usage": usage}
    return response, [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{next(_ids)}"}},
        {"type": "response.completed", "response": response},
    ]


def _chat(call, name, tokens):
    message, reason = {"role": "assistant", "content": REPLY}, "stop"
    if call:
        made = {
            "index": 0,
            "id": name,
            "type": "function",
            "function": {"name": call[0], "arguments": json.dumps(call[2])},
        }
        message, reason = {"role": "assistant", "content": None, "tool_calls": [made]}, "tool_calls"
    usage = {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}
    common = {"id": f"chat_{next(_ids)}", "created": 1, "model": "mock-model", "object": "chat.completion.chunk"}
    return common | {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}, [
        common | {"choices": [{"index": 0, "delta": message}]},
        common | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        wires = {"messages": _messages, "responses": _responses, "completions": _chat}
        if not (wire := wires.get(self.path.partition("?")[0].rpartition("/")[2])):
            return self.send_error(404)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(json.dumps(body, ensure_ascii=False))
        tokens = self.server.usages.pop() if self.server.usages else 20
        whole, events = wire(_decide(body, self.server.commands), f"callscripted{next(_ids)}", tokens)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
        self.end_headers()
        named = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True))
        self.wfile.write(
            (stream + "data: [DONE]\n\n" * (wire is _chat) if body.get("stream") else json.dumps(whole)).encode()
        )
        return None

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


@contextmanager
def streamed_model():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        # A large usage makes a host compact its conversation.
        server.requests, server.usages, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        # What the model does next, in order: a shell command, a whole call, or None to answer in words.
        server.commands = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
