"""Tells the store about hand edits. If the system stops reporting them, polling takes over."""

import logging
import threading
import time

import watchfiles

from scrubjay.domain.errors import ScrubjayError
from scrubjay.domain.page import is_page_path
from scrubjay.store.folder import FolderStore
from scrubjay.store.ignoring import is_ignore_file

log = logging.getLogger(__name__)

# An editor's save is several events; this much quiet ends it.
_QUIET_MS = 40
# Reported at least this often, even while events keep coming.
_REPORT_MS = 200
_POLL_SECONDS = 0.5
# Network drives and overflowing event queues lose events without a word.
_RESCAN_SECONDS = 30
# So that rescans of a large space take no more than about 1% of the time.
_SECONDS_PER_FILE = 0.0007


class Watcher:
    def __init__(self, store: FolderStore) -> None:
        self._store = store
        self._stop = threading.Event()
        self.problem: str | None = None
        self._thread = threading.Thread(target=self._run, name="scrubjay-watch", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch()
            except Exception as error:
                if self.problem is None:
                    log.warning("Polling for edits, because watching failed: %s", error)
                self.problem = f"Edits are found by polling, because watching failed: {error}"
                if not self._stop.wait(_POLL_SECONDS):
                    self._poll()

    def _poll(self) -> None:
        try:
            self._store.rescan()
        except (OSError, ScrubjayError) as error:
            self.problem = f"Edits are not being noticed: {error}"

    def _watch(self) -> None:
        """Returns when the folder is another one than the one being watched."""
        pages = self._store.pages
        watched = (pages.root, pages.root.stat().st_ino)
        # The first rescan covers whatever happened before the watch began.
        next_rescan = time.monotonic() + len(self._store.ledger.documents) * _SECONDS_PER_FILE / 10
        for batch in watchfiles.watch(
            pages.root,
            watch_filter=None,
            debounce=_REPORT_MS,
            step=_QUIET_MS,
            stop_event=self._stop,
            rust_timeout=_REPORT_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            if watched != (pages.root, pages.root.stat().st_ino):
                self._poll()
                return
            self.problem = None
            paths = {path for _, file in batch if (path := pages.relative(file)) is not None}
            has_new_rules = any(is_ignore_file(file) for _, file in batch)
            # Anything that is not a page may be a folder that came, went or moved, with all its pages.
            if time.monotonic() >= next_rescan or has_new_rules or not all(map(is_page_path, paths)):
                self._store.rescan()
                next_rescan = time.monotonic() + max(
                    _RESCAN_SECONDS, len(self._store.ledger.documents) * _SECONDS_PER_FILE
                )
            else:
                self._store.refresh(paths)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
