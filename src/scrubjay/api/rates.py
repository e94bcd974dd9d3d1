"""Limits how often each token may call. Each daemon counts for itself."""

import threading
import time

from scrubjay.domain.errors import TooMany
from scrubjay.domain.view import View

# A token that has been quiet may use up this many seconds' worth at once.
_BURST_SECONDS = 2


class Rates:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # For each token, when all that it has called for would be paid off.
        self._owed_until: dict[tuple[str | None, str], float] = {}

    def spend(self, view: View, per_second: float) -> None:
        if view.is_owner or not per_second:
            return
        with self._lock:
            now, payer = time.monotonic(), (view.space, view.counts_against or view.name)
            until = max(self._owed_until.get(payer, 0), now)
            if until - now >= _BURST_SECONDS:
                raise TooMany(
                    "rate_limited", f"This token may make {per_second:g} requests a second. Try again shortly."
                )
            self._owed_until[payer] = until + 1 / per_second
