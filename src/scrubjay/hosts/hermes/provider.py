"""A Hermes memory provider. It runs in Hermes' interpreter, and reaches scrubjay through its `hook` command."""

import json
import logging
import os
import subprocess
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from agent.memory_provider import MemoryProvider

from .owners import is_the_owners

log = logging.getLogger(__name__)

_HERE = Path(__file__).parent
_ANSWER_SECONDS = 30
# How long Hermes waits, as it closes, for learning to finish. What is cut off is offered again later.
_CLOSING_SECONDS = 5
_TOOL_PREFIX = "scrubjay_"
_MCP_PREFIX = "mcp__scrubjay__"
_REFUSAL = (
    "Memory is only for the owner's own conversations."
    " The owner names themselves with `scrubjay install hermes --owner PLATFORM:USER_ID`."
)
_INTERRUPTED = 130
# The providers of the owner's conversations, by session. A gateway runs many in one process, and group chats too.
_conversations: "WeakValueDictionary[str, Scrubjay]" = WeakValueDictionary()


def _tell(name: str, **fields: Any) -> dict[str, Any]:
    """Memory must never fail a turn."""
    try:
        command = json.loads((_HERE / "command.json").read_bytes())
        event = json.dumps({"hook_event_name": name, **fields}).encode()
        done = subprocess.run(command, input=event, capture_output=True, timeout=_ANSWER_SECONDS)
        if done.stderr:
            log.warning("%s", done.stderr.decode(errors="replace").strip())
        return dict(json.loads(done.stdout or "{}"))
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        log.warning("scrubjay: %s", error)
        return {}


def _own_model() -> tuple[Any, str]:
    """Return a client for the provider in Hermes' settings, and its model.

    Hermes' `call_llm` would turn to any other provider that has a key, once this one is busy or out of credit.
    """
    from agent.auxiliary_client import resolve_provider_client
    from hermes_cli.config import load_config
    from hermes_cli.runtime_provider import resolve_runtime_provider

    settings, chosen = load_config().get("model"), resolve_runtime_provider()
    client, model = resolve_provider_client(
        # Hermes also calls an endpoint of the user's own by this name, and would then ignore its address.
        "custom" if chosen["provider"] == "openrouter" else chosen["provider"],
        (settings.get("default") if isinstance(settings, dict) else settings) or chosen.get("model"),
        explicit_base_url=chosen["base_url"],
        explicit_api_key=chosen.get("api_key"),
        api_mode=chosen.get("api_mode"),
    )
    if client is None or urlsplit(str(client.base_url)).netloc != urlsplit(chosen["base_url"]).netloc:
        raise ConnectionError("Hermes has no client for its own provider.")
    return client, model


def _complete(completion: dict[str, Any]) -> dict[str, Any]:
    try:
        client, model = _own_model()
        reply = client.chat.completions.create(
            model=model, messages=completion["messages"], tools=completion["tools"], timeout=120
        )
        calls = reply.choices[0].message.tool_calls or ()
        made = [{"id": call.id, "name": call.function.name, "arguments": call.function.arguments} for call in calls]
        return {"tool_calls": made, "tokens": getattr(reply.usage, "total_tokens", None)}
    except Exception as error:
        return {"error": type(error).__name__}


def _with_known_fix(tool_name: str, args: dict[str, Any], result: str, session_id: str = "", **_: Any) -> str | None:
    """Add to a failed command's result what fixed its error before. None leaves the result as it is."""
    if tool_name != "terminal" or not (provider := _conversations.get(session_id)):
        return None
    ran = json.loads(result)
    # `error` is set when Hermes refused the command or could not run it.
    if ran.get("exit_code") in (None, 0, _INTERRUPTED) or ran.get("error") or not ran.get("output"):
        return None
    fix = provider.known_fix(args.get("command"), ran["output"])
    # The result stays JSON, from which Hermes reads that the command failed.
    return json.dumps(ran | {"output": f"{ran['output']}\n\n{fix}"}, ensure_ascii=False) if fix else None


def _refuse_others(tool_name: str, session_id: str = "", **_: Any) -> dict[str, str] | None:
    """Block our MCP tools in others' conversations. The server cannot tell them apart, as they all share it."""
    if tool_name.startswith(_MCP_PREFIX) and session_id not in _conversations:
        return {"action": "block", "message": _REFUSAL}
    return None


@cache
def _watch_tools() -> None:
    """Register our hooks, once in a process. The context that Hermes gives a memory provider ignores hooks."""
    try:
        from hermes_cli.plugins import PluginContext, PluginManifest, get_plugin_manager

        context = PluginContext(PluginManifest(name="scrubjay"), get_plugin_manager())
        context.register_hook("pre_tool_call", _refuse_others)
        context.register_hook("transform_tool_result", _with_known_fix)
    except (ImportError, AttributeError, TypeError) as error:
        log.warning("scrubjay: tool calls cannot be watched in this version of Hermes: %s", error)


class Scrubjay(MemoryProvider):  # type: ignore[misc]
    def __init__(self) -> None:
        self._about: dict[str, Any] = {}
        self._compacted = False
        self._lending = threading.Lock()
        self._lenders: list[threading.Thread] = []

    @property
    def name(self) -> str:
        return "scrubjay"

    def is_available(self) -> bool:
        return (_HERE / "command.json").exists()

    def initialize(self, session_id: str, **context: Any) -> None:
        _watch_tools()
        platform, user = context.get("platform", "cli"), context.get("user_id")
        owners = json.loads((_HERE / "owners.json").read_bytes())
        if not is_the_owners(platform, context.get("chat_type"), user, owners):
            log.warning("scrubjay: %s:%s gets no memory here. %s", platform, user or "*", _REFUSAL)
        # A subagent's prompts are not the owner's words.
        elif context.get("agent_context", "primary") == "primary":
            is_local = platform in ("cli", "tui")
            self._about = {"session_id": session_id, "cwd": os.getcwd() if is_local else None}
            _conversations[session_id] = self
            self._lend()

    def _event(self, name: str, **fields: Any) -> str:
        answer = _tell(name, **self._about, **fields) if self._about else {}
        return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))

    def system_prompt_block(self) -> str:
        """Hermes builds its system prompt at the start, and again after compaction."""
        source, self._compacted = "compact" if self._compacted else "startup", False
        policy = [file.read_text(encoding="utf-8") for file in _HERE.glob("policy.md") if self._about]
        return "\n".join([*policy, self._event("SessionStart", source=source)])

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        return self._event("UserPromptSubmit", prompt=query)

    def known_fix(self, command: str | None, output: str) -> str:
        return self._event("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=output)

    def sync_turn(self, user_content: str, assistant_content: str, **_: Any) -> None:
        self._event("Stop")
        self._lend()

    def on_pre_compress(self, messages: list[dict[str, Any]]) -> str:
        self._compacted = True
        return self._event("PreCompact")

    def on_session_switch(self, new_session_id: str, **_: Any) -> None:
        if self._about:
            self._about["session_id"] = new_session_id
            _conversations[new_session_id] = self

    def on_session_end(self, messages: list[dict[str, Any]]) -> None:
        self._event("SessionEnd")

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        """With Hermes' `mcp` extra, these same tools come from the MCP server."""
        file = _HERE / "tools.json"
        return [
            {"name": _TOOL_PREFIX + tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}
            for tool in (json.loads(file.read_bytes()) if file.exists() and not find_spec("mcp") else [])
        ]

    def handle_tool_call(self, tool_name: str, args: dict[str, Any], **_: Any) -> str:
        if not self._about:
            return json.dumps({"error": _REFUSAL})
        answer = _tell("Tool", tool_name=tool_name.removeprefix(_TOOL_PREFIX), tool_input=args, **self._about)
        text = answer["content"][0]["text"] if answer else "scrubjay gave no answer."
        return json.dumps({"error" if answer.get("isError", True) else "result": text}, ensure_ascii=False)

    def _lend(self) -> None:
        self._lenders = [thread for thread in self._lenders if thread.is_alive()]
        # One at work and one waiting cover every turn that has ended.
        if self._about and len(self._lenders) < 2:
            self._lenders.append(threading.Thread(target=self._work, daemon=True))
            self._lenders[-1].start()

    def _work(self) -> None:
        with self._lending:
            completion = first = _tell("Call", operation="completion_take").get("completion")
            while completion:
                reply = {"id": completion["id"], **_complete(completion)}
                completion = _tell("Call", operation="completion_reply", fields=reply).get("completion")
            if first:
                _tell("Idle")

    def shutdown(self) -> None:
        for thread in self._lenders[-1:]:
            thread.join(_CLOSING_SECONDS)


def register(context: Any) -> None:
    context.register_memory_provider(Scrubjay())
