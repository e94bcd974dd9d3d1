"""Turns a bearer token into a view."""

import hmac
import secrets
from pathlib import Path

from scrubjay.client.home import AGENT_PREFIX, OWNER_TOKEN_FILE, agent_token, read_owner_token
from scrubjay.domain.errors import Unauthenticated
from scrubjay.domain.view import OWNER, View
from scrubjay.store.files import replace_private


class Tokens:
    def __init__(self, home: Path) -> None:
        self.owner = read_owner_token(home) or f"sjo_{secrets.token_urlsafe(32)}"
        if self.owner != read_owner_token(home):
            replace_private(home / OWNER_TOKEN_FILE, f"{self.owner}\n".encode())

    def view(self, token: str) -> View:
        if hmac.compare_digest(token.encode(), self.owner.encode()):
            return OWNER
        if token.startswith(AGENT_PREFIX):
            try:
                space = bytes.fromhex(token.split("_")[1]).decode()
            except ValueError:
                space = ""
            if hmac.compare_digest(token.encode(), agent_token(self.owner, space).encode()):
                return View("agent", frozenset(["read", "write"]), space)
        raise Unauthenticated(
            "unauthenticated", "Send a valid token as `Authorization: Bearer TOKEN`. The owner's is in owner.token."
        )
