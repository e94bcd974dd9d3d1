"""The jobs that a view may see."""

import time
from collections import Counter
from itertools import islice
from typing import get_args

from scrubjay.domain.job import Job, JobsResponse, JobStatus, ShownStatus, is_held
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.view import Labels, View
from scrubjay.index.space import Space


def _shown(status: JobStatus, kind: str, labels: Labels, model_view: View) -> ShownStatus:
    return "held" if status in ("pending", "retrying") and is_held(kind, labels, model_view) else status


def job_counts(space: Space, view: View, model_view: View) -> Counter[str]:
    counts: Counter[str] = Counter()
    with space.lock:
        for status, kind, labels, count in space.store.jobs.tally():
            counts[_shown(status, kind, labels, model_view)] += count * view.allows(labels)
    return counts


def list_jobs(space: Space, view: View, model_view: View, status: ShownStatus | None, limit: int) -> JobsResponse:
    stored = space.store.jobs.listed(view.allows, get_args(JobStatus))
    rows = ((row, _shown(row.status, row.kind, Labels(**row.labels), model_view)) for row in stored)
    wanted = ((row, shown) for row, shown in rows if status in (None, shown))
    counts, now = job_counts(space, view, model_view), time.time()
    jobs = [
        Job(
            **{
                name: getattr(row, name)
                for name in ("id", "kind", "scope", "agent", "reason", "attempts", "last_error")
            },
            status=shown,
            project=row.labels["project"],
            running=row.leased_until > now,
            not_before=format_moment(parse_moment(row.not_before))
            if row.not_before > now and row.status != "failed"
            else None,
        )
        for row, shown in islice(wanted, limit)
    ]
    return JobsResponse(jobs=jobs, counts={name: counts[name] for name in get_args(ShownStatus)})
