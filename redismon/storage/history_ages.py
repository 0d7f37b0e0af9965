"""How old the history's records are, by a clock that nobody can set. Every call blocks.

A record's date cannot say: the clock may have been wrong then, or may be wrong now. So the file
has a clock of its own, which runs only while a daemon has it open. For each hour of the calendar
that has records, the table `ages` holds the time on that clock at which the latest was new.
"""

import sqlite3
import time
from collections.abc import Iterable

HOUR = 3600
# Releases without these tables ignore them, so they are no new format.
_TABLES = (
    "CREATE TABLE IF NOT EXISTS ages (hour INTEGER PRIMARY KEY, new_at REAL NOT NULL)",
    "CREATE TABLE IF NOT EXISTS clock (id INTEGER PRIMARY KEY, seconds REAL NOT NULL)",
)
# Records that such a release wrote are as old as they were when it wrote its last.
_ADOPT = f"""
    WITH dates(time) AS (
        SELECT ended_at FROM incidents WHERE ended_at NOT NULL UNION ALL SELECT time FROM events
    ), hours(hour, time) AS (
        SELECT CAST(time / {HOUR} AS INTEGER) AS hour, max(time) FROM dates
        GROUP BY hour HAVING hour NOT IN (SELECT hour FROM ages)
    )
    INSERT INTO ages SELECT hour, ? - ((SELECT max(time) FROM hours) - time) FROM hours
"""


class Ages:
    """The caller commits. Nothing is written until a method is called, so a file can be read."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute
        self._offset: float | None = None  # from the monotonic clock to the file's

    def _now(self) -> float:
        if self._offset is None:
            for table in _TABLES:
                self._run(table)
            (seconds,) = self._run("SELECT total(seconds) FROM clock").fetchone()
            self._run(_ADOPT, (seconds,))
            self._offset = seconds - time.monotonic()
        return self._offset + time.monotonic()

    def note(self, dates: Iterable[float], wall: float | None) -> None:
        """Records with these dates are being written. `wall` is the present, if it is known."""
        now = self._now()
        for date in dates:
            age = 0.0 if wall is None else max(wall - date, 0.0)
            self._run(
                "INSERT INTO ages VALUES (?, ?) "
                "ON CONFLICT (hour) DO UPDATE SET new_at = max(new_at, excluded.new_at)",
                (int(date / HOUR), now - age),
            )

    def take_expired(self, max_age: float) -> list[tuple[int, int]]:
        """The spans of dates whose records are all older than this. The caller deletes them."""
        now = self._now()
        self._run("REPLACE INTO clock VALUES (0, ?)", (now,))
        hours = self._run("SELECT hour FROM ages WHERE new_at < ?", (now - max_age,)).fetchall()
        self._run("DELETE FROM ages WHERE new_at < ?", (now - max_age,))
        return [(hour * HOUR, (hour + 1) * HOUR) for (hour,) in hours]
