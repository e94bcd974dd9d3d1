"""Follows config.toml while a home is open. An edit is applied, or else there is a notice that names it."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scrubjay.api.settings import CONFIG_FILE, Settings, load_settings
from scrubjay.domain.errors import ScrubjayError

# Any other setting is built into the listener, the stores or the index at the start.
_APPLIED_AT_ONCE = {
    *("hook_tokens", "profiles", "skill_folders", "timezone", "redact", "rate_limit", "max_request_bytes"),
    *("model", "model_url", "model_key", "model_timeout", "daily_tokens", "learn_skills"),
}


class LiveSettings:
    def __init__(self, home: Path, overrides: dict[str, Any]) -> None:
        self._home, self._overrides, self._file = home, overrides, home / CONFIG_FILE
        self._lock = threading.Lock()
        self._read = self._stamp()
        self.current = load_settings(home, overrides)
        # What the file says that is not in force.
        self.notice: str | None = None
        self.on_applied: Callable[[Settings], None] = lambda settings: None

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._file.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino

    def refresh(self) -> None:
        with self._lock:
            if (stamp := self._stamp()) == self._read:
                return
            self._read = stamp
            try:
                self._apply(load_settings(self._home, self._overrides))
            except (ScrubjayError, OSError) as error:
                self.notice = f"The edit of {self._file} is not applied. {error}"

    def _apply(self, wanted: Settings) -> None:
        """Apply all of it or none, as one setting may be safe only together with another."""
        changed = {name for name, value in wanted if value != getattr(self.current, name)}
        if waiting := ", ".join(sorted(changed - _APPLIED_AT_ONCE)):
            self.notice = f"The edit of {self._file} is not applied, as {waiting} needs a restart. Run `scrubjay stop`."
        else:
            self.on_applied(wanted)
            self.current, self.notice = wanted, None
