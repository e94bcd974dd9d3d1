"""Restores a home. This is no operation, as a daemon cannot serve a home that needs it."""

from pathlib import Path
from typing import Any

from scrubjay.api.settings import load_settings
from scrubjay.client import daemon
from scrubjay.domain.status import Restored
from scrubjay.store.restoring import restore_ledgers


def restore(home: Path, start_empty: bool, overrides: dict[str, Any]) -> list[Restored]:
    url = load_settings(home, overrides).database_url
    with daemon.kept_away(home):
        return restore_ledgers(home, url.get_secret_value() if url else None, start_empty)
