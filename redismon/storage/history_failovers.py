"""The history's table of failovers. Every call blocks, and the caller commits."""

import sqlite3
from collections.abc import Sequence

import msgspec

from redismon.facts.failovers import Failover
from redismon.storage.history_ages import Ages
from redismon.storage.history_file import has_table
from redismon.storage.state import Unreadable

FAILOVER_BYTES = 500  # about what one takes in the file
# Releases without this table ignore it, so it is no new format.
_TABLE = """
CREATE TABLE IF NOT EXISTS failovers (
    deployment TEXT NOT NULL,
    id TEXT NOT NULL,
    time REAL NOT NULL,
    failover BLOB NOT NULL,  -- JSON
    PRIMARY KEY (deployment, id)
)"""


class FailoverTable:
    def __init__(self, database: sqlite3.Connection, ages: Ages) -> None:
        self._database, self._run, self._ages = database, database.execute, ages

    def put(self, failovers: Sequence[tuple[str, Failover]], now: float | None = None) -> None:
        """Each replaces what was stored of it before."""
        for name, failover in failovers:
            self._run(_TABLE)
            row = name, failover.id, failover.at, msgspec.json.encode(failover)
            self._run("REPLACE INTO failovers VALUES (?, ?, ?, ?)", row)
            self._ages.note([failover.at], now)

    def since(self, time: float) -> list[tuple[str, Failover]]:
        if not has_table(self._database, "failovers"):
            return []
        rows = self._run("SELECT deployment, failover FROM failovers WHERE time >= ?", (time,))
        try:
            return [(name, msgspec.json.decode(data, type=Failover)) for name, data in rows]
        except (msgspec.MsgspecError, TypeError, UnicodeError):
            raise Unreadable("is damaged (a failover cannot be read)") from None

    def prune(self, expired: Sequence[tuple[int, int]], most_bytes: float) -> None:
        if not has_table(self._database, "failovers"):
            return
        for span in expired:
            self._run("DELETE FROM failovers WHERE time >= ? AND time < ?", span)
        self._run(
            "DELETE FROM failovers WHERE rowid <= (SELECT rowid FROM failovers "
            "ORDER BY rowid DESC LIMIT 1 OFFSET ?)",
            (int(most_bytes / FAILOVER_BYTES),),
        )
