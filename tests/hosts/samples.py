"""Transcripts and events in each host's shape, as the real hosts write them."""

import json
import sqlite3
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime

import zstandard

_OPENCODE = """
CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT,
    title TEXT, time_created INT, revert TEXT);
CREATE TABLE IF NOT EXISTS message (id TEXT, session_id TEXT, time_created INT, time_updated INT, data TEXT);
CREATE TABLE IF NOT EXISTS part (id TEXT, message_id TEXT, data TEXT);
"""
_HERMES = """
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY, source TEXT, model_config TEXT, chat_type TEXT, parent_session_id TEXT,
    started_at REAL, cwd TEXT, user_id TEXT);
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, role TEXT, content TEXT,
    tool_call_id TEXT, tool_calls TEXT, timestamp REAL, active INT DEFAULT 1, compacted INT DEFAULT 0);
"""
_OPENCLAW = """
CREATE TABLE IF NOT EXISTS transcript_events (
    session_id TEXT, seq INT, event_json TEXT, created_at INT, event_zstd BLOB);
CREATE TABLE IF NOT EXISTS session_windows (session_id TEXT PRIMARY KEY, session_key TEXT);
"""


class Conversation:
    """Subclasses write `message`, `call` and `result` as their host does."""

    def __init__(self, user, cwd, at=None, git=None):
        # The last record of its tree, and where each turn began.
        self.git, self.leaf, self.starts = git, None, []
        self.user, self.cwd, self.id, self.at, self._count = user, str(cwd), str(uuid.uuid4()), at, 0
        self.file = user / self.place.format(id=self.id)
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.begin()

    def now(self):
        self._count += 1
        time.sleep(0 if self.at else 0.002)
        return self.at + self._count if self.at else time.time()

    def iso(self):
        return datetime.fromtimestamp(self.now(), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def line(self, record):
        with self.file.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(record, ensure_ascii=False) + "\n")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.file)) as database, database:
            database.executescript(f"PRAGMA synchronous=OFF; {self.schema}")
            database.execute(statement, values)

    def turn(self, prompt, answer="Noted.", tool=None, output="port=8123"):
        self.starts.append(self.mark())
        self.message("user", prompt)
        if tool:
            self.result(self.call(tool, {"command": "cat notes.txt"}), output)
        self.message("assistant", answer)
        return self

    def mark(self):
        return self.leaf

    def undo(self):
        """Rewind to before the last turn."""
        self.go_back(self.starts.pop())
        return self

    def go_back(self, mark):
        self.leaf = mark

    def event(self, name, **fields):
        about = {"session_id": self.id, "transcript_path": str(self.file), "cwd": self.cwd}
        return json.dumps({"hook_event_name": name, **about, **fields})


class ClaudeCode(Conversation):
    host, place = "claude-code", ".claude/projects/-project/{id}.jsonl"

    def begin(self):
        self.line({"type": "queue-operation", "operation": "enqueue", "content": "noise"})

    def record(self, role, content, **fields):
        common = {"uuid": str(uuid.uuid4()), "timestamp": self.iso(), "cwd": self.cwd, "sessionId": self.id}
        common["parentUuid"], self.leaf = self.leaf, common["uuid"]
        self.line({"type": role, "message": {"role": role, "content": content}, "isSidechain": False} | common | fields)

    def message(self, role, text):
        self.record(role, text if role == "user" else [{"type": "text", "text": text}])
        self.line({"type": "api-request-blob", "message": {"role": "user", "content": "noise"}})
        self.line({"type": "attachment", "attachment": {"type": "hook_additional_context", "content": ["noise"]}})

    def call(self, tool, arguments):
        self.record(
            "assistant", [{"type": "tool_use", "id": (call := f"t{self._count}"), "name": tool, "input": arguments}]
        )
        return call

    def result(self, call, output):
        block = {"type": "tool_result", "tool_use_id": call, "content": output}
        self.record("user", [block], toolUseResult={"stdout": output})


class Codex(Conversation):
    host, place = "codex", ".codex/sessions/2027/01/02/rollout-2027-01-02T08-37-36-{id}.jsonl"

    def begin(self):
        about = {"id": self.id, "cwd": self.cwd, "source": "exec", "git": self.git}
        self.line({"type": "session_meta", "payload": about})
        self.message("user", "noise", "agents_md.instructions")
        self.message("developer", "noise", "hooks.additional_context")

    def go_back(self, mark):
        self.line({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}})

    def item(self, **payload):
        self.line({"timestamp": self.iso(), "type": "response_item", "payload": {"id": str(uuid.uuid4()), **payload}})

    def message(self, role, text, kind="user.text"):
        kinds = {"internal_chat_message_metadata_passthrough": {"content_item_kinds": [kind]}}
        self.item(type="message", role=role, content=[{"type": "input_text", "text": text}], **kinds)
        self.line({"type": "event_msg", "payload": {"type": "item_completed", "item": {"content": text}}})

    def call(self, tool, arguments):
        self.item(type="function_call", name=tool, arguments=json.dumps(arguments), call_id=(call := f"c{self._count}"))
        return call

    def result(self, call, output):
        header = "Chunk ID: 342f4b\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n"
        self.item(type="function_call_output", call_id=call, output=header + output)


class Pi(Conversation):
    host, place = "pi", ".pi/agent/sessions/--project--/2027-01-02T08-38-53-171Z_{id}.jsonl"

    def begin(self):
        self.line({"type": "session", "version": 3, "id": self.id, "timestamp": self.iso(), "cwd": self.cwd})
        self.line({"type": "custom_message", "content": "noise"})

    def entry(self, **message):
        message["timestamp"] = int(self.now() * 1000)
        parent, self.leaf = self.leaf, uuid.uuid4().hex[:8]
        self.line({"type": "message", "id": self.leaf, "parentId": parent, "timestamp": self.iso(), "message": message})

    def message(self, role, text):
        self.entry(role=role, content=[{"type": "text", "text": text}])

    def call(self, tool, arguments):
        block = {"type": "toolCall", "id": f"c{self._count}", "name": tool, "arguments": arguments}
        self.entry(role="assistant", content=[block])
        return block["id"]

    def result(self, call, output):
        self.entry(role="toolResult", toolCallId=call, content=[{"type": "text", "text": output}])


class OpenClaw(Pi):
    host, place, schema = "openclaw", ".openclaw/agents/main/agent/openclaw-agent.sqlite", _OPENCLAW

    def go_back(self, mark):
        parent, self.leaf = self.leaf, mark
        self.line({"type": "leaf", "id": uuid.uuid4().hex[:8], "parentId": parent, "targetId": mark})

    def line(self, record):
        text, at = json.dumps(record), int(self.now() * 1000)
        plain, packed = (text, None) if len(text) < 220 else (None, zstandard.compress(text.encode()))
        self.sql("INSERT INTO transcript_events VALUES (?, ?, ?, ?, ?)", self.id, self._count, plain, at, packed)


class Opencode(Conversation):
    host, place, schema = "opencode", ".local/share/opencode/opencode.db", _OPENCODE

    def begin(self):
        self.sql("INSERT INTO session VALUES (?, NULL, ?, 'New session - 2024', 0, NULL)", self.id, self.cwd)

    def mark(self):
        return self.now()

    def go_back(self, mark):
        self.sql("DELETE FROM message WHERE time_created > ?", mark * 1000)

    def parts(self, role, *parts):
        at, name = int(self.now() * 1000), f"{self.id}_{self._count:04}"
        data = json.dumps({"role": role, "time": {"created": at, "completed": at}, "summary": {"diffs": []}})
        self.sql("INSERT INTO message VALUES (?, ?, ?, ?, ?)", name, self.id, at, at, data)
        for place, part in enumerate(parts):
            self.sql("INSERT INTO part VALUES (?, ?, ?)", f"{name}_{place}", name, json.dumps(part))
        return name

    def message(self, role, text):
        self.parts(role, {"type": "text", "text": text}, {"type": "text", "text": "noise", "synthetic": True})

    def call(self, tool, arguments):
        return self.parts(
            "assistant", {"type": "tool", "tool": tool, "state": {"status": "running", "input": arguments}}
        )

    def result(self, call, output):
        done = "json_set(data, '$.state.status', 'completed', '$.state.output', ?)"
        self.sql(f"UPDATE part SET data = {done} WHERE message_id = ?", output, call)


class Hermes(Conversation):
    host, place, schema = "hermes", ".hermes/state.db", _HERMES

    def begin(self):
        self.sql("INSERT INTO sessions VALUES (?, 'cli', NULL, NULL, NULL, ?, ?, NULL)", self.id, self.now(), self.cwd)

    def mark(self):
        return self.now()

    def go_back(self, mark):
        self.sql("UPDATE messages SET active = 0 WHERE timestamp > ?", mark)

    def message(self, role, text, call=None, calls=None, at=None):
        self.sql(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, 1, 0)",
            self.id,
            role,
            text,
            call,
            calls,
            at or self.now(),
        )

    def call(self, tool, arguments):
        made = {"id": f"c{self._count}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.message("assistant", "", calls=json.dumps([made]))
        return made["id"]

    def result(self, call, output):
        self.message("tool", output, call)


CONVERSATIONS = {kind.host: kind for kind in (ClaudeCode, Codex, Opencode, OpenClaw, Hermes, Pi)}
