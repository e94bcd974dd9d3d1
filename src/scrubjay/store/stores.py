"""Where a home's spaces are: in its own folders, or in a database."""

import time
from pathlib import Path

import sqlalchemy as sql

from scrubjay.disk import make_folders
from scrubjay.domain.errors import Invalid, Unavailable
from scrubjay.domain.text import portable_stem
from scrubjay.store.database import Database
from scrubjay.store.folder import LEDGER_FILE, FolderStore
from scrubjay.store.jobs import MARKER_FILE
from scrubjay.store.store import Store
from scrubjay.store.tables import TableStore

_OF_A_DATABASE = ".database"
_DUE = """
SELECT DISTINCT space FROM scrubjay_jobs
WHERE status IN ('pending', 'retrying') AND not_before <= :now AND leased_until <= :now AND (:any OR kind = 'dream')
"""


class Stores:
    def __init__(self, home: Path, url: str | None) -> None:
        self.database = Database(url) if url else None
        self._folder = home / "spaces"
        try:
            self._check()
        except BaseException:
            self.close()
            raise

    def _check(self) -> None:
        """A home with spaces of both kinds would answer from one or the other, and a purge would miss half."""
        marker = self._folder / _OF_A_DATABASE
        if not self.database:
            if marker.exists():
                advice = (
                    f"Set database_url in config.toml. To use folders, delete {self._folder}, which has only indexes."
                )
                raise Invalid("invalid_config", f"This home has served a database. {advice}")
            return
        if any(self._folder.glob(f"*/{LEDGER_FILE}")):
            advice = f"Export them without database_url, and then move {self._folder} away."
            raise Invalid("invalid_config", f"This home has spaces in folders, which a database would hide. {advice}")
        try:
            self.ping()
        except Unavailable as error:
            cause = self.database.last_failure
            raise Unavailable(
                error.code, f"The database cannot be used: {cause}." if cause else error.message
            ) from None
        make_folders(self._folder)
        marker.touch()

    def folder(self, name: str) -> Path:
        return self._folder / portable_stem(name)

    def _ask(self, query: str, **parameters: object) -> list[sql.Row[*tuple[str, ...]]]:
        assert self.database
        with self.database.connect() as connection:
            return list(connection.execute(sql.text(query), parameters))

    def exists(self, name: str) -> bool:
        if self.database:
            return bool(self._ask("SELECT space FROM scrubjay_spaces WHERE space = :name", name=name))
        return any((self.folder(name) / part).exists() for part in (LEDGER_FILE, "pages", "episodes"))

    def open(self, name: str) -> Store:
        return TableStore(self.folder(name), self.database, name) if self.database else FolderStore(self.folder(name))

    def with_jobs(self, any_kind: bool) -> list[str]:
        """The spaces that may have a job due: of any kind, or else one that needs no model."""
        if self.database:
            return [space for (space,) in self._ask(_DUE, now=time.time(), any=any_kind)]
        return [marker.read_text(encoding="utf-8") for marker in self._folder.glob(f"*/{MARKER_FILE}")]

    def ping(self) -> None:
        if self.database:
            self._ask("SELECT 1 FROM scrubjay_spaces LIMIT 1")

    def purged(self) -> set[tuple[str, str]]:
        """Each space that has an index here, with how often anyone has purged from it."""
        rows = self._ask("SELECT space, value FROM scrubjay_settings WHERE name = 'purges'") if self.database else []
        return {(space, count) for space, count in rows if self.folder(space).exists()}

    def close(self) -> None:
        if self.database:
            self.database.close()
