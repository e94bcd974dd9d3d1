"""The job queue and its counters, in the ledger. Callers hold the space's lock."""

import hashlib
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from scrubjay.domain.job import JobKind
from scrubjay.domain.view import Labels
from scrubjay.store.files import replace_private
from scrubjay.store.ledger import Ledger, counters, jobs

# Names the space, so that a restarted daemon can find its jobs without opening every space.
MARKER_FILE = "has-jobs"
# About a day, so that a night offline needs no `jobs retry`.
_MOST_ATTEMPTS = 30
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 3600
_WAITING = jobs.c.status.in_(("pending", "retrying"))
_THIS = jobs.c.id == sql.bindparam("job")
_READ, _UPDATE = jobs.select().where(_THIS), jobs.update().where(_THIS)
_COUNTER = counters.c.name == sql.bindparam("counter")
_READ_COUNTER, _UPDATE_COUNTER = sql.select(counters.c.value).where(_COUNTER), counters.update().where(_COUNTER)


def job_id(kind: JobKind, scope: str) -> str:
    return f"job_{hashlib.sha256(f'{kind} {scope}'.encode()).hexdigest()[:12]}"


class Jobs:
    def __init__(self, ledger: Ledger, folder: Path) -> None:
        self._ledger, self._marker = ledger, folder / MARKER_FILE
        # A space stays open while a job runs, so any lease that is here now belonged to a process that died.
        ledger.execute(jobs.update().where(jobs.c.leased_until > 0).values(leased_until=0))

    def put(
        self, space: str, kind: JobKind, scope: str, labels: Labels, agent: str | None, reason: str, **detail: Any
    ) -> str:
        """There is one job for each kind and scope. Putting it again only wakes it if it was done."""
        if not self._marker.exists():
            replace_private(self._marker, space.encode())
        name, fields = job_id(kind, scope), {"reason": reason, "detail": detail, "updated": time.time()}
        with self._ledger.transaction() as database:
            known = database.execute(_READ, {"job": name}).first()
            if known is None:
                fixed = {"id": name, "kind": kind, "scope": scope, "labels": asdict(labels), "agent": agent}
                database.execute(jobs.insert(), fixed | fields)
            elif known.status == "done":
                database.execute(_UPDATE, {"job": name, "status": "pending", "labels": asdict(labels), **fields})
        return name

    def listed(self) -> list[Any]:
        return self._ledger.rows(jobs.select().order_by(jobs.c.updated.desc()))

    def waiting(self) -> list[Any]:
        return self._ledger.rows(jobs.select().where(_WAITING).order_by(jobs.c.updated))

    def set(self, name: str, **fields: Any) -> None:
        with self._ledger.transaction() as database:
            database.execute(_UPDATE, {"job": name, **fields})

    def finish(self, name: str, more: bool) -> None:
        self.set(
            name,
            status="pending" if more else "done",
            attempts=0,
            last_error=None,
            not_before=0,
            leased_until=0,
            updated=time.time(),
        )

    def fail(self, job: Any, error: str, retryable: bool, pause: float = 0) -> None:
        attempts = job.attempts + 1
        pause = max(pause, _FIRST_PAUSE * 4**job.attempts)
        status = "retrying" if retryable and attempts < _MOST_ATTEMPTS else "failed"
        self.set(
            job.id,
            status=status,
            attempts=attempts,
            last_error=error,
            leased_until=0,
            not_before=time.time() + min(pause, _LONGEST_PAUSE),
        )

    def retry(self, name: str | None) -> None:
        chosen = jobs.update().where(
            jobs.c.status.in_(("failed", "retrying")), jobs.c.id == name if name else sql.true()
        )
        self._ledger.execute(chosen.values(status="pending", attempts=0, not_before=0))

    def drop(self, scopes: list[str]) -> None:
        """Everything about these episodes or pages."""
        self._ledger.execute(jobs.delete().where(jobs.c.scope.in_(scopes)))
        names = [job_id(kind, scope) for scope in scopes for kind in ("extract", "skill", "tidy")]
        self._ledger.execute(counters.delete().where(counters.c.name.in_(names)))

    def counter(self, name: str) -> int | None:
        """A job's cursor goes by the job's id, and outlives the job."""
        with self._ledger.transaction() as database:
            value: int | None = database.execute(_READ_COUNTER, {"counter": name}).scalar()
        return value

    def set_counter(self, name: str, value: int) -> None:
        with self._ledger.transaction() as database:
            if not database.execute(_UPDATE_COUNTER, {"counter": name, "value": value}).rowcount:
                database.execute(counters.insert(), {"name": name, "value": value})

    def spend(self, tokens: int = 0) -> int:
        """Adds to the tokens spent on models today, in UTC, and returns them."""
        name = f"tokens {int(time.time() // 86_400)}"
        total = (self.counter(name) or 0) + tokens
        if tokens:
            self.set_counter(name, total)
        return total
