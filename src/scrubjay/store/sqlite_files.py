"""Opens SQLite files, also on a full disk."""

import sqlite3
import sys
from pathlib import Path


def open_own(file: Path, wait_seconds: float) -> sqlite3.Connection:
    """Open a file that no other process needs.

    Even to read, SQLite makes a `-shm` file beside it. If the disk has no room for that, it is kept in memory.
    """
    connection = sqlite3.connect(file, wait_seconds, check_same_thread=False)
    try:
        connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.Error as error:
        connection.close()
        if sys.platform == "win32" or not error.sqlite_errorname.startswith(("SQLITE_IOERR_SHM", "SQLITE_FULL")):
            raise
        address = f"{file.absolute().as_uri()}?vfs=unix-excl"
        return sqlite3.connect(address, wait_seconds, check_same_thread=False, uri=True)
    return connection
