"""How to go on with a conversation in the host that it took place in."""

import re
import shlex

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Each host's command, and the shape of its ids, which labels may follow in an episode's name.
_RESUMES = {
    "claude-code": ("claude --resume", _UUID),
    "codex": ("codex resume", _UUID),
    "opencode": ("opencode --session", r"ses_\w+"),
    "openclaw": ("openclaw agent --message continue --session-id", _UUID),
    "hermes": ("hermes --resume", r"\d{8}_\d{6}_\w+"),
    "pi": ("pi --session", _UUID),
}


def resume_command(host: str | None, episode: str) -> str | None:
    """Return the command to run in the conversation's folder, if the episode is a host's."""
    if host not in _RESUMES or not episode.startswith(f"{host}-"):
        return None
    (command, shape), name = _RESUMES[host], episode.removeprefix(f"{host}-")
    session = known[0] if (known := re.match(shape, name)) else name
    return None if session.startswith("-") else f"{command} {shlex.quote(session)}"
