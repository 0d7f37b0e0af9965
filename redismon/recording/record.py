"""Polls as the daemon does, and writes each step to a recording."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from redismon.collect.monitor import Judged, Monitor
from redismon.config.schema import Config
from redismon.errors import UserError
from redismon.facts.observations import Scrape
from redismon.recording.records import End, encode
from redismon.recording.translate import start_record, step_lines
from redismon.recording.writer import Writer, pack
from redismon.report.result import DeploymentReport
from redismon.waiting import wait_at_most

# Steps that are written together pack better, and a crash loses them together.
LONGEST_HOLD = 5.0
SHORTEST_HOLD = 0.25


class Recording:
    def __init__(
        self, config: Config, on_report: Callable[[DeploymentReport], None] = lambda _: None
    ) -> None:
        self.polls = self.failed_polls = self.size = 0
        self._lines: list[bytes] = []
        self._started: set[str] = set()
        self.monitor = Monitor(config, on_report, on_judged=self._note)

    def _note(self, step: Judged) -> DeploymentReport:
        name = step.report.name
        if name not in self._started:
            self._started.add(name)
            self._lines.append(encode(start_record(step.core.deployment, step.interval)))
        self._lines.append(step_lines(name, step.observations, step.now, step.report.evaluated_at))
        polls = [each for each in step.observations if isinstance(each, Scrape)]
        self.polls += len(polls)
        self.failed_polls += sum(poll.failure is not None for poll in polls)
        return step.report

    async def run(self, path: Path, stop: asyncio.Event, on_open: Callable[[], object]) -> None:
        try:
            writer = Writer.extend(path, "record")
            try:
                on_open()
                await self._poll(writer, stop)
            finally:
                self.size = writer.size
                writer.close()
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None

    async def _poll(self, writer: Writer, stop: asyncio.Event) -> None:
        began = time.monotonic()
        polling = asyncio.create_task(self.monitor.run())
        try:
            while not stop.is_set() and not polling.done():
                hold = min(max((time.monotonic() - began) / 10, SHORTEST_HOLD), LONGEST_HOLD)
                await wait_at_most(stop, hold)
                await self._flush(writer)
        finally:
            polling.cancel()
            with suppress(asyncio.CancelledError):
                await polling
        self._lines.append(encode(End()))
        await self._flush(writer)

    async def _flush(self, writer: Writer) -> None:
        lines, self._lines = self._lines, []
        await asyncio.to_thread(lambda: writer.write(pack(b"".join(lines))))
