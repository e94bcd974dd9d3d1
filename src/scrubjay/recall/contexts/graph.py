"""The best matches with what they are linked to, breadth first."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from urllib.parse import unquote

from scrubjay.domain.blocks import GraphEdge, GraphRequest, GraphResponse, Node
from scrubjay.domain.claim import is_claim_id
from scrubjay.index.rows import CLAIM, Mask
from scrubjay.index.sources import Source
from scrubjay.recall.contexts.items import Asking, items_of
from scrubjay.recall.contexts.pack import Item, Section, pack
from scrubjay.recall.contexts.relevant import relevant
from scrubjay.recall.evidence import look_up
from scrubjay.recall.hits import distinct, memory_type
from scrubjay.recall.links import Graph
from scrubjay.recall.readiness import await_index
from scrubjay.recall.salience import salience
from scrubjay.recall.selection import select

# A node, the predicate, and whether the edge points to it. A page stands for itself without a row.
_Reach = tuple[int | Source, str, bool]
_NODE_CHARS, _NEIGHBOUR_CHARS = 1000, 200


def graph(asking: Asking, request: GraphRequest) -> GraphResponse:
    space, asking = asking.space, asking.only(memory_types=frozenset(request.memory_types or ()))
    await_index(space, asking.shortfalls)
    roots = min(request.root_limit, request.node_limit) if asking.profile.recall else 0
    with _best_rows(asking, request, roots) as rows:
        walk = _Walk(asking, request)
        for row in rows:
            if len(walk.nodes) >= roots:
                break
            walk.add(row, hop=0)
        for hop in range(1, request.max_hops + 1):
            for node in [node for node in walk.nodes.values() if node.hop == hop - 1]:
                walk.expand(node)
    items, nodes = walk.items, list(walk.nodes.values())
    relations = [
        replace(
            items[edge.source_id],
            label="",
            text=f"--{edge.predicate}--> {items[edge.target_id].cite}",
            subject=edge.source_id,
        )
        for edge in walk.edges.values()
    ]
    packed = pack(
        [
            Section("Roots", [_typed(items[node.id], node, _NODE_CHARS) for node in nodes if node.root], share=3),
            Section("Neighbors", [_typed(items[node.id], node, _NEIGHBOUR_CHARS) for node in nodes if not node.root]),
            Section("Relations", relations),
        ],
        request.budget_tokens,
    )
    return GraphResponse(
        nodes=nodes,
        edges=list(walk.edges.values()),
        root_ids=[node.id for node in nodes if node.root],
        diagnostics=[*asking.shortfalls.degraded, *sorted(walk.limits), *["budget_applied"] * packed.truncated],
        **asking.answer(packed),
    )


@contextmanager
def _best_rows(asking: Asking, request: GraphRequest, count: int) -> Iterator[Iterable[int]]:
    """They are given under the space's lock."""
    space = asking.space
    if request.relevant_only:
        items = relevant(asking.beyond_its_context(False)[0], request.query, request.budget_tokens)[0]
        with space.lock:
            yield (item.row for item in items)
        return
    with asking.retrieve(request.query, count) as found:
        ids = (int(found.ranking.ids[place]) for place in distinct(space.index, found.ranking))
        yield (row for row in ids if row not in found.ranking.outdated)


def _typed(item: Item, node: Node, length: int) -> Item:
    kind = node.memory_type if node.root else f"hop {node.hop}, {node.memory_type}"
    return replace(item, label=f"({kind}) {item.label}").shortened(length)


class _Walk:
    def __init__(self, asking: Asking, request: GraphRequest) -> None:
        self._space, self._view, self._request = asking.space, asking.wanted.view, request
        self._allowed: Mask = select(asking.space.index, asking.wanted).allowed
        # A page whose only text is claims is still a node, by its title.
        self._pages: Mask = select(asking.space.index, asking.wanted._replace(hidden=0)).allowed
        self._graph = Graph(asking.space, self._view)
        self.nodes: dict[str, Node] = {}
        self.items: dict[str, Item] = {}
        self.edges: dict[tuple[str, str, str], GraphEdge] = {}
        self.limits: set[str] = set()

    def add(self, target: int | Source, hop: int) -> str | None:
        """Returns the node's id, unless the view, a filter or a limit keeps it out."""
        index = self._space.index
        if isinstance(target, Source):
            members = index.rows.members(target.id)
            prose = members[self._allowed[members] & (index.rows["flags"][members] & CLAIM == 0)]
            if target.episode is not None or not len(usable := prose if len(prose) else members[self._pages[members]]):
                return None
            (item,) = items_of(self._space, usable[:1])
            if not len(prose) or item.id != target.path:
                item = replace(item, id=target.path, cite=target.path, text=target.header.title)
        elif self._allowed[target]:
            (item,) = items_of(self._space, [target])
        else:
            return None
        if item.id in self.nodes:
            return item.id
        weight, source = salience(self._space, item.row), index.sources.by_path[item.path]
        if self.nodes and weight < self._request.min_salience:
            return None
        if len(self.nodes) >= self._request.node_limit:
            self.limits.add("node_limit_applied")
            return None
        kind = memory_type(source, is_claim_id(item.id))
        item = item if item.text else replace(item, text=source.header.title)
        self.items[item.id] = item
        self.nodes[item.id] = Node(
            id=item.id,
            path=item.path,
            memory_type=kind,
            text=item.text[:_NODE_CHARS],
            at=item.date,
            salience=weight,
            root=not hop,
            hop=hop,
        )
        return item.id

    def expand(self, node: Node) -> None:
        for target, predicate, outward in islice(self._reach(node), 4 * self._request.node_limit):
            if len(self.edges) >= self._request.edge_limit:
                self.limits.add("edge_limit_applied")
                return
            if (other := self.add(target, node.hop + 1)) and other != node.id:
                source, to = (node.id, other) if outward else (other, node.id)
                self.edges[source, predicate, to] = GraphEdge(source_id=source, predicate=predicate, target_id=to)

    def _reach(self, node: Node) -> Iterator[_Reach]:
        index, item, graph = self._space.index, self.items[node.id], self._graph
        source, rows = index.sources.by_path[node.path], index.rows
        if source.episode is not None:
            yield from ((page, "mentions", True) for _, page in graph.mentioned_in(item.text))
            return
        lines = range(rows["first_line"][item.row], rows["last_line"][item.row] + 1)
        is_claim = node.id != node.path
        for _, link, to in graph.outgoing([source]):
            if to and (link.line in lines or not is_claim):
                yield to, link.predicate or "links_to", True
        if is_claim:
            yield source, "about", True
            for reference in (index.catalog.stored([item.row])[0].evidence or "").split():
                if (cited := look_up(self._space, self._view, unquote(reference))).source:
                    yield cited.source if cited.row is None else cited.row, "derived_from", True
            return
        members = rows.members(source.id)
        claims = members[self._allowed[members] & (rows["flags"][members] & CLAIM > 0)][::-1]
        yield from ((origin, link.predicate or "links_to", False) for origin, link, _ in graph.incoming([source]))
        yield from ((row, "about", False) for row in claims.tolist())
        for origin, link, _ in graph.mentions_of([source], most=self._request.node_limit):
            if link.step is not None and (step := index.step(origin, link.step)):
                yield step[0], "mentions", False
