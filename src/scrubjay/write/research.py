"""A cited report from several searches and the links of what they find."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from heapq import nlargest
from itertools import islice

from scrubjay.domain.blocks import Artifact, Findings, Report, ResearchRequest, ResearchResponse
from scrubjay.domain.claim import escape
from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.moments import day
from scrubjay.domain.text import content_hash, name_key, portable_stem
from scrubjay.domain.view import SENSITIVITIES, Labels, View
from scrubjay.domain.writes import ChangeRequest
from scrubjay.index.space import Space
from scrubjay.index.terms import query_terms
from scrubjay.recall.contexts.items import items_of
from scrubjay.recall.contexts.pack import Item, Section, pack
from scrubjay.recall.hits import distinct
from scrubjay.recall.links import Graph
from scrubjay.recall.readiness import Shortfalls, await_index
from scrubjay.recall.search import retrieve
from scrubjay.recall.selection import Filter, Wanted
from scrubjay.write.draft import insert_block, label_keys, set_frontmatter
from scrubjay.write.plan import Plan
from scrubjay.write.subjects import free_path
from scrubjay.write.submit import submit

_FOLDERS = {
    "report": "references/reports",
    "briefing": "references/briefings",
    "wiki-note": "wiki/concepts",
    "proposal": "inbox/proposed",
}
_CLAUSES = re.compile(r"[?;,？；，]|\b(?:and|or|versus|vs|but)\b")
_MOST_CLAUSES, _PAGES_FOLLOWED, _IN_THE_ANSWER = 3, 3, 3
_TOKENS_PER_SOURCE = 300
# Weaker matches would only pad a report about something that memory knows nothing of.
_LEAST_STRENGTH = 0.2


def _gather(space: Space, view: View, request: ResearchRequest, shortfalls: Shortfalls) -> list[Item]:
    question, votes = request.question, defaultdict[Item, float](float)
    wanted = Wanted(view, Filter(request.corpus, generated=False))

    def ask(query: str, among: Wanted, weight: float) -> None:
        with retrieve(space, among, query, shortfalls, asked_at=request.asked_at) as found:
            ranking = found.ranking
            current = (place for place in distinct(space.index, ranking) if ranking.ids[place] not in ranking.outdated)
            places = (place for place in current if ranking.strength[place] >= _LEAST_STRENGTH)
            for rank, item in enumerate(items_of(space, ranking.ids[list(islice(places, request.limit))]), 1):
                votes[item] += weight / rank

    ask(question, wanted, 1)
    clauses = [clause for clause in _CLAUSES.split(question) if query_terms(clause).content]
    for clause in clauses[:_MOST_CLAUSES] if len(clauses) > 1 else ():
        ask(clause, wanted, 0.7)
    with space.lock:
        graph, paths = (
            Graph(space, view),
            dict.fromkeys(item.path for item in nlargest(_PAGES_FOLLOWED, votes, votes.__getitem__)),
        )
        pages = [source for path in paths if (source := space.index.sources.by_path.get(path))]
        linked = {to.path for _, _, to in graph.outgoing(pages) if to} | {
            origin.path for origin, _, _ in graph.incoming(pages)
        }
    if linked:
        ask(question, wanted._replace(conditions=wanted.conditions._replace(paths=frozenset(linked))), 0.4)
    best = nlargest(2 * request.limit, votes, votes.__getitem__)
    return pack([Section("", best)], 2 * request.limit * _TOKENS_PER_SOURCE).items[: request.limit]


def citation(item: Item) -> str:
    """Return the citation that ends a report's line. A step has its full name there, by which a purge finds it."""
    names = (item.id,) if is_episode_path(item.path) else dict.fromkeys((item.cite, item.id))
    return f"({', '.join([*names, item.date])})"


def _body(question: str, items: list[Item], synthesis: list[str]) -> list[str]:
    def lines(chosen: list[Item]) -> list[str]:
        # One line each, with its id, so that a purge can take it out again.
        return [f"- {escape(' '.join([*item.label.split(), *item.text.split(), citation(item)]))}" for item in chosen]

    rest = items[_IN_THE_ANSWER:]
    sections = {
        "Question": [escape(question)],
        "Synthesis": synthesis,
        "Answer": lines(items[:_IN_THE_ANSWER]) or ["Memory has nothing on this."],
        "Evidence": lines([item for item in rest if not item.path.endswith(".jsonl")]),
        "Session Evidence": lines([item for item in rest if item.path.endswith(".jsonl")]),
    }
    return [line for name, part in sections.items() if part for line in (f"## {name}", "", *part, "")][:-1]


def research(
    space: Space, view: View, request: ResearchRequest, synthesize: Callable[[list[Item], list[str]], list[str]]
) -> ResearchResponse:
    """`synthesize` is given the sources and the list of warnings, and may return lines of its own."""
    shortfalls = Shortfalls()
    await_index(space, shortfalls)
    items = _gather(space, view, request, shortfalls)
    synthesis = synthesize(items, shortfalls.warnings) if items else []
    body, sources = _body(request.question, items, synthesis), list(dict.fromkeys(item.path for item in items))
    title = " ".join(request.question.split())[:120]

    def plan_report(space: Space, view: View, asked: ChangeRequest) -> Plan:
        plan, labels = Plan.begin(space, view, "research", asked), _labels(space, view, request, sources)
        stem = portable_stem(name_key(re.sub(r"[^\w\s-]", "", title))[:60].strip("-") or "research")
        path = f"{_FOLDERS[request.kind]}/{day(plan.change.at)}-{stem}-{content_hash(plan.change.id.encode())[-4:]}.md"
        edit = plan.edit(free_path(space, path, labels, ""), labels)
        set_frontmatter(edit, {"title": title, "type": request.kind, "generated": True, **label_keys(labels)})
        insert_block(edit, len(edit.lines), body)
        return plan.finish()

    saved = None
    if request.save and items:
        plan = submit(space, view, ChangeRequest(agent=request.agent), plan_report).plan
        size = len(plan.change.edits[0].after or b"")
        saved = Artifact(path=plan.path, kind=request.kind, bytes_written=size, change_id=plan.change.id)
    report = Report(kind=request.kind, title=title, question=request.question, body="\n".join(body), sources=sources)
    return ResearchResponse(
        artifact=saved,
        research=Findings(artifact=report, sources=sources),
        warnings=list(dict.fromkeys(shortfalls.warnings)),
    )


def _labels(space: Space, view: View, request: ResearchRequest, paths: list[str]) -> Labels:
    """As closed as its most closed source. One that spans projects, or one and personal memory, is its author's."""
    gone = Labels(sensitivity=view.ceiling, sealed=True)
    sources = [source.header.labels if (source := space.index.sources.by_path.get(path)) else gone for path in paths]
    projects = sorted(
        {labels.project for labels in sources if labels.project} | ({request.project} if request.project else set())
    )
    # A token for one project may have no right to personal memory.
    scopes = {*projects, *(labels.project for labels in sources)}
    private = len(scopes) > 1 or any(labels.private_to or labels.sealed for labels in sources)
    labels = view.labels_for_write(request.project or next(iter(projects), None), None, view.name if private else None)
    return replace(labels, sensitivity=SENSITIVITIES[max(labels.level, *(source.level for source in sources))])
