"""The pages that show memory."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.page import stem_of
from scrubjay.domain.profiles import PROFILES
from scrubjay.domain.view import View
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.serve.web.markup import around, name_of, rendered, step_url, wiki_url
from scrubjay.serve.web.visit import Page, Visit, route

PAGE_SIZE = 50
_STEPS_SHOWN = 100
# A longer page is shown in parts.
_LINES_SHOWN = 1500


@route("GET", "/app")
def home(visit: Visit) -> Page:
    values = {"status": visit.call("status"), "activity": visit.call("activity", limit=12)}
    values |= {"proposals": visit.call("memory_proposals").count, "episodes": visit.call("episodes", limit=5).episodes}
    return Page("home", values | {"jobs": visit.call("jobs_list", status="failed", limit=3)})


@route("GET", "/app/search")
def search(visit: Visit) -> Page:
    found = None
    if query := visit.maybe("q"):
        corpus = "sessions" if visit.maybe("agent") else visit.maybe("corpus")
        fields = {"project": visit.maybe("project"), "mode": visit.maybe("mode"), "corpus": corpus}
        filters: dict[str, Any] = {
            "since": visit.maybe("since"),
            "until": visit.maybe("until"),
            "agent": visit.maybe("agent") or [],
        }
        found = visit.call("search", query=query, k=20, highlight=True, debug=True, scope=filters, **fields)
    return Page("results" if visit["partial"] else "search", {"found": found})


@route("GET", "/app/preview")
def preview(visit: Visit) -> Page:
    values: dict[str, Any] = {"profiles": [*PROFILES, *visit.home.settings.profiles]}
    values["tokens"] = visit.call("auth_list", space=visit.space).tokens if visit.view.is_owner else []
    if prompt := visit.maybe("prompt"):
        asking = {"project": visit["project"].strip(), "profile": visit.maybe("profile"), "preview": True}
        # As an agent sees it, unless the owner names a token.
        agent = Visit(visit.home, _as_agent(visit), visit.session, {}, visit.zone)
        values["wake"] = agent.call("wake", **asking)
        values["recall"] = agent.call("active_memory", prompt=prompt, include_wake=False, budget_tokens=None, **asking)
        ceiling = None if visit.maybe("token") else agent.view.ceiling
        values["inspection"] = visit.call(
            "inspect", query=prompt, as_token=visit.maybe("token"), max_sensitivity=ceiling, **asking
        )
    return Page("preview", values)


def _as_agent(visit: Visit) -> View:
    if not visit.view.is_owner:
        return visit.view
    if name := visit.maybe("token"):
        return visit.home.tokens.view_named(name, visit.space)
    return View("agent", frozenset(["read"]), visit.space)


@route("GET", "/wiki")
def index(visit: Visit) -> Page:
    return Page(
        "pages",
        {"listing": visit.call("pages", folder=visit["folder"], offset=visit.number("offset"), limit=PAGE_SIZE)},
    )


@route("GET", "/wiki/{path:path}")
def page(visit: Visit) -> Page | str:
    if is_episode_path(path := visit["path"]):
        head = visit.call("get", path=path, lines=1).content
        with suppress(ValueError, KeyError, TypeError):
            return step_url(json.loads(head)["episode"], visit.number("step") if visit["step"] else None)
        return step_url(path)
    if not path or path.endswith("/"):
        return f"/wiki?folder={quote(path)}"
    found, linked = (
        visit.call("get", path=path),
        visit.call("link", op="neighbors", path=path, max_edges=500, debug=True),
    )
    text = found.content.replace("\r\n", "\n")
    frontmatter, start = read_frontmatter(text), visit.number("line")
    lines = text.split("\n")[frontmatter.lines :]
    title, opening = frontmatter.text("title"), next((line for line in lines if line.strip()), "")
    if opening.startswith("# ") and title in ("", opening[2:].strip()):
        title, lines = opening[2:], lines[lines.index(opening) + 1 :]
    targets = dict.fromkeys((stem_of(found.path), found.path), found.path)
    targets |= {spelling: edge.to for edge in linked.edges for spelling in edge.spellings}
    backlinks = visit.call("link", op="backlinks", path=path, max_edges=60)
    values = {"page": found, "title": title or name_of(found.path), "frontmatter": frontmatter, "backlinks": backlinks}
    values |= {"body": rendered("\n".join(lines[start : start + _LINES_SHOWN]), targets)}
    values |= {"more": start + _LINES_SHOWN if len(lines) > start + _LINES_SHOWN else 0}
    return Page(
        "page", values | {"graph": around(found.path, [*linked.edges, *(e for e in backlinks.edges if e.step is None)])}
    )


@route("GET", "/app/history")
def history(visit: Visit) -> Page:
    return Page("history", {"history": visit.call("history", target=visit["path"], limit=50)})


@route("GET", "/app/claims/{id}")
def claim(visit: Visit) -> Page:
    return Page("claim", {"claim": visit.call("why", claim_id=visit["id"])})


@route("GET", "/app/claims/{id}/source")
def source(visit: Visit) -> str:
    for support in visit.call("why", claim_id=visit["id"]).evidence:
        if support.path:
            return step_url(support.episode, support.step) if support.episode else wiki_url(support.path)
    return f"/app/claims/{quote(visit['id'])}"


@route("GET", "/app/episodes")
def episodes(visit: Visit) -> Page:
    return Page("episodes", {"listing": visit.call("episodes", offset=visit.number("offset"), limit=PAGE_SIZE)})


@route("GET", "/app/episode")
def episode(visit: Visit) -> Page:
    name, offset = visit["name"], visit.number("offset")
    if visit["step"]:
        offset = max(visit.call("steps", episode=name, limit=1, from_step=visit.number("step")).offset - 10, 0)
    replay = visit.call("replay", episode=name, offset=offset, limit=_STEPS_SHOWN)
    return Page("episode", {"replay": replay, "offset": offset, "size": _STEPS_SHOWN})


@route("GET", "/app/proposals")
def proposals(visit: Visit) -> Page:
    listing = visit.call("memory_proposals", status=visit.maybe("status"))
    names = listing.proposals[::-1][visit.number("offset") :][:PAGE_SIZE]
    return Page(
        "proposals", {"listing": listing, "shown": [visit.call("memory_proposal_get", proposal_id=n) for n in names]}
    )
