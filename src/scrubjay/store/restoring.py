"""Brings back the damaged ledgers of a home that nobody has open."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from scrubjay.domain.errors import Invalid, Unavailable
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.status import Restored
from scrubjay.store.backup import LEDGER_DAMAGED, Backup
from scrubjay.store.database import Database
from scrubjay.store.folder import LEDGER_FILE, had_a_ledger
from scrubjay.store.ledger import PURGES, Ledger

# Another daemon's index may be ahead of the backup, and could not tell once new writes have caught up with it.
# Counting a purge has every index made anew.
_OUTDATE_INDEXES = f"""
INSERT INTO scrubjay_settings (space, name, value) SELECT space, '{PURGES}', '1' FROM scrubjay_spaces WHERE true
ON CONFLICT DO UPDATE SET value = value + 1;
UPDATE scrubjay_spaces SET revision = revision + 1
"""


def restore_ledgers(home: Path, database_url: str | None, start_empty: bool) -> list[Restored]:
    """Restore each ledger that is damaged, and leave the others alone. One without a backup fails after the rest."""
    folders = sorted(folder for folder in home.glob("spaces/*") if folder.is_dir())
    places: list[Path | str] = [database_url] if database_url else [folder / LEDGER_FILE for folder in folders]
    restored, refusals = [], []
    for place in places:
        with closing(Database(place)) as database:
            if not (backup := database.backup):
                raise Invalid("no_backup", "scrubjay keeps no backup of Postgres. Restore your own, with pg_restore.")
        if not _is_damaged(backup, was_used=isinstance(place, Path) and had_a_ledger(place.parent)):
            continue
        if backup.is_usable() or start_empty:
            restored.append(_restore(backup, is_shared=bool(database_url)))
        else:
            refusals.append(f"{backup.ledger} has no backup that can be read.")
    if refusals:
        done = [f"{item.file} is restored." for item in restored]
        advice = "Add --start-empty to go on without its history, its settings and its record of what was forgotten."
        raise Invalid("no_backup", " ".join([*done, *refusals, advice]))
    return restored


def _is_damaged(backup: Backup, was_used: bool) -> bool:
    try:
        backup.check_at_start(was_used, thorough=True)
    except Unavailable as error:
        if error.code != LEDGER_DAMAGED:
            raise
        return True
    return False


def _restore(backup: Backup, is_shared: bool) -> Restored:
    """The replacement is made beside the ledger, so that a crash or a full disk changes nothing."""
    folder, saved_at = backup.ledger.with_name(f".{backup.ledger.name}.restoring"), None
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(0o700)
        (replacement := folder / backup.ledger.name).touch(0o600)
        if backup.is_usable():
            saved_at = format_moment(parse_moment(int(backup.file.stat().st_mtime)))
            shutil.copyfile(backup.file, replacement)
            if is_shared:
                with closing(sqlite3.connect(replacement)) as connection:
                    connection.executescript(_OUTDATE_INDEXES)
        else:
            # A shared store makes its tables and spaces when they are first used.
            if not is_shared:
                with closing(Database(replacement)) as database:
                    Ledger(database, "")
            backup.file.unlink(missing_ok=True)
        backup.replace_ledger(replacement)
    except (OSError, sqlite3.Error) as error:
        raise Unavailable("storage_error", f"{backup.ledger} cannot be restored: {error}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return Restored(file=str(backup.ledger), saved_at=saved_at)
