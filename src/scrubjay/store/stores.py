"""Where a home's spaces are: in its own folders, or in a database."""

import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sql

from scrubjay.disk import make_folders, replace_private
from scrubjay.domain.errors import Invalid, Unavailable
from scrubjay.domain.text import portable_stem
from scrubjay.store.database import Database
from scrubjay.store.folder import LEDGER_FILE, FolderStore
from scrubjay.store.jobs import MARKER_FILE
from scrubjay.store.store import Store
from scrubjay.store.tables import TableStore

_OF_A_DATABASE = ".database"
# In the folder of a space whose name is not fit to be the folder's.
_NAME_FILE = "name"
_DUE = """
SELECT DISTINCT space FROM scrubjay_jobs
WHERE status IN ('pending', 'retrying') AND not_before <= :now AND leased_until <= :now AND (:any OR kind = 'dream')
"""


def _holds_a_space(folder: Path) -> bool:
    return any((folder / part).exists() for part in (LEDGER_FILE, "pages", "episodes"))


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
            if self.database.backup:
                self.database.backup.check_at_start()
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
        return _holds_a_space(self.folder(name))

    def names(self) -> tuple[list[str], list[Path]]:
        """Return the names of the spaces, and the folders of any whose name is not on record."""
        if self.database:
            return [space for (space,) in self._ask("SELECT space FROM scrubjay_spaces")], []
        names, unnamed = [], []
        for folder in filter(_holds_a_space, self._folder.glob("*")):
            record = folder / _NAME_FILE
            name = record.read_bytes().decode(errors="replace") if record.is_file() else folder.name
            if self.folder(name) == folder:
                names.append(name)
            else:
                unnamed.append(folder)
        return names, unnamed

    def open(self, name: str) -> Store:
        folder = self.folder(name)
        if self.database:
            return TableStore(folder, self.database, name)
        if folder.name != name and not (folder / _NAME_FILE).exists():
            # On a full disk the space must still open for reading.
            with suppress(OSError):
                make_folders(folder)
                replace_private(folder / _NAME_FILE, name.encode())
        return FolderStore(folder)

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
