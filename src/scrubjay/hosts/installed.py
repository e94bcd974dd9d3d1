"""What `install` noted about a host: where its files are, and as whom it reaches which daemon."""

import json
import time
from pathlib import Path
from typing import NamedTuple

from scrubjay.client import daemon
from scrubjay.client.connection import Connection, remote
from scrubjay.domain.errors import Invalid
from scrubjay.hosts import HOSTS, part, settings_folder

FOLDER = "hosts"


class Installed(NamedTuple):
    host: str
    folder: str
    # Where its transcripts are.
    source: str
    # What was said before this time is stored, but never shown to a model unasked. None if it is not installed.
    since: float | None = None
    space: str | None = None
    url: str | None = None
    token: str | None = None
    # The token's name, if `install` issued it.
    issued: str | None = None
    ca_file: str | None = None
    skipped: tuple[str, ...] = ("native",)
    # The host's own file tools may read the pages folder unasked, whatever the pages' labels.
    opens_pages: bool = False
    # Who the owner is on Hermes' chat platforms, as PLATFORM:USER_ID.
    owners: tuple[str, ...] = ()

    def connect(self, home: Path, lean: bool = False) -> Connection:
        url, token, agent = self.url, self.token or "", (self.host, self.space or "default")
        if url:
            return Connection(lambda: remote(url, token, self.ca_file))
        if self.since is None:
            return daemon.connect(home, agent=agent, lean=lean)
        return daemon.local(home, token, agent, lean)


def record_file(home: Path, host: str) -> Path:
    return home / FOLDER / f"{host}.json"


def uninstalled(host: str, space: str | None = None) -> Installed:
    folder = settings_folder(host)
    return Installed(host, str(folder), str(part(host, "reader").source(folder)), space=space)


def recorded(home: Path, host: str) -> Installed | None:
    try:
        return Installed(**json.loads(record_file(home, host).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError):
        problem = f"{record_file(home, host)} is damaged. Delete it, and run `scrubjay install {host}`."
        raise Invalid("invalid_config", problem) from None


def all_installed(home: Path) -> list[Installed]:
    return [installed for host in HOSTS if (installed := recorded(home, host))]


class LastCall(NamedTuple):
    at: float
    problem: str = ""

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.at))


def last_call_file(home: Path, host: str) -> Path:
    return home / FOLDER / f"{host}.last"


def last_call(home: Path, host: str) -> LastCall | None:
    """Of the host's hook."""
    file = last_call_file(home, host)
    return LastCall(file.stat().st_mtime, file.read_text(encoding="utf-8")) if file.exists() else None
