"""The jobs that a view may see."""

import time
from collections import Counter
from typing import Any, get_args

from scrubjay.domain.job import Job, JobsResponse, JobStatus
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.view import Labels, View
from scrubjay.index.space import Space


def visible_jobs(space: Space, view: View) -> list[Any]:
    with space.lock:
        return [row for row in space.store.jobs.listed() if view.allows(Labels(**row.labels))]


def job_counts(space: Space, view: View) -> Counter[str]:
    counts: Counter[str] = Counter()
    with space.lock:
        for status, labels, count in space.store.jobs.tally():
            counts[status] += count * view.allows(labels)
    return counts


def list_jobs(space: Space, view: View, status: JobStatus | None = None, limit: int = 50) -> JobsResponse:
    rows, now = visible_jobs(space, view), time.time()
    counts = Counter(row.status for row in rows)
    jobs = [
        Job(
            **{
                name: getattr(row, name)
                for name in ("id", "kind", "scope", "agent", "reason", "status", "attempts", "last_error")
            },
            project=row.labels["project"],
            running=row.leased_until > now,
            not_before=format_moment(parse_moment(row.not_before))
            if row.not_before > now and row.status != "failed"
            else None,
        )
        for row in [row for row in rows if status in (None, row.status)][:limit]
    ]
    return JobsResponse(jobs=jobs, counts={name: counts[name] for name in get_args(JobStatus)})
