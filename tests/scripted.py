"""A scripted language model. It shows that the plumbing works, and says nothing about a real model's judgement."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass

from support import local_server

TOKENS = 100


@dataclass
class Asked:
    tools: list
    task: str
    results: list

    def part(self, heading):
        """The records under one heading of the task."""
        found = re.search(rf"(?m)^{heading}.*:\n((?:.+\n?)+)", self.task)
        return [json.loads(line) for line in found[1].splitlines() if line != "(none)"] if found else []


def calls(*made, when="remember"):
    """A script that makes these calls once, in a job that has the tool `when`."""
    return lambda asked: list(made) if when in asked.tools and not asked.results else []


def remember(step, quote, statement=None, **fields):
    return "remember", {"subject": "user", "statement": statement or quote, "step": step, "quote": quote} | fields


def said(*texts, first=0, **fields):
    """Steps in which the user and the assistant take turns."""
    roles = ("user", "assistant")
    return [{"step": first + n, "role": roles[n % 2], "text": text} | fields for n, text in enumerate(texts)]


def lend(memory, script, **options):
    """Runs all the work on offer. Returns everything that was asked."""
    completion, history = memory.completion_take(**options).completion, []
    while completion:
        history.append(_read_chat(completion.model_dump()))
        made = [{"name": name, "arguments": arguments} for name, arguments in script(history[-1])]
        completion = memory.completion_reply(completion.id, tool_calls=made, **options).completion
    return history


def _read_chat(body):
    results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    return Asked([tool["function"]["name"] for tool in body["tools"]], body["messages"][1]["content"], results)


def _chat(body, script):
    made = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": _spelt(arguments)}}
        for n, (name, arguments) in enumerate(script(_read_chat(body)))
    ]
    message = {"role": "assistant", "content": None if made else "Done.", "tool_calls": made or None}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if made else "stop"}],
        "usage": {"prompt_tokens": TOKENS - 1, "completion_tokens": 1, "total_tokens": TOKENS},
    }


def _responses(body, script):
    task = next(item["content"] for item in body["input"] if item.get("role") == "user")
    results = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
    made = [
        {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": name, "arguments": _spelt(given)}
        for n, (name, given) in enumerate(script(Asked([tool["name"] for tool in body["tools"]], task, results)))
    ]
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": body["model"],
        "output": made or [{"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}],
        "usage": {"input_tokens": TOKENS - 1, "output_tokens": 1, "total_tokens": TOKENS},
    }


def _messages(body, script):
    blocks = [block for message in body["messages"] for block in message["content"]]
    results = [json.dumps(block["content"]) for block in blocks if block["type"] == "tool_result"]
    asked = Asked([tool["name"] for tool in body["tools"]], blocks[0]["text"], results)
    made = [
        {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": arguments}
        for n, (name, arguments) in enumerate(script(asked))
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": made or [{"type": "text", "text": "Done."}],
        "stop_reason": "tool_use" if made else "end_turn",
        "usage": {"input_tokens": TOKENS - 1, "output_tokens": 1},
    }


def _spelt(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Server:
    def __init__(self):
        self.script, self.faults, self.requests, self.url = calls(), [], [], None

    def answer(self, request, data):
        self.requests.append((dict(request.headers), data.decode()))
        if self.faults:
            return self.faults.pop(0)
        wire = {"completions": _chat, "responses": _responses, "messages": _messages}
        return 200, wire[request.path.partition("?")[0].rpartition("/")[2]](json.loads(data), self.script)


@contextmanager
def model_server():
    server = Server()
    with local_server(server.answer) as server.url:
        yield server
