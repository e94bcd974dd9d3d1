"""Plans pages and relations from structured fields.

Our part of a page lies between two comments. Writing it again replaces that part, and keeps what a person added.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import escape
from scrubjay.domain.errors import Malformed
from scrubjay.domain.records import PlanGraph, RecordRequest, Relation
from scrubjay.domain.text import name_key
from scrubjay.domain.view import View
from scrubjay.index.space import Space
from scrubjay.write import timeline
from scrubjay.write.claims import new_claim
from scrubjay.write.draft import insert_block, parsed, set_frontmatter
from scrubjay.write.grounds import Grounds, derived_labels, establish
from scrubjay.write.plan import Plan
from scrubjay.write.rewrite import rewrite
from scrubjay.write.subjects import pages_of, route

_BEGIN, _END = "<!-- scrubjay:begin -->", "<!-- scrubjay:end -->"
_FAMILY = {"working": "working", "procedure": "skill", "plan": "plan", "entity": "entity", "relation": ""}
_SECTIONS = ("triggers", "tools", "steps", "failure_modes", "constraints", "next_actions", "open_questions", "sources")


def plan_record(space: Space, view: View, request: RecordRequest) -> Plan:
    given = [name for name in _FAMILY if getattr(request, name) is not None]
    if len(given) != 1:
        raise Malformed("invalid_request", f"Give exactly one of {', '.join(_FAMILY)}.")
    plan = Plan.begin(space, view, "record", request)
    grounds = establish(plan, request)
    if request.relation:
        _relate(plan, request, request.relation, grounds)
        return plan.finish()
    if request.plan:
        _check_graph(request.plan)
    fields: dict[str, Any] = {**getattr(request, given[0]), "sources": grounds.references}
    family, labels = fields.get("type", _FAMILY[given[0]]), derived_labels(plan, request, grounds.labels)
    edit = plan.open_route(route(space, view, request.subject, None if given == ["entity"] else family, labels, family))
    header = parsed(edit).header
    values = {
        "working": {"status": fields.get("state")},
        "procedure": {"name": name_key(request.subject), "description": fields.get("summary")},
        "plan": {},
        "entity": {
            "type": family if "type" in fields or header.type in ("", "note") else None,
            "aliases": fields.get("aliases")
            and list(dict.fromkeys((*parsed(edit).frontmatter.texts("aliases"), *fields["aliases"]))),
        },
    }[given[0]]
    set_frontmatter(edit, {key: value for key, value in values.items() if value})
    if body := list(_render(fields)):
        write_our_part(edit, body)
    return plan.finish()


def write_our_part(edit: Edit, body: list[str]) -> None:
    marks = [line.strip().decode() for line in edit.lines]
    if _BEGIN in marks and _END in marks[(begin := marks.index(_BEGIN)) :]:
        rewrite(edit, begin + 1, marks.index(_END, begin), "\n".join(["", *body, ""]), may_drop=True)
    else:
        insert_block(edit, parsed(edit).frontmatter.lines, [_BEGIN, "", *body, _END])


def _render(fields: Mapping[str, Any]) -> Iterator[str]:
    if summary := fields.get("summary"):
        yield from (escape(summary), "")
    if state := fields.get("state"):
        yield from (f"State: {state}.", "")
    for section in _SECTIONS:
        if items := fields.get(section):
            yield from (f"## {section.replace('_', ' ').capitalize()}", "")
            yield from (f"{f'{n}.' if section == 'steps' else '-'} {escape(item)}" for n, item in enumerate(items, 1))
            yield ""
    if "nodes" in fields:
        # One JSON value a line: none can begin with a fence or equal one of our comments.
        rows = [
            json.dumps({part[:-1]: item}, ensure_ascii=False)
            for part in ("nodes", "edges")
            for item in fields.get(part, ())
        ]
        yield from ("## Graph", "", "```jsonl", *rows, "```", "")


def _check_graph(graph: PlanGraph) -> None:
    ids = {node["id"] for node in graph["nodes"]}
    if len(ids) < len(graph["nodes"]):
        raise Malformed("invalid_request", "plan.nodes: two nodes have one id")
    for place, edge in enumerate(graph.get("edges", ())):
        if unknown := {edge["from"], edge["to"]} - ids:
            raise Malformed("invalid_request", f"plan.edges[{place}]: there is no node {unknown.pop()!r}")


def _relate(plan: Plan, request: RecordRequest, relation: Relation, grounds: Grounds) -> None:
    """A relation is a claim on its subject's page. An unknown object gets a page of its own."""
    space, view, name = plan.space, plan.view, relation["object"]
    labels = derived_labels(plan, request, grounds.labels)
    episode = space.index.sources.by_path.get(name)
    objects = [episode] if episode and view.allows(episode.header.labels) else pages_of(space, view, name, None, labels)
    new_object = None
    if len(objects) != 1:
        new_object = route(space, view, name, None, labels, "entity")
        objects = sorted(objects, key=lambda source: (source.header.labels.level, len(source.path)))
    if objects:
        path, title, new_object = objects[0].path, objects[0].header.title, None
        # Naming a page gives away that it exists.
        labels = derived_labels(plan, request, [*grounds.labels, objects[0].header.labels])
    else:
        assert new_object
        path, title = new_object.path, new_object.title
    subject = route(space, view, request.subject, None, labels, "entity")
    plan.open_route(subject)
    if new_object:
        plan.open_route(new_object)
    predicate = name_key(relation["predicate"]).replace("-", "_")
    claim = replace(
        new_claim(
            plan, f"{subject.title} {predicate.replace('_', ' ')} [[{path.removesuffix('.md')}|{title}]].", grounds
        ),
        key=name_key(predicate) if relation.get("exclusive") else "",
        rel=(f"{predicate}:{path}",),
    )
    timeline.place(plan, plan.draft(subject.path, labels), claim, grounds)
