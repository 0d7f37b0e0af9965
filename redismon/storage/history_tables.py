"""Reads and writes the history's tables. Every call blocks, and the caller commits."""

import logging
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from redismon.facts.events import Event
from redismon.report.history import IncidentRecord, IncidentSummary, PastEvent, PastFinding, Query
from redismon.report.result import LostWrites
from redismon.storage.history_ages import Ages
from redismon.storage.history_failovers import FailoverTable
from redismon.storage.history_file import LARGEST_RECORD
from redismon.storage.history_nodes import NodeTable
from redismon.storage.history_summaries import SummaryTable
from redismon.storage.state import Unreadable

log = logging.getLogger(__name__)

EVENT_BYTES = 250  # about what one takes in the file
EVENTS_SHARE = 0.25  # of the file, so that a flapping link does not push out the incidents
SUMMARIES_SHARE = 0.5
FAILOVERS_SHARE = 0.05
DELETED_AT_ONCE = 10
_COLUMNS = ("id", "deployment", "rule", "severity", "summary", "started_at", "ended_at")

T = TypeVar("T")


class DamagedRecord(Exception):
    """The rest of the file may be sound."""


class HistoryTables:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._ages = Ages(database)
        self._nodes = NodeTable(database)
        self.summaries = SummaryTable(database, self._ages)
        self.failovers = FailoverTable(database, self._ages)

    def put(self, record: IncidentRecord, now: float | None = None) -> None:
        """`now` is Unix time, on the clock that dated the record. Without it, it counts as new."""
        data = msgspec.json.encode(record)
        if len(data) > LARGEST_RECORD:
            log.warning(
                "incident %s is larger than the limit of %d MiB, so its history is not updated",
                record.id,
                LARGEST_RECORD >> 20,
            )
            return
        summary = record.summary()
        row = *(getattr(summary, column) for column in _COLUMNS), zlib.compress(data)
        self.database.execute("REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._nodes.put(record.id, summary.nodes)
        if record.ended_at is not None:
            self._ages.note([record.ended_at], now)

    def add_events(self, events: Sequence[tuple[str, Event]], now: float | None = None) -> None:
        rows = ((name, event.time, msgspec.json.encode(event).decode()) for name, event in events)
        self.database.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?)", rows)
        self._ages.note((event.time for _, event in events), now)

    def get(self, incident_id: str) -> IncidentRecord | None:
        found = self.database.execute("SELECT record FROM incidents WHERE id = ?", (incident_id,))
        if (row := found.fetchone()) is None:
            return None
        unpacker = zlib.decompressobj()
        try:
            data = unpacker.decompress(row[0], LARGEST_RECORD + 1)
            if len(data) > LARGEST_RECORD or not unpacker.eof:
                raise DamagedRecord
            record = msgspec.json.decode(data, type=IncidentRecord)
        except (zlib.error, msgspec.MsgspecError, TypeError, UnicodeError, RecursionError):
            raise DamagedRecord from None
        findings, losses = map(_with_loss, record.findings), map(_with_loss, record.losses)
        return replace(record, findings=tuple(findings), losses=tuple(losses))

    def open_ids(self) -> list[str]:
        rows = self.database.execute("SELECT id FROM incidents WHERE ended_at IS NULL")
        return [incident_id for (incident_id,) in rows]

    def end_at_its_start(self, incident_id: str) -> None:
        """For one whose record is damaged."""
        update = "UPDATE incidents SET ended_at = started_at WHERE id = ?"
        self.database.execute(update, (incident_id,))

    def incidents(self, query: Query) -> list[IncidentSummary]:
        rows = self.database.execute(
            f"""
            SELECT {", ".join(_COLUMNS)} FROM incidents
            WHERE (started_at, id) < (?, ?) AND coalesce(ended_at >= ?, TRUE)
                AND coalesce(deployment = ?, TRUE)
            ORDER BY started_at DESC, id DESC LIMIT ?
            """,
            (*(query.after or (float("inf"), "")), query.since, query.deployment, query.limit),
        )
        found = _checked(
            [dict(zip(_COLUMNS, row, strict=True)) for row in rows], list[IncidentSummary]
        )
        if not query.with_nodes:
            return found
        nodes = self._nodes.of([each.id for each in found])
        return [replace(e, nodes=nodes.get(e.id) or self.nodes_of(e.id)) for e in found]

    def nodes_of(self, incident_id: str) -> tuple[str, ...]:
        with suppress(DamagedRecord):
            if record := self.get(incident_id):
                return record.summary().nodes
        return ()

    def incidents_of(self, rule: str, since: float) -> list[IncidentSummary]:
        """Those that began since then, oldest first."""
        rows = self.database.execute(
            f"SELECT {', '.join(_COLUMNS)} FROM incidents WHERE started_at >= ? AND rule = ? "
            "ORDER BY started_at",
            (since, rule),
        )
        return _checked(
            [dict(zip(_COLUMNS, row, strict=True)) for row in rows], list[IncidentSummary]
        )

    def events(self, query: Query) -> list[PastEvent]:
        rows = self.database.execute(
            """
            SELECT number, deployment, event FROM events
            WHERE number < ? AND coalesce(time >= ?, TRUE) AND coalesce(deployment = ?, TRUE)
            ORDER BY number DESC LIMIT ?
            """,
            (query.after[0] if query.after else 2**62, query.since, query.deployment, query.limit),
        )
        try:
            return [
                PastEvent(number, _checked(name, str), msgspec.json.decode(text, type=Event))
                for number, name, text in rows
            ]
        except (msgspec.MsgspecError, TypeError):
            raise Unreadable("is damaged (an event cannot be read)") from None

    def prune(self, max_age: float, most_bytes: int) -> None:
        """Open incidents always stay."""
        run = self.database.execute
        expired = self._ages.take_expired(max_age)
        self.summaries.prune(expired, most_bytes * SUMMARIES_SHARE)
        self.failovers.prune(expired, most_bytes * FAILOVERS_SHARE)
        for span in expired:
            run("DELETE FROM incidents WHERE ended_at >= ? AND ended_at < ?", span)
            run("DELETE FROM events WHERE time >= ? AND time < ?", span)
        most_events = int(most_bytes * EVENTS_SHARE / EVENT_BYTES)
        run(
            "DELETE FROM events WHERE number <= (SELECT max(number) FROM events) - ?",
            (most_events,),
        )
        for deletion in (
            "DELETE FROM incidents WHERE id IN "
            "(SELECT id FROM incidents WHERE ended_at NOT NULL ORDER BY ended_at LIMIT ?)",
            "DELETE FROM events WHERE number < (SELECT min(number) FROM events) + ?",
        ):
            while self._bytes_used() > most_bytes:
                if not run(deletion, (DELETED_AT_ONCE,)).rowcount:
                    break

    def _bytes_used(self) -> int:
        pages, free, size = (
            self.database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)


def _with_loss(finding: PastFinding) -> PastFinding:
    """A record that was stored without `loss` and `size` has the same facts in its evidence."""
    evidence = finding.evidence
    writes = evidence.get("lost_writes")
    if finding.loss is not None or not isinstance(writes, int | float):
        return finding
    loss = LostWrites(str(evidence.get("old_master", "")), bool(evidence.get("recoverable")))
    return replace(finding, size=writes, loss=loss)


def _checked(value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise Unreadable("is damaged (a row cannot be read)") from None
