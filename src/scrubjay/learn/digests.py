"""Daily and weekly digests, and the synthesis of a report. Each line that a model writes cites its source."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any, Literal

from pydantic import Field

from scrubjay.domain.claim import escape
from scrubjay.domain.episode import episode_path
from scrubjay.domain.moments import day, local, now
from scrubjay.domain.text import portable_stem
from scrubjay.domain.view import OWNER, Labels, View
from scrubjay.domain.writes import ChangeRequest
from scrubjay.index.rows import EXTERNAL
from scrubjay.index.space import Space
from scrubjay.learn.loop import Arguments, Refused, Talk, as_data, clipped, converse
from scrubjay.learn.work import Done, Work, role_of
from scrubjay.recall.contexts.pack import Item
from scrubjay.recall.episodes import newest_episodes, step_rows, steps_of
from scrubjay.store.exclusions import with_exclusions
from scrubjay.store.jobs import job_id
from scrubjay.write.draft import insert_block, label_keys, set_frontmatter
from scrubjay.write.plan import Plan
from scrubjay.write.research import citation
from scrubjay.write.subjects import free_path
from scrubjay.write.submit import submit

_DAYS_BACK, _EPISODES = 14, 200
_MATERIAL_CHARS, _LEAST_CHARS, _MOST_STEPS = 24_000, 160, 150
Part = Literal["Summary", "Outcomes", "Decisions", "Follow-ups"]


class Line(Arguments):
    section: Part = "Summary"
    text: str = Field(min_length=1, max_length=600)
    sources: list[int] = Field(min_length=1, max_length=5, description="The numbers of the sources that say so.")


class WriteLines(Arguments):
    """Write the whole text, as lines that each cite their sources."""

    lines: list[Line] = Field(min_length=1, max_length=30)


def cited_lines(prompt: str, heading: str, items: list[Item]) -> Talk[list[tuple[str, str]]]:
    """Each line's section, and the line as Markdown."""
    written: list[tuple[str, str]] = []

    def write_lines(arguments: WriteLines) -> str:
        if unknown := {number for line in arguments.lines for number in line.sources} - set(range(1, len(items) + 1)):
            raise Refused(f"There is no source {unknown.pop()}.")
        texts = (
            " ".join([*line.text.split(), *(citation(items[n - 1]) for n in line.sources)]) for line in arguments.lines
        )
        written[:] = [(line.section, f"- {escape(text)}") for line, text in zip(arguments.lines, texts, strict=True)]
        return "Written."

    length = max(_MATERIAL_CHARS // len(items), _LEAST_CHARS)
    sources = [
        {"source": n, "date": item.date, "text": clipped(f"{item.label} {item.text}".strip(), length)}
        for n, item in enumerate(items, 1)
    ]
    yield from converse(prompt, f"{heading}\n\nSources:\n{as_data(sources)}", [write_lines])
    return written


def _periods(on: date) -> list[tuple[str, str, date, date]]:
    year, week, weekday = on.isocalendar()
    monday = on - timedelta(weekday - 1)
    return [("daily", on.isoformat(), on, on), ("weekly", f"{year}-W{week:02}", monday, monday + timedelta(6))]


def queue_digests(space: Space, pass_id: str) -> int:
    """One for each finished period, set of labels and agent, so that no model reads another agent's conversations."""
    index, jobs, today = space.index, space.store.jobs, now().date()
    groups: defaultdict[tuple[Any, ...], list[str]] = defaultdict(list)
    for source in map(
        index.sources.by_id.__getitem__,
        newest_episodes(space, with_exclusions(OWNER, space.store.ledger))[:_EPISODES].tolist(),
    ):
        # Only what is being learned from, and so not what was merely imported.
        if source.header.labels.sealed or not (numbers := jobs.steps(job_id("extract", source.episode or ""))):
            continue
        times = index.rows["at"][step_rows(space, source, numbers)]
        days = {local(at).date() for at in set(times[(times > 0) & (times < now().timestamp())].tolist())}
        periods = {period for on in days if (today - on).days <= _DAYS_BACK for period in _periods(on)}
        for period in (period for period in periods if period[3] < today):
            groups[*period, source.header.labels, source.header.agent].append(source.episode or "")
    queued = 0
    for (kind, name, first, last, labels, agent), episodes in groups.items():
        scope = " ".join(filter(None, (name, labels.project, labels.sensitivity, agent)))
        if jobs.counter(job_id("digest", scope)) is None:
            detail = {"period": kind, "name": name, "days": [str(first), str(last)], "episodes": episodes}
            jobs.put(space.name, "digest", scope, labels, agent, f"A {kind} digest is due.", **detail, pass_id=pass_id)
            queued += 1
    return queued


def _material(work: Work) -> list[Item]:
    space, (first, last), items = work.space, work.job.detail["days"], []
    for name in work.job.detail["episodes"]:
        if source := work.source(episode_path(name)):
            rows = step_rows(space, source, space.store.jobs.steps(job_id("extract", name)))
            spoken = rows[space.index.rows["flags"][rows] & EXTERNAL == 0]
            rows = spoken[[first <= day(at) <= last for at in space.index.rows["at"][spoken].tolist()]]
            for step in steps_of(space, source, rows):
                if step.get("text") and role_of(step) in ("user", "assistant"):
                    cite, when = f"{name}#{step['step']}", day(step.get("at") or step["recorded"])
                    items.append(Item(cite, source.path, cite, when, step["text"], f"{role_of(step)}:"))
    return items[:: len(items) // _MOST_STEPS + 1]


def digest(work: Work) -> Talk[Done]:
    space, detail, agent = work.space, work.job.detail, work.job.agent
    with space.lock:
        items = _material(work)
    lines = (yield from cited_lines("digest", f"Period: {detail['name']}", items)) if items else []

    def plan_digest(space: Space, view: View, request: ChangeRequest) -> Plan:
        plan, title = Plan.begin(space, view, "digest", request), " ".join(filter(None, (detail["name"], agent)))
        labels = Labels(work.labels.project, work.labels.sensitivity)
        stem = "-".join([detail["name"], *([portable_stem(agent)] if agent else [])])
        edit = plan.edit(free_path(space, f"digests/{detail['period']}/{stem}.md", labels, title), labels)
        if edit.before is None:
            header = {"title": title, "type": f"digest-{detail['period']}", "date": detail["days"][1]}
            set_frontmatter(edit, header | {"generated": True} | label_keys(labels))
            for section in dict.fromkeys(section for section, _ in lines):
                listed = [line for part, line in lines if part == section]
                insert_block(edit, len(edit.lines), [f"## {section}", "", *listed])
        return plan.finish()

    if lines:
        submit(space, work.view, ChangeRequest(**work.written_as), plan_digest, deliberate=False)

    return lambda: space.store.jobs.set_counter(work.job.id, 1)
