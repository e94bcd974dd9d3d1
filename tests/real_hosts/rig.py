"""Runs the real hosts, each with a scratch home and an empty environment, against the scripted model."""

import json
import os
import subprocess
import uuid
from pathlib import Path

from support import COMMAND, save

from scrubjay.domain.episode import is_hosts_note

_QUIET = """CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_AUTOUPDATER DISABLE_TELEMETRY OPENCODE_DISABLE_AUTOUPDATE
OPENCODE_DISABLE_MODELS_FETCH OPENCODE_DISABLE_DEFAULT_PLUGINS OPENCODE_DISABLE_LSP_DOWNLOAD OPENCLAW_NO_AUTO_UPDATE
OPENCLAW_DISABLE_BONJOUR OPENCLAW_SKIP_CHANNELS PI_OFFLINE PI_SKIP_VERSION_CHECK"""
_COMMANDS = {
    "claude-code": "claude --allowedTools Bash -p",
    "codex": "codex exec --skip-git-repo-check",
    "opencode": "opencode run --title t",
    "openclaw": "openclaw agent --local --agent main --session-id {new} -m",
    "hermes": "hermes chat -Q -q",
    "pi": "pi --provider mock --model mock-model -p",
}


def _settings(url):
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "dummy"}
    model = {"id": "mock-model", "name": "mock", "contextWindow": 128_000, "maxTokens": 4000}
    compatible = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"mock-model": {"limit": {"context": 100_000, "output": 4000}}},
    }
    as_json = {
        ".config/opencode/opencode.json": {
            "model": "mock/mock-model",
            "share": "disabled",
            "provider": {"mock": compatible},
        },
        ".openclaw/openclaw.json": {
            "models": {"providers": {"mock": provider | {"models": [model]}}, "catalogRefresh": {"enabled": False}},
            "agents": {"defaults": {"model": {"primary": "mock/mock-model"}, "skipBootstrap": True}},
            "update": {"checkOnStart": False},
            "tools": {"toolSearch": False},
        },
        ".pi/agent/models.json": {"providers": {"mock": provider | {"models": [{"id": "mock-model"}]}}},
        ".pi/agent/settings.json": {"compaction": {"keepRecentTokens": 5}},
    }
    return {name: json.dumps(value, indent=2) for name, value in as_json.items()} | {
        ".codex/config.toml": f"""model = "mock-model"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
model_auto_compact_token_limit = 100000
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
apps = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
""",
        ".hermes/config.yaml": f"""model:
  provider: custom
  default: mock-model
  base_url: {url}/v1
  api_key: dummy
  context_length: 128000
security: {{allow_lazy_installs: false, tirith_enabled: false}}
model_catalog: {{enabled: false}}
""",
    }


class Rig:
    def __init__(self, user, model):
        self.user, self.model = user, model
        save(user, _settings(model.url) | {"tmp/.keep": "", ".openclaw/workspace/notes.txt": "port=8123\n"})
        self.environment = dict.fromkeys(_QUIET.split(), "1") | {
            "HOME": str(user),
            "TMPDIR": str(user / "tmp"),
            "PATH": os.environ["PATH"],
            "HF_HOME": os.environ["HF_HOME"],
            "HF_HUB_OFFLINE": "1",
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "MOCK_KEY": "dummy",
            "npm_config_offline": "true",
        }

    def repository(self, name):
        folder = self.user / name
        save(folder, {"notes.txt": "port=8123\n"})
        self.run("git", "init", "-q", cwd=folder)
        self.run("git", "remote", "add", "origin", f"git@example.com:{name}.git", cwd=folder)
        return folder

    def run(self, *words, cwd=None):
        cwd = Path(cwd or self.user)
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(words, cwd=cwd, env=self.environment | {"PWD": str(cwd)}, **options)
        print(words, done.stdout[-2000:], done.stderr[-2000:])
        assert done.returncode == 0
        return done.stdout

    def scrubjay(self, *words):
        return json.loads(self.run(COMMAND, *words, "--json"))

    def say(self, host, prompt, cwd, *more):
        """One turn of a new conversation. Returns what the host asked its model, apart from our own work."""
        self.model.requests.clear()
        program, *words = _COMMANDS[host].format(new=uuid.uuid4()).split()
        self.run(program, *words, prompt, *more, cwd=cwd)
        return [request for request in self.model.requests if "[scrubjay background task]" not in request]

    def steps(self):
        """Of each episode, oldest first."""
        names = [episode["episode"] for episode in self.scrubjay("episodes")["episodes"]][::-1]
        return [[s for s in self.scrubjay("steps", name)["steps"] if not is_hosts_note(s)] for name in names]
