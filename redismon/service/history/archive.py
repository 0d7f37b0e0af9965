"""Stands between the event loop and the history's disk, so that nothing waits for that disk."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from redismon.config.schema import Retention
from redismon.facts.events import Event
from redismon.facts.failovers import Failover
from redismon.report.history import HistoryUnavailable, IncidentRecord, IncidentSummary
from redismon.report.summaries import FleetSummary
from redismon.service.history.disk import Disk, Earlier, WriteBatch, Written
from redismon.service.history.keeping import higher_peak, joined
from redismon.service.threads import in_thread
from redismon.storage.history_tables import DamagedRecord, HistoryTables
from redismon.storage.state import Unreadable
from redismon.waiting import wait_at_most

log = logging.getLogger(__name__)

# What may wait for the disk. Open incidents are in memory anyway, and do not count.
MOST_ENDED_WAITING = 1000
MOST_EVENTS_WAITING = 10_000
MOST_HOURS_WAITING = 200
MOST_FAILOVERS_WAITING = 10_000
MOST_READERS = 16
READ_TAKES = 2.0
WRITE_TAKES = 5.0  # after that it is reported, and still awaited
LAST_WRITE_TAKES = 1.0
RETRY_AFTER = 5.0
PRUNE_EVERY = 3600.0
SMALLEST_STEP = 60.0  # of the clock, that is worth noticing
NO_ANSWER = "the disk does not answer"

K = TypeVar("K")
T = TypeVar("T")


class Archive:
    def __init__(self, disk: Disk, retention: Retention) -> None:
        self.dropped = 0  # incidents and events for which there was no room to wait
        self._disk, self._retention = disk, retention
        self._failure: str | None = None
        self._failures = 0
        self._has_work = asyncio.Event()
        # By id, in the latest form that this run has given them.
        self._open: dict[str, IncidentRecord] = {}
        self._ended: dict[str, IncidentRecord] = {}  # and not yet stored
        self._changed: set[str] = set()  # of the open ones
        self._earlier: Earlier = {}
        self._events: list[tuple[str, Event]] = []
        self._hours: dict[float, FleetSummary] = {}  # by their start
        self._failovers: dict[tuple[str, str], Failover] = {}  # by deployment and id
        self._recent: list[IncidentSummary] = []  # as stored
        self._writing: asyncio.Task[None] | None = None
        self._readers = 0
        self._clock_offset = _clock_offset()
        self._has_said_full = False

    @property
    def is_ok(self) -> bool:
        return self._failure is None

    @property
    def open_count(self) -> int:
        return len(self._open)

    @property
    def failures(self) -> int:
        return self._failures + len(self._disk.set_aside)

    @property
    def fault(self) -> str | None:
        return self._failure or next(reversed(self._disk.set_aside), None)

    def reconfigure(self, retention: Retention) -> None:
        self._retention = retention
        self._has_work.set()

    def put(self, record: IncidentRecord) -> None:
        if record.ended_at is None:
            self._open[record.id] = record
            self._changed.add(record.id)
        else:
            self._open.pop(record.id, None)
            self._ended[record.id] = record
            if len(self._ended) > MOST_ENDED_WAITING:
                oldest = next(iter(self._ended))
                del self._ended[oldest]
                self._earlier.pop(oldest, None)
                self._drop(1)
        self._has_work.set()

    def add_events(self, deployment: str, events: Iterable[Event]) -> None:
        self._events += [(deployment, event) for event in events]
        if (excess := len(self._events) - MOST_EVENTS_WAITING) > 0:
            del self._events[MOST_EVENTS_WAITING:]
            self._drop(excess)
        self._has_work.set()

    def put_hour(self, hour: FleetSummary) -> None:
        self._queue(self._hours, hour.began, hour, MOST_HOURS_WAITING)

    def put_failover(self, deployment: str, failover: Failover) -> None:
        self._queue(self._failovers, (deployment, failover.id), failover, MOST_FAILOVERS_WAITING)

    def _queue(self, waiting: dict[K, T], key: K, record: T, most: int) -> None:
        waiting[key] = record
        if len(waiting) > most:
            del waiting[next(iter(waiting))]
            self._drop(1)
        self._has_work.set()

    def waiting_hours(self) -> list[FleetSummary]:
        return list(self._hours.values())

    def waiting_failovers(self) -> list[tuple[str, Failover]]:
        return [(name, failover) for (name, _), failover in self._failovers.items()]

    def _drop(self, count: int) -> None:
        if not self._has_said_full:
            log.error("the history's write queue is full, so some records are dropped")
        self.dropped, self._has_said_full = self.dropped + count, True

    def whole(self, record: IncidentRecord) -> IncidentRecord:
        return joined(self._earlier.get(record.id), record)

    def in_memory(self) -> Iterator[IncidentSummary]:
        """The latest of those stored, and then all that may be newer than what is stored."""
        yield from self._recent
        for record in (*self._ended.values(), *self._open.values()):
            earlier = self._earlier.get(record.id) or record
            yield record.summary(higher_peak(earlier.peak, record.peak))

    async def get(self, incident_id: str) -> IncidentRecord | None:
        if record := self._ended.get(incident_id):
            return self.whole(record)
        return await self.read(lambda tables: tables.get(incident_id))

    async def read(self, work: Callable[[HistoryTables], T]) -> T:
        """Raises HistoryUnavailable."""
        try:
            if self._readers >= MOST_READERS:
                raise TimeoutError
            self._readers += 1
            reading = in_thread(lambda: self._disk.use(work))
            reading.add_done_callback(self._reader_done)
            async with asyncio.timeout(READ_TAKES):
                return await asyncio.shield(reading)
        except DamagedRecord:
            raise HistoryUnavailable("the record of this incident is damaged") from None
        except (OSError, sqlite3.Error, Unreadable) as error:
            raise HistoryUnavailable(f"the history cannot be read: {_reason(error)}") from None

    def _reader_done(self, reading: asyncio.Future[T]) -> None:
        self._readers -= 1
        reading.exception()  # its reader may have given up, and asyncio would log that

    async def run(self) -> None:
        while True:
            self._writing = asyncio.create_task(self._write())
            if not (await asyncio.wait([self._writing], timeout=WRITE_TAKES))[0]:
                self._failed(TimeoutError())
                await asyncio.wait([self._writing])
            if self._failure is not None:
                await asyncio.sleep(RETRY_AFTER)
                continue
            await wait_at_most(self._has_work, PRUNE_EVERY)

    async def wait_for_endings(self) -> None:
        """Briefly. Saved state that drops an incident first would leave its end unknown."""
        waiting, until = set(self._ended), time.monotonic() + LAST_WRITE_TAKES
        while self.is_ok and not waiting.isdisjoint(self._ended) and time.monotonic() < until:
            await asyncio.sleep(0.01)

    async def close(self) -> None:
        try:
            async with asyncio.timeout(LAST_WRITE_TAKES):
                if self._writing is not None:
                    await self._writing
                await self._write()
                await in_thread(self._disk.close)
        except TimeoutError as error:
            self._failed(error)

    async def _write(self) -> None:
        self._has_work.clear()
        changed, self._changed = self._changed, set()
        records = [
            *self._ended.values(),
            *(self._open[each] for each in changed & self._open.keys()),
        ]
        events, earlier = list(self._events), dict(self._earlier)
        batch = WriteBatch(records, events, earlier, set(self._open), self._retention, self._now())
        batch = batch._replace(hours=self.waiting_hours(), failovers=self.waiting_failovers())
        try:
            written = await in_thread(lambda: self._disk.write(batch))
        except Exception as error:
            self._changed |= changed
            self._failed(error)
        else:
            self._note_written(batch, written)

    def _now(self) -> float | None:
        """Unix time, unless the clock has been set since the last write that succeeded."""
        return time.time() if abs(_clock_offset() - self._clock_offset) < SMALLEST_STEP else None

    def _note_written(self, batch: WriteBatch, written: Written) -> None:
        for record in batch.records:
            if self._ended.get(record.id) is record:
                del self._ended[record.id]
        self._earlier = {
            name: record
            for name, record in (self._earlier | written.earlier).items()
            if name in self._open or name in self._ended
        }
        del self._events[: len(batch.events)]
        for hour in batch.hours:
            if self._hours.get(hour.began) is hour:
                del self._hours[hour.began]
        for name, failover in batch.failovers:
            if self._failovers.get((name, failover.id)) is failover:
                del self._failovers[name, failover.id]
        self._recent = written.recent
        if not (self._ended or self._events):
            self._clock_offset = _clock_offset()
        if self._failure is not None:
            log.info("the history is written again")
        self._failure, self._has_said_full = None, False

    def _failed(self, error: Exception) -> None:
        failure = f"cannot write the history: {_reason(error)}"
        if failure != self._failure:
            log.error("%s; monitoring goes on, and new incidents wait in memory", failure)
        self._failure = failure
        self._failures += 1


def _clock_offset() -> float:
    return time.time() - time.monotonic()


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return error.strerror or NO_ANSWER
    if isinstance(error, Unreadable):
        return f"it {error}"
    return str(error) if isinstance(error, sqlite3.Error) else f"a bug ({type(error).__name__})"
