"""The files through which clients and the owner of a home find and trust each other."""

import hmac
import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from scrubjay.domain.errors import Unavailable

OWNER_TOKEN_FILE = "owner.token"
DAEMON_FILE = "daemon.json"
# A full disk has no room for that file, so the address then goes into the name of an empty one.
_ADDRESS_PREFIX = "daemon.at-"
LOG_FILE = "daemon.log"
AGENT_PREFIX = "sja_"


def home_folder(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(given or os.environ.get("SCRUBJAY_HOME") or "~/.scrubjay").expanduser().absolute()


def read_owner_token(home: Path) -> str | None:
    try:
        return (home / OWNER_TOKEN_FILE).read_text(encoding="utf-8-sig").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_daemon_url(home: Path) -> str | None:
    try:
        return str(json.loads((home / DAEMON_FILE).read_bytes())["url"])
    except (OSError, ValueError, KeyError, TypeError):
        return next((unquote(file.name.removeprefix(_ADDRESS_PREFIX)) for file in _address_files(home)), None)


def _address_files(home: Path) -> list[Path]:
    with suppress(OSError):
        return [file for file in home.iterdir() if file.name.startswith(_ADDRESS_PREFIX)]
    return []


def announce_daemon(home: Path, record: dict[str, str | int]) -> None:
    """Tell clients the daemon's `url`."""
    from scrubjay.disk import replace_private

    try:
        replace_private(home / DAEMON_FILE, json.dumps(record).encode())
    except OSError:
        (home / f"{_ADDRESS_PREFIX}{quote(str(record['url']), safe='')}").touch(0o600)


def withdraw_daemon(home: Path) -> None:
    for file in (home / DAEMON_FILE, *_address_files(home)):
        file.unlink(missing_ok=True)


def _sign(owner_token: str, statement: str) -> str:
    return hmac.new(owner_token.encode(), statement.encode(), "sha256").hexdigest()


def agent_token(owner_token: str, name: str, space: str) -> str:
    """A token with an agent's rights in one space. It is derived, so no file holds it."""
    holder = f"{name}\n{space}"
    return f"{AGENT_PREFIX}{holder.encode().hex()}_{_sign(owner_token, f'agent {holder}')}"


def proof(owner_token: str, challenge: str, port: int | None) -> str:
    """Shows that whoever answers on this port owns the home, before a token is sent there."""
    return _sign(owner_token, f"daemon {port} {challenge}")


def sign_in_code(owner_token: str, ticket: str) -> str:
    """Signs a browser in as the owner. The ticket is `EXPIRY-NONCE`, and the daemon takes each once."""
    return f"{ticket}-{_sign(owner_token, f'sign in {ticket}')}"


class HomeLock:
    """A lock on a file in the home, which the system frees when its process ends."""

    def __init__(self, folder: Path, name: str = "home.lock") -> None:
        import filelock

        self.folder = folder
        self.file = folder / name
        self._lock = filelock.FileLock(self.file, mode=0o600, thread_local=False)

    def acquire(self, seconds: float = 0) -> bool:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(timeout=seconds, poll_interval=0.02)
        except TimeoutError:
            return False
        except OSError as error:
            problem = f"The home {self.folder} cannot be used: {error.strerror}. Set SCRUBJAY_HOME to another folder."
            raise Unavailable("home_unusable", problem) from None
        return True

    def release(self) -> None:
        self._lock.release()

    def is_free(self, seconds: float = 0) -> bool:
        if free := self.acquire(seconds):
            self.release()
        return free


def home_in_use(home: Path) -> Unavailable:
    return Unavailable(
        "home_in_use",
        f"Another process owns {home} and does not answer. If it is a program that called Memory.open(), close it or"
        " have it use Memory.connect().",
    )
