"""What each live conversation already has in its context, so that it is not told the same thing twice."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sql

from scrubjay.domain.errors import Unavailable
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import conversations

_MOST_GIVEN = 2000
_KEPT_SECONDS = 30 * 86_400
_THIS = conversations.c.id == sql.bindparam("conversation")
_READ, _UPDATE = conversations.select().where(_THIS), conversations.update().where(_THIS)


@dataclass
class Conversation:
    id: str
    # The last of its own steps that it no longer has.
    compacted_at: int
    # Digests of the items that it was given since.
    given: list[str]


@contextmanager
def _unless_the_disk_refuses() -> Iterator[None]:
    """To be told something twice is better than to get no recall."""
    try:
        yield
    except Unavailable as error:
        if error.code != "storage_error":
            raise


class Conversations:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, name: str, compacted_at: int | None) -> Conversation:
        """With `compacted_at`, it starts afresh."""
        for row in self._ledger.rows(_READ, conversation=name) if compacted_at is None else ():
            return Conversation(name, row.compacted_at, row.given)
        fresh = Conversation(name, -1 if compacted_at is None else compacted_at, [])
        with _unless_the_disk_refuses(), self._ledger.transaction() as database:
            gone = (conversations.c.id == name) | (conversations.c.used < time.time() - _KEPT_SECONDS)
            database.execute(conversations.delete().where(gone))
            database.execute(conversations.insert(), {**vars(fresh), "used": time.time()})
        return fresh

    def add(self, conversation: Conversation, digests: list[str]) -> None:
        if new := [digest for digest in digests if digest not in conversation.given]:
            given = (conversation.given + new)[-_MOST_GIVEN:]
            with _unless_the_disk_refuses(), self._ledger.transaction() as database:
                database.execute(_UPDATE, {"conversation": conversation.id, "given": given, "used": time.time()})
