"""Opens the history's SQLite file, and never destroys one that it cannot use. Every call blocks."""

import errno
import os
import sqlite3
import stat
import struct
from pathlib import Path

from redismon.facts.quantities import MIB
from redismon.storage import disk
from redismon.storage.state import Unreadable

APPLICATION_ID = int.from_bytes(b"rdmh")
VERSION = 1
LOCK_WAIT = 1.0
LARGEST_RECORD = 16 * MIB  # of one incident or event, unpacked
# SQLite's header: its signature, the user version at byte 60, and the application id at 68.
_HEADER = struct.Struct(">16s44xI4xI")
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE incidents (
    id TEXT PRIMARY KEY,
    deployment TEXT NOT NULL,
    rule TEXT NOT NULL,
    severity TEXT NOT NULL,
    summary TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    record BLOB NOT NULL  -- JSON, compressed with zlib
);
CREATE INDEX incidents_by_start ON incidents (started_at, id, ended_at, deployment);
CREATE INDEX incidents_by_end ON incidents (ended_at);
CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    deployment TEXT NOT NULL,
    time REAL NOT NULL,
    event TEXT NOT NULL  -- JSON
);
CREATE INDEX events_by_time ON events (time);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def connect(path: Path | None) -> sqlite3.Connection:
    """To a database in memory if there is no path. One thread at a time may use it."""
    if path is not None:
        _check_header(path)
    database = sqlite3.connect(path or ":memory:", timeout=LOCK_WAIT, check_same_thread=False)
    # With room for the other columns of an incident's row.
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_RECORD + MIB)
    try:
        # Asked again, since a crash may have left a first transaction that is now undone.
        if database.execute("PRAGMA user_version").fetchone() == (0,):
            database.executescript(_SCHEMA)
    except sqlite3.Error:
        database.close()
        raise
    return database


def _check_header(path: Path) -> None:
    """Without SQLite, which may write to a file merely on opening it."""
    if path.exists() and not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    with open(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600), "rb") as file:
        header = file.read(_HEADER.size)
    if not header:
        return
    signature, version, application = _HEADER.unpack(header.ljust(_HEADER.size))
    if (signature, application) != (b"SQLite format 3\0", APPLICATION_ID):
        raise Unreadable("is not a redismon history")
    if version != VERSION:
        raise Unreadable(f"has history format {version}, and this redismon reads format {VERSION}")


def has_table(database: sqlite3.Connection, name: str) -> bool:
    """Later tables are made at their first write, so that a file without them can be read."""
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


def is_damage(error: sqlite3.Error) -> bool:
    """Otherwise the file is sound, and the disk is full, locked or failing."""
    # Text that is not UTF-8 gives no code, and a missing table gives the general one.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return code in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
        sqlite3.SQLITE_ERROR,
        sqlite3.SQLITE_TOOBIG,
    )


def set_aside(path: Path) -> Path:
    return disk.set_aside(path, ("-journal", "-wal", "-shm"))
