"""What each live conversation already has in its context, so that it is not told the same thing twice."""

import time
from dataclasses import dataclass, replace

import sqlalchemy as sql

from scrubjay.domain.errors import Unavailable
from scrubjay.store.ledger import Ledger
from scrubjay.store.schema import conversations

_MOST_GIVEN = 2000
# So many conversations are kept in memory while they cannot be written.
_MOST_UNSAVED = 256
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


class Conversations:
    """Recall never depends on a write: what a full or locked database refuses is kept in memory."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unsaved: dict[str, Conversation] = {}

    def get(self, name: str, compacted_at: int | None) -> Conversation:
        """With `compacted_at`, it starts afresh."""
        if compacted_at is None:
            if name in self._unsaved:
                return self._unsaved[name]
            for row in self._ledger.rows(_READ, conversation=name):
                return Conversation(name, row.compacted_at, row.given)
        self._save(fresh := Conversation(name, -1 if compacted_at is None else compacted_at, []))
        return fresh

    def add(self, conversation: Conversation, digests: list[str]) -> None:
        if new := [digest for digest in digests if digest not in conversation.given]:
            self._save(replace(conversation, given=(conversation.given + new)[-_MOST_GIVEN:]))

    def _save(self, conversation: Conversation) -> None:
        name, fields = conversation.id, {**vars(conversation), "used": time.time()}
        with self._ledger.lock:
            self._unsaved.pop(name, None)
            try:
                with self._ledger.connected() as connection, self._ledger.database.light_transaction(connection):
                    if not connection.execute(_UPDATE, fields | {"conversation": name}).rowcount:
                        connection.execute(
                            conversations.delete().where(conversations.c.used < time.time() - _KEPT_SECONDS)
                        )
                        connection.execute(conversations.insert(), fields)
            except Unavailable:
                self._unsaved[name] = conversation
                if len(self._unsaved) > _MOST_UNSAVED:
                    del self._unsaved[next(iter(self._unsaved))]
