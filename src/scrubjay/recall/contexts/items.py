"""Which passages may go into a prompt unasked, and how they read there."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scrubjay.domain.blocks import BlockRequest
from scrubjay.domain.context import Scope
from scrubjay.domain.episode import episode_path
from scrubjay.domain.errors import Invalid
from scrubjay.domain.moments import day
from scrubjay.domain.profiles import PROFILES, Profile
from scrubjay.domain.text import estimate_tokens
from scrubjay.domain.view import View
from scrubjay.index.catalog import Stored
from scrubjay.index.index import Index
from scrubjay.index.rows import EXTERNAL, QUIET, Ids
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.citations import short_name
from scrubjay.recall.contexts.pack import Item, Packed
from scrubjay.recall.contexts.prose import content_of
from scrubjay.recall.readiness import Shortfalls
from scrubjay.recall.search import Found, retrieve
from scrubjay.recall.selection import Filter, Wanted
from scrubjay.recall.unasked import Unasked, folder_rules
from scrubjay.store.conversations import Conversation


@dataclass(frozen=True)
class Asking:
    """One request for a block."""

    space: Space
    request: BlockRequest
    profile: Profile
    wanted: Wanted
    shortfalls: Shortfalls
    rerank: bool = False

    @staticmethod
    def of(
        space: Space, view: View, request: BlockRequest, profiles: Mapping[str, Profile], scope: Scope | None = None
    ) -> "Asking":
        known, scope = PROFILES | dict(profiles), scope or {}
        if (profile := known.get(request.profile)) is None:
            raise Invalid("unknown_profile", f"There is no profile {request.profile!r}. Use one of {', '.join(known)}.")
        conditions = Filter.of("all" if profile.sessions else "durable", scope)
        with space.lock:
            own = space.index.sources.by_path.get(episode_path(request.session_id or ""))
        # Masks are cached by the rule, so it names a conversation only where that makes a difference.
        personal = own.episode if own and view.projects and not own.header.labels.project else None
        unasked = Unasked.of(view.projects or (), profile, folder_rules(space.store.ledger), personal)
        conditions = conditions._replace(allow=profile.allow, deny=profile.deny, injectable=True, unasked=unasked)
        wanted = Wanted(view, conditions, QUIET | EXTERNAL, scope.get("since"), scope.get("until"))
        shortfalls = Shortfalls()
        if not (view.personal or view.projects):
            shortfalls.warnings.append("This token has no personal memory, so name one of its projects.")
        return Asking(space, request, profile, wanted, shortfalls)

    @property
    def unasked(self) -> Unasked:
        assert self.wanted.conditions.unasked
        return self.wanted.conditions.unasked

    def beyond_its_context(self, compacted: bool) -> tuple["Asking", Conversation | None]:
        """Without the steps that the asking conversation still has, and with what it was given so far."""
        if not (episode := self.request.session_id):
            return self, None
        with self.space.lock:
            memo = self.space.conversation(self.wanted.view, episode, compacted)
        # To ask for this very conversation by name is to want all of it.
        if self.wanted.conditions.episode == episode:
            return self, memo
        return replace(self, wanted=self.wanted._replace(in_context=(episode, memo.compacted_at))), memo

    def retrieve(self, query: str, count: int = 10) -> AbstractContextManager[Found]:
        """Rank what this request may be given."""
        return retrieve(
            self.space,
            self.wanted,
            query,
            self.shortfalls,
            count=count,
            asked_at=self.request.asked_at,
            rerank=self.rerank,
        )

    def only(self, **conditions: Any) -> "Asking":
        return replace(self, wanted=self.wanted._replace(conditions=self.wanted.conditions._replace(**conditions)))

    def answer(self, packed: Packed) -> dict[str, Any]:
        """The fields that every block's response has."""
        return {
            "profile": self.request.profile,
            "block": packed.block,
            "sources": packed.sources,
            "files": [{"path": path, "as_of": time} for item in packed.items for path, time in item.files] or None,
            "tokens_estimated": estimate_tokens(packed.block),
            "warnings": list(dict.fromkeys(self.shortfalls.warnings)),
            "degraded": list(dict.fromkeys(self.shortfalls.degraded)),
        }


def items_of(space: Space, rows: Ids | Iterable[int]) -> list[Item]:
    """The caller holds the space's lock."""
    index, ids, items = space.index, np.fromiter(rows, np.intp), []
    columns = (index.rows[name][ids].tolist() for name in ("source", "step"))
    for row, stored, number, step in zip(ids.tolist(), index.catalog.stored(ids.tolist()), *columns, strict=True):
        source = index.sources.by_id[number]
        date = day(stored.at) if stored.at else source.day
        if step >= 0:
            name, who = f"{source.episode}#{step}", stored.context or stored.role
            cite = f"{short_name(index, source)}#{step}"
            items.append(Item(name, source.path, cite, date, stored.text, f"{who}:" if who else "", row))
        else:
            items.append(_page_item(index, source, *content_of(index, row, stored)))
    return items


def _page_item(index: Index, source: Source, row: int, stored: Stored) -> Item:
    cite, date = f"{source.path}:{index.rows['first_line'][row]}", day(stored.at) if stored.at else source.day
    label = "(superseded)" if source.header.stale_warning and stored.text else ""
    name, subject = (stored.claim_id, source.path) if stored.claim_id else (source.path, "")
    return Item(name, source.path, cite, date, stored.text, label, row, subject)
