"""The rights of issued tokens, by the tokens' hashes: in a file of the home, or in the database."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sql
from pydantic import TypeAdapter, ValidationError

from scrubjay.disk import replace_private
from scrubjay.domain.access import Grant
from scrubjay.domain.errors import Invalid
from scrubjay.domain.messages import explain
from scrubjay.store.database import Database

_GRANTS = TypeAdapter(dict[str, Grant])


class FileGrants:
    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.RLock()
        try:
            self._grants = _GRANTS.validate_json(file.read_bytes()) if file.exists() else {}
        except ValidationError as error:
            problem = f"{file} is damaged ({explain(error)}). Deleting it revokes every issued token."
            raise Invalid("invalid_config", problem) from None

    def get(self, digest: str) -> Grant | None:
        return self._grants.get(digest)

    def listed(self, space: str | None) -> dict[str, Grant]:
        return {digest: grant for digest, grant in self._grants.items() if space in (None, grant.space)}

    def changing(self) -> AbstractContextManager[object]:
        return self._lock

    def add(self, digest: str, grant: Grant) -> None:
        self._save(self._grants | {digest: grant})

    def remove(self, digests: list[str]) -> None:
        self._save({digest: grant for digest, grant in self._grants.items() if digest not in digests})

    def _save(self, grants: dict[str, Grant]) -> None:
        replace_private(self._file, _GRANTS.dump_json(grants, indent=1))
        self._grants = grants


class TableGrants:
    """Nothing is kept in memory, so a token that is revoked through one daemon is refused by all at once."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def _run(self, statement: str, parameters: dict[str, str] | list[dict[str, str]]) -> dict[str, Grant]:
        with self._database.connect() as connection:
            result = connection.execute(sql.text(statement), parameters)
            return (
                {digest: Grant.model_validate_json(rights) for digest, rights in result} if result.returns_rows else {}
            )

    def get(self, digest: str) -> Grant | None:
        return self._run("SELECT digest, rights FROM scrubjay_tokens WHERE digest = :digest", {"digest": digest}).get(
            digest
        )

    def listed(self, space: str | None) -> dict[str, Grant]:
        found = self._run(
            "SELECT digest, rights FROM scrubjay_tokens WHERE :space IN ('', space)", {"space": space or ""}
        )
        return dict(sorted(found.items(), key=lambda item: item[1].created_at))

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self._database.connect() as connection, self._database.locked(connection, "tokens"):
            yield
        # A restore must not bring a revoked token back.
        if self._database.backup:
            self._database.backup.save()

    def add(self, digest: str, grant: Grant) -> None:
        row = {"space": grant.space, "digest": digest, "rights": grant.model_dump_json()}
        self._run("INSERT INTO scrubjay_tokens VALUES (:space, :digest, :rights)", row)

    def remove(self, digests: list[str]) -> None:
        self._run("DELETE FROM scrubjay_tokens WHERE digest = :digest", [{"digest": digest} for digest in digests])


Grants = FileGrants | TableGrants
