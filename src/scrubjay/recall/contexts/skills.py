"""Pointers to skills: our own, and the host's, whose folders are only read. Nothing in a skill is ever run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from scrubjay.domain import limits
from scrubjay.domain.change import target_number
from scrubjay.domain.errors import Invalid
from scrubjay.domain.job import Skill, SkillRoute
from scrubjay.domain.moments import day
from scrubjay.domain.redaction import redact
from scrubjay.domain.text import name_key
from scrubjay.domain.view import View
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.masked_pages import masked_page
from scrubjay.index.pages import page_text
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.index.terms import query_terms
from scrubjay.recall.contexts.pack import Item, Packed, Section, pack
from scrubjay.recall.readiness import await_index
from scrubjay.recall.selection import Filter, visible_sources
from scrubjay.recall.unasked import Unasked, any_project

_SHOWN, _SUMMARY_CHARS = 5, 300
_ROUTES, _ROUTE_TOKENS = 30, 500
_COMMENT = re.compile(r"<!--.*?-->")


def _skill_pages(space: Space, view: View, unasked: Unasked | None) -> list[Source]:
    chosen = visible_sources(space.index, view, Filter("durable", type=frozenset(["skill"]), injectable=True))
    pages = (space.index.sources.by_id[number] for number in np.flatnonzero(chosen).tolist())
    return [page for page in pages if not unasked or unasked.gives_prose(page)]


def general_skills(space: Space, view: View) -> list[Skill]:
    skills = []
    await_index(space)
    with space.lock:
        # Hosts list these in every project.
        for source in _skill_pages(space, replace(view, projects=frozenset()), any_project(space)):
            text = redact(
                page_text(source.path, masked_page(space.store, source.path, space.store.read(source.path) or b""))
            )
            frontmatter = read_frontmatter(text)
            if frontmatter.flag("learned") and view.allows(frontmatter.labels):
                body = _COMMENT.sub("", text.split("\n", frontmatter.lines)[-1]).strip()
                name = name_key(frontmatter.text("name") or source.header.title)
                skills.append(Skill(name=name, description=frontmatter.text("description"), body=body))
    return skills


def skill_routes(space: Space, view: View, prompt: str = "", unasked: Unasked | None = None) -> list[SkillRoute]:
    """Those that share words with the prompt first, then those that worked. The caller holds the space's lock."""
    wanted, routes = set(query_terms(prompt[:2000]).content), []
    for source in _skill_pages(space, view, unasked):
        outcomes = [amount > 0 for _, amount in space.store.standing.nudges.get(target_number(source.path), ())]
        route = SkillRoute(
            name=name_key(source.header.title),
            description=source.header.description,
            path=source.path,
            general=source.header.labels.project is None,
            successes=sum(outcomes),
            failures=len(outcomes) - sum(outcomes),
        )
        shared = len(wanted.intersection(query_terms(f"{route.name} {route.description}").content))
        routes.append((-shared, route.failures - route.successes, route.path, route))
    return [route for *_, route in sorted(routes)[:_ROUTES]]


def routes_block(space: Space, routes: list[SkillRoute]) -> Packed:
    known = space.index.sources.by_path
    items = [
        Item(r.path, r.path, r.path, known[r.path].day, r.description, f"{r.name}:") for r in routes if r.path in known
    ]
    return pack([Section("Skills: get the page before you follow one", items)], _ROUTE_TOKENS)


def host_skills(folders: Sequence[str], query: str, warnings: list[str]) -> list[Item]:
    """Those that share words with the query, best first."""
    wanted = set(query_terms(query).content)
    scored = [(len(wanted & terms), item) for item, terms in _scan(folders, warnings)]
    return [item for shared, item in sorted(scored, key=lambda pair: -pair[0])[:_SHOWN] if shared]


def _scan(folders: Sequence[str], warnings: list[str]) -> Iterator[tuple[Item, frozenset[int]]]:
    for folder in (Path(name).expanduser() for name in folders):
        for file in sorted([*folder.glob("*/SKILL.md"), *folder.glob("*/*/SKILL.md")]):
            try:
                status = file.stat()
                if status.st_size <= limits.PAGE_BYTES:
                    item, terms = _summary(file, status.st_mtime)
                    yield replace(item, date=day(status.st_mtime)), terms
            except (OSError, Invalid):
                warnings.append(f"The skill {file.parent.name} cannot be read as UTF-8.")


@lru_cache(maxsize=1024)
def _summary(file: Path, modified: float) -> tuple[Item, frozenset[int]]:
    """Return a skill without its date, which depends on the caller's zone. `modified` keeps the cache fresh."""
    frontmatter = read_frontmatter(page_text(file.name, file.read_bytes()))
    name = frontmatter.text("name") or file.parent.name
    about = " ".join(redact(frontmatter.text("description")).split())[:_SUMMARY_CHARS]
    item = Item(f"skill:{name}", str(file), str(file), "", about, f"{name}:")
    return item, frozenset(query_terms(f"{name} {about}").content)
