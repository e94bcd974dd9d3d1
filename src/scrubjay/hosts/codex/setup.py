import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from scrubjay.hosts.edits import Edit, place_in_list
from scrubjay.hosts.wiring import POLICY, Wiring


def edits(wiring: Wiring) -> Iterator[Edit]:
    hooks, config = wiring.folder / "hooks.json", wiring.folder / "config.toml"
    # Codex resolves the links in CODEX_HOME, but not in its default.
    named = (
        hooks
        if wiring.folder == Path.home() / ".codex" and not os.environ.get("CODEX_HOME")
        else wiring.folder.resolve() / hooks.name
    )
    for edit in wiring.command_hooks(hooks):
        yield edit
        # Codex skips a hook without a word unless it has this hash of it.
        event = re.sub(r"\B(?=[A-Z])", "_", edit.at[1]).lower()
        identity = {"event_name": event, "hooks": [edit.value["hooks"][0] | {"async": False}]}
        spelt = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        key = f"{named}:{event}:{place_in_list(wiring.draft.config(hooks).get(*edit.at), edit.value)}:0"
        trust = {"trusted_hash": f"sha256:{hashlib.sha256(spelt.encode()).hexdigest()}"}
        yield Edit("hooks", config, "set", trust, ("hooks", "state", key))
    yield Edit(
        "mcp", config, "set", wiring.mcp | {"default_tools_approval_mode": "approve"}, ("mcp_servers", "scrubjay")
    )
    yield Edit("rules", wiring.folder / "AGENTS.md", "block", POLICY)
    yield Edit("native", config, "set", False, ("features", "memories"))
