"""The history's summaries of each hour. Their table's calls block, and the caller commits.

One row holds the whole fleet. The hours of a past day are also joined into one row, so a review of
90 days reads about 140 rows, however many deployments there are.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import msgspec

from redismon.report.summaries import FleetSummary, PeriodSummary, combined
from redismon.storage.history_ages import HOUR, Ages
from redismon.storage.history_file import LARGEST_RECORD, has_table

DAY = 24 * HOUR
UNPACKED_AT_ONCE = 12  # rows
# Releases without this table ignore it, so it is no new format.
_TABLE = """
CREATE TABLE IF NOT EXISTS summaries (
    began REAL NOT NULL,
    is_day INTEGER NOT NULL,
    ended REAL NOT NULL,
    joined_into REAL,  -- for an hour: when the row of its day began
    data BLOB NOT NULL,  -- MessagePack, compressed with zlib
    PRIMARY KEY (began, is_day)
)"""
_DECODER = msgspec.msgpack.Decoder(dict[str, PeriodSummary])


def pack_summaries(summaries: Mapping[str, PeriodSummary]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(summaries), 1)


class Totals:
    """Adds up rows, for each deployment."""

    def __init__(self) -> None:
        self.summaries: dict[str, PeriodSummary] = {}
        self.damaged = 0  # rows that were left out

    def add(self, rows: Sequence[FleetSummary]) -> Iterator[None]:
        """In small steps."""
        for start in range(0, len(rows), UNPACKED_AT_ONCE):
            parts: dict[str, list[PeriodSummary]] = defaultdict(list)
            for row in rows[start : start + UNPACKED_AT_ONCE]:
                for name, summary in self._unpacked(row.data).items():
                    parts[name].append(summary)
                yield
            while parts:
                name, summaries = parts.popitem()
                if earlier := self.summaries.get(name):
                    summaries.append(earlier)
                self.summaries[name] = combined(summaries)
                yield

    def _unpacked(self, data: bytes) -> dict[str, PeriodSummary]:
        try:
            return _DECODER.decode(zlib.decompressobj().decompress(data, LARGEST_RECORD))
        except (zlib.error, msgspec.MsgspecError, TypeError, UnicodeError):
            self.damaged += 1
            return {}


class SummaryTable:
    def __init__(self, database: sqlite3.Connection, ages: Ages) -> None:
        self._database, self._run, self._ages = database, database.execute, ages
        # Reading every row is for once an hour, and not for each write of the history.
        self._latest: float | None = None
        self._was_pruned_to: float | None = None

    def put(self, hours: Sequence[FleetSummary], now: float | None = None) -> None:
        """Each replaces what was stored of it before."""
        if not hours:
            return
        self._run(_TABLE)
        for hour in hours:
            self._store(hour, is_day=False)
        self._ages.note([hour.ended for hour in hours], now)
        if hours[-1].began != self._latest:
            self._latest, self._was_pruned_to = hours[-1].began, None
            # An hour later, no reader still has one of that day's rows in memory too.
            self._join_days(before=(self._latest - HOUR) // DAY * DAY)

    def _store(self, row: FleetSummary, is_day: bool) -> None:
        values = row.began, is_day, row.ended, row.data
        self._run("REPLACE INTO summaries VALUES (?, ?, ?, NULL, ?)", values)

    def _join_days(self, before: float) -> None:
        rows = self._rows("NOT is_day AND joined_into IS NULL AND began < ?", before)
        for _, of_one_day in groupby(rows, key=lambda row: row.began // DAY):
            hours, totals = list(of_one_day), Totals()
            for _ in totals.add(hours):
                pass
            began, ended = hours[0].began, max(hour.ended for hour in hours)
            self._store(FleetSummary(began, ended, pack_summaries(totals.summaries)), is_day=True)
            for hour in hours:
                update = "UPDATE summaries SET joined_into = ? WHERE began = ? AND NOT is_day"
                self._run(update, (began, hour.began))

    def since(self, time: float) -> list[FleetSummary]:
        """The fewest rows that cover the hours since then, each hour once."""
        if not has_table(self._database, "summaries"):
            return []
        return self._rows(
            "CASE WHEN is_day THEN began >= ?1 "
            "ELSE ended > ?1 AND coalesce(joined_into < ?1, TRUE) END",
            time,
        )

    def _rows(self, condition: str, time: float) -> list[FleetSummary]:
        columns = "CAST(began AS REAL), CAST(ended AS REAL), data"
        query = f"SELECT {columns} FROM summaries WHERE {condition} ORDER BY began"
        return [FleetSummary(*row) for row in self._run(query, (time,))]

    def prune(self, expired: Sequence[tuple[int, int]], most_bytes: float) -> None:
        """For room, the hours that their day also holds go first."""
        if not has_table(self._database, "summaries"):
            return
        for span in expired:
            self._run("DELETE FROM summaries WHERE ended >= ? AND ended < ?", span)
        if most_bytes == self._was_pruned_to:
            return
        self._was_pruned_to = most_bytes
        (excess,) = self._run(
            "SELECT total(length(data)) - ? FROM summaries", (most_bytes,)
        ).fetchone()
        rows = "SELECT rowid, length(data) FROM summaries ORDER BY joined_into IS NULL, began"
        for number, size in self._run(rows).fetchall():
            if excess > 0:
                self._run("DELETE FROM summaries WHERE rowid = ?", (number,))
                excess -= size
