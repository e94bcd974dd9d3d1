"""The graph of wikilinks and Markdown links. Links are resolved when asked, so a rename needs no upkeep."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from scrubjay.domain.errors import Malformed
from scrubjay.domain.page import FORGOTTEN, Edge, Link, LinkRequest, LinkResponse, Problem, is_page_path
from scrubjay.domain.text import name_key
from scrubjay.domain.view import View
from scrubjay.index.catalog import link_name
from scrubjay.index.rows import NO_IDS, Ids
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.index.terms import phrases, query_terms
from scrubjay.recall.read import visible_source
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import Filter, Wanted, select

MENTIONS = "mentions"
_LONGEST_NAME = 5
# Of the steps that may name a page, and of an episode's last passages, this many are looked at.
_MOST_MENTIONS = 1000
# A target with such an ending is a picture or another file, unless a page has that very name.
_ATTACHMENT = re.compile(r"\.[a-zA-Z][a-zA-Z0-9]{1,9}$")


def _comparable(path: str) -> str:
    return unicodedata.normalize("NFC", path.rpartition(".")[0] if is_page_path(path) else path).casefold()


class Graph:
    """Pages that the view hides do not exist here: a link to one is broken, like any other."""

    def __init__(self, space: Space, view: View) -> None:
        self._index, self._view = space.index, view

    def shows(self, source: Source) -> bool:
        return self._view.allows(source.header.labels) and source.header.status != FORGOTTEN

    def resolve(self, origin: Source, link: Link) -> Source | None:
        """As Obsidian does: beside the page, from the root, by the end of a path, and last by title or alias."""
        exact = self._index.sources.by_path.get(link.target.removeprefix("/")) if link.predicate else None
        named = [exact] if exact else self._index.sources.named(link_name(link.target))
        candidates = [source for source in named if self.shows(source)]
        if not candidates:
            return None
        target, folder = _comparable(link.target.strip("/")), posixpath.dirname(_comparable(origin.path))
        beside = target if link.target.startswith("/") else posixpath.normpath(posixpath.join(folder, target))

        def closeness(source: Source) -> int:
            path = _comparable(source.path)
            by_folder = posixpath.dirname(path) in (beside, target)
            fits = (path == beside, path == target, f"/{path}".endswith(f"/{target}"), by_folder, "/" not in target)
            return fits.index(True) if any(fits) else len(fits)

        best = min(candidates, key=lambda source: (closeness(source), source.path.count("/")))
        return best if closeness(best) < 5 else None

    def outgoing(self, sources: list[Source]) -> Iterator[tuple[Source, Link, Source | None]]:
        for number, link in self._index.catalog.links_from([source.id for source in sources]):
            origin = self._index.sources.by_id[number]
            yield origin, link, self.resolve(origin, link)

    def mentioned_in(self, text: str) -> list[tuple[str, Source]]:
        """The pages whose title or alias is in this text."""
        sources = self._index.sources
        names = dict.fromkeys(filter(sources.is_name, phrases(text, _LONGEST_NAME)))
        return [
            (name, source)
            for name in names
            for source in sources.named(name)
            if self.shows(source) and name in map(name_key, (source.header.title, *source.header.aliases))
        ]

    def mentions(self, rows: Ids) -> Iterator[tuple[Source, Link, Source | None]]:
        """From each of these passages of steps to the pages that it names."""
        index = self._index
        for row, stored in zip(rows.tolist(), index.catalog.stored(rows.tolist()), strict=True):
            origin, line = index.sources.by_id[index.rows["source"][row]], int(index.rows["first_line"][row])
            for _, page in self.mentioned_in(stored.text):
                yield (
                    origin,
                    Link(page.path, page.header.title, line, True, MENTIONS, int(index.rows["step"][row])),
                    page,
                )

    def mentions_from(self, sources: list[Source]) -> Iterator[tuple[Source, Link, Source | None]]:
        for source in sources:
            if source.episode is not None:
                yield from self.mentions(self._index.rows.members(source.id)[-_MOST_MENTIONS:])

    def mentions_of(
        self, sources: list[Source], most: int = _MOST_MENTIONS
    ) -> Iterator[tuple[Source, Link, Source | None]]:
        index = self._index
        steps = select(index, Wanted(self._view, Filter("sessions"))).allowed
        for source in sources if steps.any() else ():
            names = (source.header.title, *source.header.aliases) if source.episode is None else ()
            matches = (index.keywords.match(query_terms(name)) for name in names)
            found = [NO_IDS, *(ids for match in matches for ids in index.keywords.best(match, steps, most))]
            yield from (edge for edge in self.mentions(np.unique(np.concatenate(found))) if edge[2] is source)

    def incoming(self, sources: list[Source]) -> Iterator[tuple[Source, Link, Source | None]]:
        wanted = {source.id for source in sources}
        for number, link in self._index.catalog.links_naming(
            [name for source in sources for name in source.names() or [link_name(source.path)]]
        ):
            origin = self._index.sources.by_id[number]
            if self.shows(origin) and (to := self.resolve(origin, link)) and to.id in wanted:
                yield origin, link, to


def _edge(origin: Source, link: Link, to: str, reason: str | None = None) -> Edge:
    return Edge(
        from_path=origin.path,
        to=to,
        anchor=link.anchor,
        line=link.line,
        predicate=link.predicate,
        step=link.step,
        created=origin.day,
        reason=reason,
    )


def link(space: Space, view: View, request: LinkRequest) -> LinkResponse:
    if request.path is None and request.op != "lint":
        raise Malformed("invalid_request", f"path: {request.op} needs a page")
    if request.op == "lint":
        space.store.rescan()
    await_index(space)
    with space.lock:
        start = visible_source(space, view, request.path) if request.path else None
        if start and request.op != "lint":
            return _walk(Graph(space, view), start, request)
        return _lint(space, view, start, request)


def _walk(graph: Graph, start: Source, request: LinkRequest) -> LinkResponse:
    direction = "in" if request.op == "backlinks" else request.direction
    ways = [graph.outgoing, graph.mentions_from] if direction != "in" else []
    ways += [graph.incoming, graph.mentions_of] if direction != "out" else []
    excluded, seen, frontier = tuple(request.exclude_prefixes), {start.id}, [start]
    edges: dict[tuple[object, ...], tuple[Source, Link, str]] = {}
    spellings: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for _ in range(request.depth):
        reached: dict[int, Source] = {}
        for origin, found, to in (edge for way in ways for edge in way(frontier)):
            ends = [end for end in (origin, to) if end and end.id not in seen]
            if to and to is not origin and not any(end.path.startswith(excluded) for end in ends):
                edges.setdefault((origin.id, to.id, found.predicate, found.step), (origin, found, to.path))
                spellings[origin.path, to.path].append(found.target)
                reached.update((end.id, end) for end in ends)
        seen.update(reached)
        frontier = list(reached.values())
    shown = [_edge(*edge) for edge in list(edges.values())[: request.max_edges]]
    for edge in shown if request.debug else ():
        edge.spellings = list(dict.fromkeys(spellings[edge.from_path, edge.to]))
    return LinkResponse(
        op=request.op,
        path=start.path,
        edges=shown,
        count=len(shown),
        total_count=len(edges),
        truncated=len(shown) < len(edges),
    )


def _lint(space: Space, view: View, only: Source | None, request: LinkRequest) -> LinkResponse:
    excluded, most = tuple(request.exclude_prefixes), request.max_edges
    sources = [only] if only else [source for source in space.index.sources if view.allows(source.header.labels)]
    sources = [source for source in sources if not source.path.startswith(excluded)]
    broken, self_links = [], []
    for origin, found, to in Graph(space, view).outgoing(sources):
        if to is origin:
            self_links.append(_edge(origin, found, origin.path, "It links to itself."))
        elif to is None and (is_page_path(found.target) or not _ATTACHMENT.search(found.target)):
            broken.append(_edge(origin, found, found.target, "There is no such page."))
    reasons = {source.path: source.header.problem for source in sources if source.header.problem}
    if view.is_owner and not only:
        reasons |= {path: why for path, why in space.store.skipped.items() if not path.startswith(excluded)}
    problems = [Problem(path=path, reason=reason) for path, reason in sorted(reasons.items())]
    broken.sort(key=lambda edge: (edge.from_path, edge.line))
    sizes = [len(broken), len(self_links), len(problems)]
    return LinkResponse(
        op="lint",
        path=only.path if only else None,
        broken=broken[:most],
        self_links=self_links[:most],
        problems=problems[:most],
        count=sum(min(size, most) for size in sizes),
        total_count=sum(sizes),
        truncated=max(sizes) > most,
    )
