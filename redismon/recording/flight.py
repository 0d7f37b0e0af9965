"""The daemon's flight recorder: saves the minutes around each alert, and names the file in it.

This half runs on the event loop and only decides. A thread does the packing and the writing.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from msgspec.structs import replace

from redismon.collect.monitor import Judged
from redismon.config.schema import Config, Recorder
from redismon.engine.core import Core
from redismon.facts.observations import Observation, Scrape
from redismon.recording.records import StepRecord, encode
from redismon.recording.retention import file_name
from redismon.recording.ring_buffer import QUEUE_SHARE, RingBuffers, Take
from redismon.recording.translate import start_record, step_lines
from redismon.report.changes import firing_in
from redismon.report.result import DeploymentReport, Finding, Severity
from redismon.storage.state import freeze

CHECKPOINTS = 5  # within `before`; a file starts at one, so up to this fraction earlier
LONGEST_TAKE = 5  # times `after`, however many alerts join it
CLOSING_TAKES = 3.0
PAGE_WAITS = 0.3  # at most, for its recording to be written, so that it can name the file
CHECKS_FILES_EVERY = 5.0
GIVES_WAY_FROM = 0.25  # of the queue's limit
GIVES_WAY_FOR = 0.005  # at most, in one step
KEEPS_FOR_ITSELF = 2  # times as long as the loop gave way, so that a slow disk cannot stall it
_OVERHEAD = 500  # bytes of a queued job or observation, besides its text


class _Entry(NamedTuple):
    """Where an alert is recorded."""

    take: Take
    step_at: float

    @property
    def is_written(self) -> bool:
        return self.take.holds(self.step_at)

    @property
    def is_awaited(self) -> bool:
        return not (self.is_written or self.take.has_failed or self.take.is_deleted)

    @property
    def went_to_a_deleted_file(self) -> bool:
        return self.take.is_deleted and self.take.written_to < self.step_at


@dataclass
class _Recorded:
    core: Core | None = None  # None: the buffer has a hole, and must start again
    checkpoint_at: float = 0.0
    take: Take | None = None
    entries: dict[str, _Entry] = field(default_factory=dict)  # by the id of each firing alert
    checked_at: float = 0.0
    waits_until: float = 0.0
    held: Callable[[], None] | None = None  # passes on a report that waits for its recording


class FlightRecorder:
    """Does nothing while the configuration has no `recorder`."""

    def __init__(self, config: Config) -> None:
        self._settings: Recorder | None = None
        self._buffers: RingBuffers | None = None
        self._watched: dict[str, _Recorded] = {}
        self._jobs: SimpleQueue[tuple[int, Callable[[], object], bool]] = SimpleQueue()
        # Each has one writer, so their difference needs no lock.
        self._queued = self._done = 0
        self._has_worked_off = threading.Event()
        self._gives_way_again_at = 0.0
        self.reconfigure(config)

    @property
    def saved(self) -> int:
        return self._buffers.saved if self._buffers else 0

    @property
    def failures(self) -> int:
        return self._buffers.failures if self._buffers else 0

    @property
    def fault(self) -> str | None:
        return self._buffers.fault if self._buffers and self._settings else None

    def reconfigure(self, config: Config) -> None:
        before, settings = self._settings, config.recorder
        self._settings = settings
        names = {each.name for each in config.deployments} if settings else set()
        for name in self._watched.keys() - names:
            _release(self._watched.pop(name))
        if settings and before and settings.directory != before.directory:
            for watched in self._watched.values():
                watched.take = None
        if latest := settings or before:
            if self._buffers is None:
                self._buffers = RingBuffers(latest)
                # A daemon thread, so that a disk that hangs cannot keep the process from ending.
                threading.Thread(target=self._work, args=(self._buffers,), daemon=True).start()
            self._later(partial(self._buffers.configure, latest, names))

    def note(self, step: Judged) -> DeploymentReport:
        """The step's report, with each alert naming its recording once that is written."""
        settings, buffers, report = self._settings, self._buffers, step.report
        if settings is None or buffers is None:
            return report
        watched = self._watched.setdefault(report.name, _Recorded())
        firing = firing_in(report).values()
        watched.entries = entries = {
            f.id: entry
            for f in firing
            if (entry := watched.entries.get(f.id)) and not entry.went_to_a_deleted_file
        }
        new = [f.id for f in firing if f.severity != Severity.INFO and f.id not in entries]
        limit = settings.max_memory * QUEUE_SHARE
        if GIVES_WAY_FROM * limit < self._backlog <= limit:
            self._give_way()
        if self._backlog > limit:
            if watched.core is not None:
                buffers.fell_behind()
            watched.core = None
        else:
            self._record(step, watched, new, settings, buffers)
        return _naming(report, entries)

    @property
    def _backlog(self) -> int:
        return self._queued - self._done

    def _give_way(self) -> None:
        """Lets the thread run alone for a moment.

        It gives up the interpreter's lock for each system call and each packing, and a busy loop
        then keeps the lock for 5 ms. In a storm, it would fall behind until steps are dropped.
        """
        began = time.monotonic()
        self._has_worked_off.clear()
        if self._backlog and began >= self._gives_way_again_at:
            self._has_worked_off.wait(GIVES_WAY_FOR)
            ended = time.monotonic()
            self._gives_way_again_at = ended + KEEPS_FOR_ITSELF * min(ended - began, GIVES_WAY_FOR)

    def pass_on(self, report: DeploymentReport, pager: Callable[[DeploymentReport], None]) -> None:
        """A webhook hears of a page only once, so the page waits a moment for its recording."""
        watched = self._watched.get(report.name)
        if watched is None:
            pager(report)
            return
        _release(watched)
        if not _must_wait(watched):
            pager(_naming(report, watched.entries))
            return
        watched.held = held = lambda: pager(_naming(report, watched.entries))

        def check() -> None:
            if watched.held is held and _must_wait(watched):
                asyncio.get_running_loop().call_later(0.03, check)
            elif watched.held is held:
                _release(watched)

        check()

    def _record(
        self,
        step: Judged,
        watched: _Recorded,
        new: list[str],
        settings: Recorder,
        buffers: RingBuffers,
    ) -> None:
        name, now, wall = step.report.name, step.now, step.report.evaluated_at
        follows_on, watched.core = watched.core is step.core, step.core
        if follows_on:
            seen = step.observations
            self._later(
                lambda: buffers.step(name, now, step_lines(name, seen, now, wall)), _size(seen)
            )
        if watched.entries and now - watched.checked_at >= CHECKS_FILES_EVERY:
            watched.checked_at = now
            for each in {id(e.take): e.take for e in watched.entries.values()}.values():
                self._later(each.check)
        if watched.take and (now > watched.take.until or watched.take.has_failed):
            watched.take = None
            self._later(partial(buffers.finish, name))
        opens = bool(new) and watched.take is None
        if opens or not follows_on or now - watched.checkpoint_at > settings.before / CHECKPOINTS:
            watched.checkpoint_at = now
            state = bytes(freeze(step.core.memory))
            deployment, interval = step.core.deployment, step.interval

            def checkpoint() -> None:
                lines = encode(
                    start_record(deployment, interval, state), StepRecord(name, now, wall)
                )
                buffers.checkpoint(name, now, lines, follows_on)

            self._later(checkpoint, len(state), trim=not opens)
        if opens:
            watched.take = Take(settings.directory / file_name(name, wall), now, now)
            self._later(partial(buffers.save, name, watched.take))
        if new and (take := watched.take):
            take.until = min(now + settings.after, take.began + LONGEST_TAKE * settings.after)
            watched.entries.update(dict.fromkeys(new, _Entry(take, now)))
            watched.waits_until = time.monotonic() + PAGE_WAITS

    async def close(self) -> None:
        if self._buffers is not None:
            self._settings = None
            self._later(self._buffers.finish_all)
            await self.catch_up(CLOSING_TAKES)

    async def catch_up(self, patience: float) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + patience
        while self._done < self._queued and loop.time() < deadline:
            await asyncio.sleep(0.01)

    def _later(self, job: Callable[[], object], size: int = 0, *, trim: bool = True) -> None:
        self._queued += size + _OVERHEAD
        self._jobs.put((size + _OVERHEAD, job, trim))

    def _work(self, buffers: RingBuffers) -> None:
        while True:
            size, job, trim = self._jobs.get()
            try:
                job()
                if trim:
                    buffers.trim()
            except Exception as error:
                buffers.failed(error)
            if is_last := self._jobs.empty():
                buffers.caught_up()
            self._done += size
            if is_last:
                self._has_worked_off.set()


def _must_wait(watched: _Recorded) -> bool:
    is_awaited = any(entry.is_awaited for entry in watched.entries.values())
    return is_awaited and time.monotonic() < watched.waits_until


def _release(watched: _Recorded) -> None:
    held, watched.held = watched.held, None
    if held is not None:
        held()


def _size(observations: list[Observation]) -> int:
    replies = (
        r for each in observations if isinstance(each, Scrape) for r in each.replies.values()
    )
    return _OVERHEAD * len(observations) + sum(len(r) for r in replies if isinstance(r, str))


def _naming(report: DeploymentReport, entries: dict[str, _Entry]) -> DeploymentReport:
    if not entries:
        return report

    def named(finding: Finding, alert_id: str | None = None) -> Finding:
        entry = entries.get(alert_id or finding.id)
        if entry is None or not entry.is_written:
            return finding
        return replace(finding, evidence={**finding.evidence, "recording": str(entry.take.path)})

    return replace(
        report,
        findings=tuple(map(named, report.findings)),
        pages=tuple(
            replace(
                page,
                finding=named(page.finding, page.lead),
                effects=tuple(map(named, page.effects)),
            )
            for page in report.pages
        ),
    )
