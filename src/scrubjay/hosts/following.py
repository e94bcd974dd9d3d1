"""Catches up on what the hooks missed: spooled turns, and any change in the installed hosts' transcripts."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from scrubjay.domain.errors import Conflict, Invalid, Malformed, ScrubjayError, TooLarge, Unavailable
from scrubjay.hosts import HOSTS
from scrubjay.hosts.installed import FOLDER, Installed, recorded, uninstalled
from scrubjay.hosts.shipping import QUIET_SECONDS, Call, Shipper, spooled
from scrubjay.hosts.transcripts import Transcript

log = logging.getLogger(__name__)

_POLL_SECONDS = 10
# A wake waits no longer for a backlog.
_WAKE_SECONDS = 0.8
# Far enough back to meet a crashed turn again once it has gone quiet.
_LOOK_BACK_SECONDS = 2 * QUIET_SECONDS
_FULL_PASS_SECONDS = 600
# A host stamps a message a little before it writes it.
_SLACK_SECONDS = 30


class Follower:
    def __init__(self, home: Path, caller: Callable[[Installed], Call | None]) -> None:
        """`caller` gives None for a host that is another's to follow."""
        self._home, self._caller = home, caller
        self._asked, self._closed = threading.Event(), threading.Event()
        self._waiting: list[threading.Event] = []
        self._looked: dict[str, float] = {}
        self._problems: set[str] = set()
        self._thread = threading.Thread(target=self._run, name="scrubjay-follow", daemon=True)

    def catch_up(self) -> None:
        notes = list(spooled(self._home))
        for host in HOSTS:
            try:
                self._catch_up(host, [(file, note) for file, note in notes if note["host"] == host])
            except (ScrubjayError, OSError) as error:
                self._report(f"{host}: {error}")

    def _catch_up(self, host: str, notes: list[tuple[Path, dict[str, str]]]) -> None:
        installed = recorded(self._home, host)
        for file, note in notes:
            target, noted = installed or uninstalled(host, note["space"]), file.stat().st_mtime_ns
            if call := self._caller(target):
                shipper = Shipper(self._home, target, call, learns_since=0)
                self._ship(shipper, shipper.named(note["file"], note["session"]))
                with suppress(FileNotFoundError):
                    if file.stat().st_mtime_ns == noted:
                        file.unlink()
        if installed and "hooks" not in installed.skipped and (call := self._caller(installed)):
            self._follow(installed, Shipper(self._home, installed, call))

    def _follow(self, installed: Installed, shipper: Shipper) -> None:
        """Mostly only what has just changed. Now and then, all since shortly before the last such full pass."""
        mark, started = self._home / FOLDER / f"{installed.host}.followed", time.time()
        last_full = mark.stat().st_mtime if mark.exists() else 0
        last = self._looked.get(installed.host, 0) if 0 <= started - last_full < _FULL_PASS_SECONDS else 0
        since = last - _SLACK_SECONDS if last else last_full - _LOOK_BACK_SECONDS
        if self._ship(shipper, shipper.transcripts(max(since, installed.since or 0))) and not last:
            mark.touch()
        self._looked[installed.host] = started

    def _ship(self, shipper: Shipper, transcripts: list[Transcript]) -> bool:
        """Returns whether all went. One that is refused does not hold up the others."""
        all_went = True
        for transcript in transcripts:
            if self._closed.is_set():
                raise Unavailable("closed", "The daemon is stopping.")
            try:
                shipper.ship(transcript)
            except (Invalid, Conflict, Malformed, TooLarge, PermissionError) as error:
                all_went = False
                self._report(f"{transcript.name}: {error}")
        return all_went

    def _report(self, problem: str) -> None:
        if problem not in self._problems and not self._closed.is_set():
            self._problems.add(problem)
            log.warning("A conversation cannot be captured. %s", problem)

    def _run(self) -> None:
        while not self._closed.is_set():
            self._asked.clear()
            waiting = [self._waiting.pop() for _ in range(len(self._waiting))]
            try:
                self.catch_up()
            except Exception:
                log.exception("Catching up on transcripts failed")
            for waiter in waiting:
                waiter.set()
            self._asked.wait(_POLL_SECONDS)

    def start(self) -> None:
        self._thread.start()

    def before_wake(self) -> None:
        if (self._home / FOLDER).exists():
            self._waiting.append(done := threading.Event())
            self._asked.set()
            done.wait(_WAKE_SECONDS)

    def close(self) -> None:
        self._closed.set()
        self._asked.set()
        self._thread.join()
