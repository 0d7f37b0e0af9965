"""The history's work on disk. It runs in threads, one at a time, and may block for any time."""

import errno
import logging
import sqlite3
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from redismon.config.schema import Retention
from redismon.facts.events import Event
from redismon.facts.failovers import Failover
from redismon.facts.quantities import MIB
from redismon.report.history import RECENT_INCIDENTS, IncidentRecord, IncidentSummary, Query
from redismon.report.summaries import FleetSummary
from redismon.service.history.keeping import ended, joined
from redismon.storage import history_file
from redismon.storage.history_tables import DamagedRecord, HistoryTables
from redismon.storage.state import Unreadable

log = logging.getLogger(__name__)

MOST_IN_MEMORY = 16 * MIB

T = TypeVar("T")
Earlier = dict[str, IncidentRecord | None]  # by id: what an earlier run had stored of it


class WriteBatch(NamedTuple):
    records: Sequence[IncidentRecord]
    events: Sequence[tuple[str, Event]]
    earlier: Mapping[str, IncidentRecord | None]
    open_ids: Collection[str]
    retention: Retention
    now: float | None = None  # Unix time, unless the clock was set while some of them waited
    hours: Sequence[FleetSummary] = ()
    failovers: Sequence[tuple[str, Failover]] = ()


class Written(NamedTuple):
    earlier: Earlier  # for the records that were new to this run
    recent: list[IncidentSummary]


class Disk:
    def __init__(self, locate: Callable[[], Path | None] | None) -> None:
        """`locate` gives the file, or None while there is none. Without it, memory is used."""
        self.set_aside: list[str] = []  # a sentence for each file that could not be used
        self._locate = locate
        self._lock = threading.Lock()
        self._tables: HistoryTables | None = None
        self._opened: tuple[Path, int] | None = None
        self._has_closed_others = False
        self._nodes: dict[str, tuple[str, ...]] = {}  # of the recent incidents that have ended

    def use(self, work: Callable[[HistoryTables], T]) -> T:
        """As one transaction. A file that turns out to be unusable gives way to a new one."""
        with self._lock:
            path = self._locate() if self._locate else None
            if self._locate and path is None:
                raise OSError(errno.ENOENT, "the state directory cannot be used")
            try:
                return self._attempt(path, work)
            except Unreadable as error:
                if path is None:
                    raise
                aside = history_file.set_aside(path)
                self.set_aside.append(f"{path} {error}; it is kept as {aside.name}")
                log.error("%s, and a new history file is started", self.set_aside[-1])
            return self._attempt(path, work)

    def _attempt(self, path: Path | None, work: Callable[[HistoryTables], T]) -> T:
        try:
            tables = self._open(path)
            with tables.database:
                return work(tables)
        except (sqlite3.Error, Unreadable) as error:
            if path is not None:
                self._close()
            if isinstance(error, sqlite3.Error) and history_file.is_damage(error):
                raise Unreadable(f"is damaged ({error})") from None
            raise

    def _open(self, path: Path | None) -> HistoryTables:
        if path is not None and self._opened != _identity(path):
            self._close()  # it was removed or replaced, and writes to it would be lost
        if self._tables is None:
            self._tables = HistoryTables(history_file.connect(path))
            self._opened = _identity(path) if path else None
            self._has_closed_others = False
        return self._tables

    def _close(self) -> None:
        tables, self._tables = self._tables, None
        if tables is not None:
            tables.database.close()

    def close(self) -> None:
        with self._lock:
            self._close()

    def write(self, batch: WriteBatch) -> Written:
        return self.use(lambda tables: self._write(tables, batch))

    def _write(self, tables: HistoryTables, batch: WriteBatch) -> Written:
        found: Earlier = {}
        for record in batch.records:
            if record.id not in batch.earlier:
                found[record.id] = None
                with suppress(DamagedRecord):
                    found[record.id] = tables.get(record.id)
            tables.put(
                joined(batch.earlier.get(record.id) or found.get(record.id), record), batch.now
            )
        tables.add_events(batch.events, batch.now)
        tables.summaries.put(batch.hours, batch.now)
        tables.failovers.put(batch.failovers, batch.now)
        if not self._has_closed_others:
            _close_others(tables, batch.open_ids)
            self._has_closed_others = True
        limit = batch.retention.max_size
        most_bytes = limit if self._locate else min(limit, MOST_IN_MEMORY)
        tables.prune(batch.retention.max_age, most_bytes)
        return Written(found, self._recent(tables))

    def _recent(self, tables: HistoryTables) -> list[IncidentSummary]:
        """Only a whole record names the nodes, so each is read once, when it no longer changes."""
        recent = tables.incidents(Query(RECENT_INCIDENTS))
        self._nodes = {
            each.id: self._nodes[each.id] if each.id in self._nodes else tables.nodes_of(each.id)
            for each in recent
            if each.ended_at is not None
        }
        return [replace(each, nodes=self._nodes.get(each.id, ())) for each in recent]


def _close_others(tables: HistoryTables, open_ids: Collection[str]) -> None:
    """Those that a dead daemon left open, and that its saved state did not bring back."""
    for name in tables.open_ids():
        if name not in open_ids:
            try:
                if record := tables.get(name):
                    tables.put(ended(record, record.seen_at, "unwatched"))
            except DamagedRecord:
                tables.end_at_its_start(name)


def _identity(path: Path) -> tuple[Path, int] | None:
    return (path, path.stat().st_ino) if path.exists() else None
