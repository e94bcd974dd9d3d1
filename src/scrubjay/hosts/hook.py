"""`scrubjay hook HOST`: one event in on stdin, and at most one object out. It exits 0, and soon, whatever happens."""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrubjay.client.checkout import call_in
from scrubjay.client.home import LOG_FILE, home_folder
from scrubjay.client.project import moved_to, project_of
from scrubjay.domain.errors import ScrubjayError
from scrubjay.hosts import HOSTS
from scrubjay.hosts.caps import within_cap
from scrubjay.hosts.installed import FOLDER, last_call_file, recorded, uninstalled
from scrubjay.hosts.transcripts import episode_name

# Long enough to start the daemon. After it, the agent goes on without memory.
_DEADLINE_SECONDS = 1.6
# For a plugin's tools and its lending, which hold up no prompt.
_CALL_SECONDS = 60
_RECALL_MS = 800
# More than this is left to the background, so that no turn ends with a wait.
_INLINE_BYTES = 512 << 10
# Claude Code's names, which the plugins use too.
SHELL_TOOLS = ("Bash", "PowerShell")
_LENDING = ("completion_take", "completion_reply")


class _Hook:
    def __init__(self, home: Path, host: str, space: str | None, event: dict[str, Any]) -> None:
        self.home, self.host, self.event = home, host, event
        self.installed = recorded(home, host) or uninstalled(host, space)
        self.connection = self.installed.connect(home)
        self.session = str(event.get("session_id") or "")
        # Claude Code's working folder follows the agent's `cd`.
        folder, first = event.get("cwd"), os.environ.get("CLAUDE_PROJECT_DIR") if host == "claude-code" else None
        self.folder = first or folder
        self.now_in = folder or first
        self.moved = moved_to(Path(first), Path(folder)) if first and folder else None
        self.episode = episode_name(host, self.session, event.get("sensitivity"), self.moved)
        self.state = home / FOLDER / host

    def call(self, name: str, **fields: Any) -> Any:
        if fields.get("project") or fields.get("projects"):
            # A host's project is never a short name for another.
            fields["new_project"] = True
        return self.connection.call(name, {"space": self.installed.space, **fields})

    def _asking(self) -> dict[str, Any]:
        project = self.moved or (self.folder and project_of(Path(self.folder))) or ""
        return {"project": project, "agent": self.host, "session_id": self.episode if self.session else None}

    def _recall(self, name: str, **fields: Any) -> str:
        """Return a block that may hand work over, for which the folder's branch and files count."""
        fields |= {"space": self.installed.space, **self._asking()}
        return str(call_in(self.now_in, self.connection.call, name, fields)["block"])

    def _context(self, *blocks: str) -> dict[str, Any] | None:
        text = within_cap(self.host, "\n".join(filter(None, blocks)))
        output = {"hookEventName": self.event["hook_event_name"], "additionalContext": text}
        return {"hookSpecificOutput": output} if text else None

    def _wake(self, compacted: bool) -> str:
        """A wake that the daemon missed is made up for at the next prompt."""
        with suppress(OSError):
            self.owed.touch()
        block = self._recall("wake", compacted=compacted)
        self.owed.unlink(missing_ok=True)
        return block

    @property
    def owed(self) -> Path:
        return self.home / FOLDER / f"{self.host}.owed-{self.session.encode(errors='replace').hex()[-64:]}"

    def start(self) -> dict[str, Any] | None:
        if self.installed.url:
            self._catch_up_apart(wait=True)
        block = self._wake(self.event.get("source") == "compact")
        self._mirror()
        return self._context(block)

    def prompt(self) -> dict[str, Any] | None:
        standing = self._wake(False) if self.owed.exists() else ""
        asked = {"prompt": str(self.event.get("prompt") or ""), "include_wake": False, "timeout_ms": _RECALL_MS}
        return self._context(standing, self._recall("active_memory", budget_tokens=None, **asked))

    def failure(self) -> dict[str, Any] | None:
        """Answer a failed shell command with what fixed its error before."""
        event, asking = self.event, self._asking()
        if event.get("tool_name") not in SHELL_TOOLS or event.get("is_interrupt") or not event.get("error"):
            return None
        # A subagent has its parent's session id but a context of its own, so what it is given is counted apart.
        if self.session and event.get("agent_id"):
            asking["session_id"] = episode_name(self.host, f"{event['agent_id']}-{self.session}")
        asked = {"output": str(event["error"]), "command": str((event.get("tool_input") or {}).get("command") or "")}
        return self._context(self.call("known_fix", timeout_ms=_RECALL_MS, **asked, **asking)["block"])

    def capture(self) -> None:
        from scrubjay.hosts.shipping import Shipper, spool

        file = self.event.get("transcript_path")
        file = os.path.abspath(os.path.expanduser(file)) if isinstance(file, str) and file else None
        note = spool(self.home, self.host, file, self.session, self.installed.space)
        shipper = Shipper(self.home, self.installed, self.connection.call, learns_since=0)
        transcripts = shipper.named(file, self.session)
        if sum(map(shipper.unread_bytes, transcripts)) > _INLINE_BYTES:
            self._catch_up_apart(wait=False)
            return
        for transcript in transcripts:
            shipper.ship(transcript, ended=self.event["hook_event_name"] == "SessionEnd")
        note.unlink(missing_ok=True)
        self._mirror()

    def end(self) -> None:
        self.capture()
        self.owed.unlink(missing_ok=True)
        self.call("session_end", episode=self.episode)

    def idle(self) -> None:
        self.call("idle")
        self._mirror()

    def relay(self) -> Any:
        """A plugin's own call, under the host's token."""
        name = self.event["operation"]
        if name in _LENDING and "lend" in self.installed.skipped:
            return {"completion": None}
        if name == "wake" and self.installed.url:
            self._catch_up_apart(wait=True)
        try:
            return self.call(name, **self.event.get("fields", {}))
        except ScrubjayError as error:
            return error.body()

    def tool(self) -> dict[str, Any]:
        """Run one of the compact tools, for a plugin whose host has no MCP."""
        from scrubjay.client.tools import calls_from, tool_set

        call = calls_from(self._asking()["project"], self.now_in, self.connection, self.installed.space)
        return tool_set(compact=True).call(call, self.event["tool_name"], self.event["tool_input"])

    def _mirror(self) -> None:
        if self.installed.since is not None and "skills" not in self.installed.skipped:
            from scrubjay.hosts.mirror import mirror

            with suppress(ScrubjayError, OSError):
                skills = self.call("skills")["skills"]
                mirror(self.state.with_suffix(".skills"), Path(self.installed.folder, "skills"), skills)

    def _catch_up_apart(self, wait: bool) -> None:
        import subprocess

        from scrubjay.system import spawn_detached

        command = [sys.executable, "-P", "-m", "scrubjay", "backfill", "--missed", "--home", str(self.home)]
        with suppress(subprocess.TimeoutExpired, OSError), (self.home / LOG_FILE).open("ab") as log:
            spawn_detached(command, self.home, log).wait(_DEADLINE_SECONDS / 2 * wait)


_HANDLERS: dict[str, Callable[[_Hook], Any]] = {
    "SessionStart": _Hook.start,
    "UserPromptSubmit": _Hook.prompt,
    "PostToolUseFailure": _Hook.failure,
    "Stop": _Hook.capture,
    "PreCompact": _Hook.capture,
    "SessionEnd": _Hook.end,
    "Idle": _Hook.idle,
    "Call": _Hook.relay,
    "Tool": _Hook.tool,
}


def run(words: list[str]) -> None:
    """argparse would take a third of the time, and exit 2 on a mistake, which blocks the prompt."""
    options = {name: words[words.index(name) + 1] for name in ("--home", "--space") if name in words[:-1]}
    host = next((word for word in words if word in HOSTS), None)
    home, event, outcome = home_folder(options.get("--home")), {}, ["The daemon did not answer in time."]

    def handle() -> None:
        try:
            event.update(json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace")))
            if not host:
                raise ValueError(f"name one of {', '.join(HOSTS)}")
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Recall needs none of the files in it, and a full disk may refuse it.
            with suppress(OSError):
                (home / FOLDER).mkdir(exist_ok=True)
            space = options.get("--space") or os.environ.get("SCRUBJAY_SPACE") or None
            handler = _HANDLERS.get(event["hook_event_name"])
            if handler and (answer := handler(_Hook(home, host, space, event))):
                print(json.dumps(answer), flush=True)
            outcome[0] = ""
        except Exception as error:
            outcome[0] = str(error) if isinstance(error, ScrubjayError) else f"{type(error).__name__}: {error}"

    worker = threading.Thread(target=handle, daemon=True)
    worker.start()
    worker.join(_DEADLINE_SECONDS)
    if event.get("hook_event_name") in ("Call", "Tool"):
        worker.join(_CALL_SECONDS)
    # For `scrubjay doctor`.
    with suppress(OSError):
        last_call_file(home, host).write_text(outcome[0], encoding="utf-8") if host else None
    if outcome[0]:
        with suppress(OSError):
            print(f"scrubjay: {outcome[0]}", file=sys.stderr, flush=True)
    os._exit(0)
