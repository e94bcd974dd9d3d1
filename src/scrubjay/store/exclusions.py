"""The projects that a space keeps out, as its ledger has them."""

import json
from dataclasses import replace
from functools import lru_cache

from scrubjay.domain.view import View
from scrubjay.store.ledger import ALIASES, EXCLUSIONS, Ledger


def exclusions(ledger: Ledger) -> dict[str, list[str]]:
    """Return each excluded project with its other names and folders."""
    return dict(json.loads(ledger.settings.get(EXCLUSIONS, "{}")))


def with_exclusions(view: View, ledger: Ledger) -> View:
    """Return the view as it holds in this space: without the excluded projects, under any of their aliases."""
    names = _names(ledger.settings.get(EXCLUSIONS, "{}"), ledger.settings.get(ALIASES, "{}"))
    return view if names == view.excluded else replace(view, excluded=names)


@lru_cache(maxsize=64)
def _names(excluded: str, aliases: str) -> frozenset[str]:
    names = {name for project, others in json.loads(excluded).items() for name in (project, *others)}
    known: dict[str, str] = json.loads(aliases)
    projects = {known.get(name, name) for name in names}
    return frozenset(names | projects | {alias for alias in known if known[alias] in projects})
