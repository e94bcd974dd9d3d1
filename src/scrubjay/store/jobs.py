"""The job queue and its counters, in the ledger. Callers hold the space's lock."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext, suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sql

from scrubjay.disk import replace_private
from scrubjay.domain.errors import Unavailable
from scrubjay.domain.job import JobKind, JobStatus, is_held
from scrubjay.domain.view import Labels, View
from scrubjay.domain.zones import zone_name
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import counters, job_steps, jobs

# Names the space, so that a restarted daemon can find its jobs without opening every space.
MARKER_FILE = "has-jobs"
# About a day, so that a night offline needs no `jobs retry`.
_MOST_ATTEMPTS = 30
# A run renews its lease well within this time, unless its daemon has died.
LEASE_SECONDS = 20
_AT_ONCE = 16
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 3600
_WAITING = jobs.c.status.in_(("pending", "retrying"))
_SPELT_LABELS = sql.cast(jobs.c.labels, sql.Text)
_THIS = jobs.c.id == sql.bindparam("job")
_READ, _UPDATE = jobs.select().where(_THIS), jobs.update().where(_THIS)
_COUNTER = counters.c.name == sql.bindparam("counter")
_READ_COUNTER, _UPDATE_COUNTER = sql.select(counters.c.value).where(_COUNTER), counters.update().where(_COUNTER)
_STEP = (job_steps.c.job == sql.bindparam("name")) & (job_steps.c.step == sql.bindparam("number"))
_MARK_STEP = job_steps.update().where(_STEP)
_STEPS_BETWEEN = sql.select(job_steps.c.step).where(
    job_steps.c.job == sql.bindparam("name"), job_steps.c.step.between(sql.bindparam("first"), sql.bindparam("last"))
)
StepState = Literal["waiting", "done", "set aside"]


def job_id(kind: JobKind, scope: str) -> str:
    return f"job_{hashlib.sha256(f'{kind} {scope}'.encode()).hexdigest()[:12]}"


def _over(moment: sql.Column[Any], now: float) -> sql.ColumnElement[bool]:
    """No job waits for more than a day, so a later time is from a clock that has since been put back."""
    return (moment <= now) | (moment > now + 2 * 86_400)


def _of_kind(kind: str | None = None, **columns: str | None) -> sql.ColumnElement[bool]:
    """`lent` is every kind that needs a model."""
    kinds = [jobs.c.kind != "dream" if kind == "lent" else jobs.c.kind == kind] if kind else []
    return sql.and_(sql.true(), *kinds, *(jobs.c[name] == value for name, value in columns.items()))


class Jobs:
    def __init__(self, ledger: Ledger, folder: Path | None) -> None:
        """With a folder, no other process has these jobs."""
        self._ledger, self._marker = ledger, folder and folder / MARKER_FILE
        # A space stays open while a job runs, so any lease that is here now belonged to a process that died.
        if folder and ledger.rows(jobs.select().where(jobs.c.leased_until > 0).limit(1)):
            # On a full disk they run out by themselves.
            with suppress(Unavailable):
                self._end_leases()

    def put(
        self, space: str, kind: JobKind, scope: str, labels: Labels, agent: str | None, reason: str, **detail: Any
    ) -> str:
        """There is one job for each kind and scope. Putting it again wakes it if it had ended, well or not."""
        if self._marker and not self._marker.exists():
            replace_private(self._marker, space.encode())
        # A job runs with no caller, and reads dates in the zone of the call that queued it.
        detail["zone"] = zone_name()
        name, fields = job_id(kind, scope), {"reason": reason, "detail": detail, "updated": time.time()}
        with self._ledger.transaction() as database:
            known = database.execute(_READ, {"job": name}).first()
            if known is None:
                fixed = {"id": name, "kind": kind, "scope": scope, "labels": asdict(labels), "agent": agent}
                database.execute(jobs.insert(), fixed | fields)
            elif known.status in ("done", "failed"):
                woken = {"status": "pending", "attempts": 0, "not_before": 0, "labels": asdict(labels), "agent": agent}
                database.execute(_UPDATE, {"job": name, **woken, **fields})
            elif (known.detail, known.labels) != (detail, asdict(labels)):
                database.execute(_UPDATE, {"job": name, "detail": detail, "labels": asdict(labels)})
        return name

    def get(self, name: str) -> Any:
        return next(iter(self._ledger.rows(_READ, job=name)), None)

    def claim(self, holder: str, allows: Callable[[Labels], bool], model_view: View, **columns: str | None) -> Any:
        """The oldest such job that is due, not held and not running. Daemons that ask at once get different ones."""
        now = time.time()
        free = _WAITING, _over(jobs.c.not_before, now), _over(jobs.c.leased_until, now)
        offered = self._each(jobs.select().where(*free, _of_kind(**columns)).order_by(jobs.c.updated), allows)
        cleared = (job for job in offered if not is_held(job.kind, Labels(**job.labels), model_view))
        if not (names := [job.id for job in islice(cleared, _AT_ONCE)]):
            return None
        oldest = sql.select(jobs.c.id).where(*free, jobs.c.id.in_(names)).order_by(jobs.c.updated).limit(1)
        taking = jobs.update().where(
            jobs.c.id == oldest.with_for_update(skip_locked=True).correlate(None).scalar_subquery()
        )
        return next(
            iter(self._ledger.rows(taking.values(holder=holder, leased_until=now + LEASE_SECONDS).returning(jobs))),
            None,
        )

    def _each(self, query: sql.Select[Any], allows: Callable[[Labels], bool]) -> Iterator[Any]:
        """In ever larger batches, as the first few are usually enough."""
        offset, size = 0, _AT_ONCE
        while rows := self._ledger.rows(query.offset(offset).limit(size)):
            yield from (row for row in rows if allows(Labels(**row.labels)))
            if len(rows) < size:
                return
            offset, size = offset + size, size * 8

    def next_due(self, model_view: View, **columns: str | None) -> tuple[float | None, bool]:
        """When the first such job may run, if any waits; and whether one is running."""
        now = time.time()
        start = sql.func.min(sql.case((_over(jobs.c.not_before, now), 0), else_=jobs.c.not_before))
        query = sql.select(jobs.c.kind, _SPELT_LABELS, start, sql.func.max(jobs.c.leased_until))
        groups = self._ledger.rows(query.where(_WAITING, _of_kind(**columns)).group_by(jobs.c.kind, _SPELT_LABELS))
        times = [times for kind, spelt, *times in groups if not is_held(kind, Labels(**json.loads(spelt)), model_view)]
        return min((due for due, _ in times), default=None), any(leased > now for _, leased in times)

    def hasten(self) -> None:
        self._ledger.execute(jobs.update().where(_WAITING, jobs.c.not_before > 0).values(not_before=0))

    def renew(self, name: str, holder: str) -> bool:
        """Whether this run still has the job."""
        ours = jobs.update().where(jobs.c.id == name, jobs.c.holder == holder, jobs.c.leased_until > 0)
        return bool(self._ledger.rows(ours.values(leased_until=time.time() + LEASE_SECONDS).returning(jobs.c.id)))

    def enrol(self, name: str, numbers: Collection[int]) -> None:
        """Let a job read these steps. Those that it already has keep their state."""
        with self._ledger.transaction() as database:
            span = {"name": name, "first": min(numbers, default=0), "last": max(numbers, default=0)}
            if new := set(numbers) - set(database.execute(_STEPS_BETWEEN, span).scalars()):
                database.execute(job_steps.insert(), [{"job": name, "step": number} for number in new])

    def mark(self, name: str, numbers: Collection[int], state: StepState) -> None:
        if numbers:
            with self._ledger.transaction() as database:
                database.execute(_MARK_STEP, [{"name": name, "number": number, "state": state} for number in numbers])

    def steps(
        self, name: str, state: StepState | None = None, limit: int | None = None, latest_below: int | None = None
    ) -> list[int]:
        """From the first on, or else from `latest_below` back."""
        step, chosen = job_steps.c.step, job_steps.c.state == state if state else sql.true()
        query = sql.select(step).where(job_steps.c.job == name, chosen).limit(limit)
        query = query.order_by(step) if latest_below is None else query.where(step < latest_below).order_by(step.desc())
        return [row.step for row in self._ledger.rows(query)]

    def listed(self, allows: Callable[[Labels], bool], statuses: Collection[str]) -> Iterator[Any]:
        """The latest first."""
        return self._each(jobs.select().where(jobs.c.status.in_(statuses)).order_by(jobs.c.updated.desc()), allows)

    def tally(self) -> list[tuple[JobStatus, str, Labels, int]]:
        """How many jobs have each status, kind and labels."""
        columns = jobs.c.status, jobs.c.kind, _SPELT_LABELS
        rows = self._ledger.rows(sql.select(*columns, sql.func.count()).group_by(*columns))
        return [(status, kind, Labels(**json.loads(spelt)), count) for status, kind, spelt, count in rows]

    def set(self, name: str, **fields: Any) -> None:
        with self._ledger.transaction() as database:
            database.execute(_UPDATE, {"job": name, **fields})

    def finish(self, name: str, trouble: str | None = None) -> None:
        """A job with steps set aside goes on with the others, and then shows as failed."""
        set_aside = bool(self.steps(name, "set aside", 1))
        self.set(
            name,
            status="pending" if self.steps(name, "waiting", 1) else "failed" if set_aside else "done",
            attempts=0,
            last_error=(trouble or self.get(name).last_error) if set_aside else None,
            not_before=0,
            leased_until=0,
            updated=time.time(),
        )

    def fail(self, job: Any, error: str, retryable: bool, pause: float = 0) -> None:
        attempts = job.attempts + 1
        pause = max(pause, _FIRST_PAUSE * 4**job.attempts)
        self.set(
            job.id,
            status="retrying" if retryable and attempts < _MOST_ATTEMPTS else "failed",
            attempts=attempts,
            last_error=error.replace("\0", " "),
            leased_until=0,
            not_before=time.time() + min(pause, _LONGEST_PAUSE),
            updated=time.time(),
        )

    def retry(self, name: str | None) -> None:
        chosen = jobs.c.status.in_(("failed", "retrying")), jobs.c.id == name if name else sql.true()
        set_aside = job_steps.c.state == "set aside", job_steps.c.job.in_(sql.select(jobs.c.id).where(*chosen))
        with self._ledger.transaction() as database:
            database.execute(job_steps.update().where(*set_aside).values(state="waiting"))
            database.execute(jobs.update().where(*chosen).values(status="pending", attempts=0, not_before=0))

    def drop(self, scopes: list[str]) -> None:
        """Everything about these episodes or pages. Running jobs start again, as they may hold some of it."""
        names = [job_id(kind, scope) for scope in scopes for kind in ("extract", "skill", "tidy")]
        with self._ledger.transaction() as database:
            database.execute(jobs.delete().where(jobs.c.scope.in_(scopes)))
            database.execute(job_steps.delete().where(job_steps.c.job.in_(names)))
            database.execute(counters.delete().where(counters.c.name.in_(names)))
        self._end_leases()

    def _end_leases(self) -> None:
        self._ledger.execute(jobs.update().where(jobs.c.leased_until > 0).values(leased_until=0))

    def counter(self, name: str) -> int | None:
        return next((int(row.value) for row in self._ledger.rows(_READ_COUNTER, counter=name)), None)

    def set_counter(self, name: str, value: int) -> None:
        with self._ledger.transaction() as database:
            if not database.execute(_UPDATE_COUNTER, {"counter": name, "value": value}).rowcount:
                database.execute(counters.insert(), {"name": name, "value": value})

    def spend(self, tokens: int = 0) -> int:
        """Adds to the tokens spent on models today, in UTC, and returns them."""
        name = f"tokens {int(time.time() // 86_400)}"
        with self._ledger.exclusively() if tokens else nullcontext():
            total = (self.counter(name) or 0) + tokens
            if tokens:
                self.set_counter(name, total)
        return total

    def is_used(self, name: str) -> bool:
        return self.counter(f"once {name}") is not None

    def use_once(self, name: str, until: float) -> bool:
        """Whether nobody has used this name before. It is remembered until that time."""
        with self._ledger.transaction() as database:
            database.execute(
                counters.delete().where(counters.c.name.startswith("once "), counters.c.value < time.time())
            )
            if is_new := not self.is_used(name):
                self.set_counter(f"once {name}", int(until) + 1)
        return is_new
