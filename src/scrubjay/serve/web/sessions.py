"""Signing in. A session is a signed cookie that names a token's hash, so every daemon of a home accepts it."""

import hmac
import secrets
import threading
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from itsdangerous import BadData, URLSafeTimedSerializer

from scrubjay.api.home import Home
from scrubjay.api.spaces import DEFAULT_SPACE
from scrubjay.api.tokens import token_digest
from scrubjay.client.home import sign_in_code
from scrubjay.domain.errors import TooMany, Unauthenticated
from scrubjay.domain.view import View

SESSION_SECONDS = 14 * 86_400
# Wrong guesses from one address, and from all together, within the window.
_MOST_GUESSES, _MOST_IN_ALL, _WINDOW_SECONDS = 8, 200, 600


class Session(NamedTuple):
    digest: str
    # Its own name, which each form must repeat.
    csrf: str
    space: str | None


class Sessions:
    def __init__(self, home: Home) -> None:
        self._home, secret = home, home.settings.web_password
        self._password = secret.get_secret_value() if secret else ""
        # A new owner's token or password ends every session.
        self._signer = URLSafeTimedSerializer(f"{home.tokens.owner} {self._password}", salt="web session")
        # Cookies know no ports, so two homes on one machine must not share a name.
        self.cookie = f"scrubjay_{token_digest(f'cookie {home.tokens.owner}')[:8]}"
        self._guesses: deque[tuple[float, str]] = deque()
        self._lock = threading.Lock()

    def sealed(self, session: Session) -> str:
        return self._signer.dumps(session)

    def find(self, cookie: str) -> tuple[Session, View] | None:
        with suppress(BadData, TypeError):
            session = Session(*self._signer.loads(cookie, max_age=SESSION_SECONDS))
            with self._home.spaces.use(DEFAULT_SPACE) as space:
                has_ended = space.store.jobs.is_used(session.csrf)
            if not has_ended and (view := self._home.tokens.view_of_digest(session.digest)):
                return session, view
        return None

    def end(self, session: Session) -> None:
        self._use_once(session.csrf, time.time() + SESSION_SECONDS)

    def _use_once(self, name: str, until: float) -> bool:
        with self._home.spaces.use(DEFAULT_SPACE) as space:
            return space.store.jobs.use_once(name, until)

    def by_link(self, code: str, space: str | None) -> Session:
        owner, ticket = self._home.tokens.owner, code.rpartition("-")[0]
        is_ours = hmac.compare_digest(code.encode(), sign_in_code(owner, ticket).encode())
        if not (is_ours and time.time() < (until := int(ticket.partition("-")[0])) and self._use_once(ticket, until)):
            raise Unauthenticated("link_expired", "That link has been used, or has expired. Run `scrubjay open` again.")
        return Session(token_digest(owner), secrets.token_urlsafe(24), space)

    def by_secret(self, secret: str, address: str) -> Session:
        guess = time.monotonic(), address
        with self._lock:
            while self._guesses and self._guesses[0][0] < guess[0] - _WINDOW_SECONDS:
                self._guesses.popleft()
            if len(self._guesses) >= _MOST_IN_ALL or sum(at == address for _, at in self._guesses) >= _MOST_GUESSES:
                raise TooMany("too_many_attempts", "Too many wrong attempts. Wait ten minutes, or run `scrubjay open`.")
            # Counted before it is judged, so that many at once cannot slip past.
            self._guesses.append(guess)
        is_password = self._password and hmac.compare_digest(token_digest(secret), token_digest(self._password))
        digest = token_digest(self._home.tokens.owner if is_password else secret.strip())
        if not self._home.tokens.view_of_digest(digest):
            raise Unauthenticated(
                "unauthenticated", f"That is not a valid token{' or password' * bool(self._password)}."
            )
        with self._lock, suppress(ValueError):
            self._guesses.remove(guess)
        return Session(digest, secrets.token_urlsafe(24), None)
