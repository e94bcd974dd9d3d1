"""The jobs that a view may see."""

import time
from collections import Counter
from itertools import islice
from typing import get_args

from scrubjay.domain.job import Job, JobsResponse, JobStatus
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.view import View
from scrubjay.index.space import Space


def job_counts(space: Space, view: View) -> Counter[str]:
    counts: Counter[str] = Counter()
    with space.lock:
        for status, labels, count in space.store.jobs.tally():
            counts[status] += count * view.allows(labels)
    return counts


def list_jobs(space: Space, view: View, status: JobStatus | None = None, limit: int = 50) -> JobsResponse:
    rows = space.store.jobs.listed(view.allows, [status] if status else get_args(JobStatus))
    counts, now = job_counts(space, view), time.time()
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
        for row in islice(rows, limit)
    ]
    return JobsResponse(jobs=jobs, counts={name: counts[name] for name in get_args(JobStatus)})
