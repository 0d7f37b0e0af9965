"""`check --watch`: a live view on a terminal, and a log of changes anywhere else."""

import asyncio
import os
import signal
import termios
import time
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Protocol, TextIO

from redismon.output.findings_text import FindingsText
from redismon.output.headline import headline_of
from redismon.output.recent import Happening, RecentEvents, show_events
from redismon.output.screen import Screen, is_terminal
from redismon.output.topology_text import show_topology
from redismon.output.trends import Trends
from redismon.output.watch_text import cells_of, frame, show_headline
from redismon.report.changes import firing_in
from redismon.report.result import DeploymentReport, Report, Status
from redismon.waiting import wait_at_most

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
REDRAW_SECONDS = 1.0
MOST_LOGGED_EVENTS = 200  # between two updates of the log
ENTER = "\x1b[?1049h\x1b[?25l"  # the alternate screen, without a cursor
LEAVE = "\x1b[?25h\x1b[?1049l"


class Running(Protocol):
    @property
    def ready(self) -> bool: ...

    @property
    def stalled(self) -> bool: ...

    def report(self) -> Report: ...

    async def run(self) -> None: ...


class Watch:
    def __init__(self, stream: TextIO, interval: float, *, full_tree: bool = False) -> None:
        self._stream = stream
        self._full_tree = full_tree
        self._trends = Trends(step=interval)
        self._stopping = False
        self._wake = asyncio.Event()
        self._logged_state: Hashable = None
        self._logged_events: list[Happening] = []

    def note(self, report: DeploymentReport) -> None:
        self._trends.note(report)

    async def follow(self, monitor: Running) -> Status:
        """Show the monitor's reports until a signal says to stop. Gives the last status."""
        live = is_terminal(self._stream)
        polling = asyncio.create_task(monitor.run())
        polling.add_done_callback(lambda _: self._stop())
        try:
            with self._signals(), ExitStack() as terminal:
                if live:
                    self._take_over(terminal)
                while not self._stopping:
                    (self._draw if live else self._log_changes)(monitor)
                    await wait_at_most(self._wake, REDRAW_SECONDS)
                    self._wake.clear()
        finally:
            polling.cancel()
            with suppress(asyncio.CancelledError):
                await polling
        if live:
            with suppress(OSError):  # after a hang-up, there is no terminal
                self._print(monitor.report(), monitor.stalled)
        return Status.UNKNOWN if monitor.stalled else monitor.report().status

    def _stop(self) -> None:
        self._stopping = True
        self._wake.set()

    @contextmanager
    def _signals(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, self._stop)
        loop.add_signal_handler(signal.SIGWINCH, self._wake.set)
        try:
            yield
        finally:
            for number in (*STOP_SIGNALS, signal.SIGWINCH, signal.SIGTSTP):
                loop.remove_signal_handler(number)

    def _take_over(self, terminal: ExitStack) -> None:
        def suspend() -> None:
            terminal.close()
            os.kill(os.getpid(), signal.SIGSTOP)
            terminal.enter_context(_whole_window(self._stream))
            self._wake.set()

        terminal.enter_context(_whole_window(self._stream))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTSTP, suspend)

    def _draw(self, monitor: Running) -> None:
        blank = Screen.fitting(self._stream)
        columns, rows = os.get_terminal_size(self._stream.fileno())
        blank.width = width = columns or 80
        if monitor.ready or monitor.stalled:
            lines = frame(
                blank,
                rows or 24,
                monitor.report(),
                self._trends,
                now=time.time(),
                stalled=monitor.stalled,
                full_tree=self._full_tree,
            )
        else:
            lines = ["Waiting for the first polls..."]
        # Overwriting does not flicker as clearing does. On a full row, erasing takes the last cell.
        ended = (line + "\x1b[K" * (not line or cells_of(line) % width > 0) for line in lines)
        self._write("\x1b[H" + "\n".join(ended) + "\x1b[J")

    def _log_changes(self, monitor: Running) -> None:
        if not (monitor.ready or monitor.stalled):
            return
        report = monitor.report()
        recent = RecentEvents(MOST_LOGGED_EVENTS)
        for deployment in report.deployments:
            recent.add(deployment)
        new = [each for each in reversed(recent.newest_first) if each not in self._logged_events]
        self._logged_events = recent.newest_first
        screen = Screen.fitting(self._stream)
        show_events(screen, new, time.time(), several=len(report.deployments) > 1)
        self._write(screen.text())
        state = monitor.stalled, headline_of(report).word, _state_of(report)
        if state != self._logged_state:
            self._logged_state = state
            self._write(time.strftime("--- %Y-%m-%dT%H:%M:%SZ\n", time.gmtime()))
            self._print(report, monitor.stalled)
            self._write("\n")

    def _print(self, report: Report, stalled: bool) -> None:
        screen = Screen.fitting(self._stream)
        show_headline(screen, report, now=time.time(), stalled=stalled)
        if not stalled:
            show_topology(screen, report, full_tree=self._full_tree)
            findings = FindingsText(screen, report, full_lists=self._full_tree)
            findings.show_findings()
            findings.show_unchecked()
        self._write(screen.text())

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def _state_of(report: Report) -> Hashable:
    """What a reader of the log wants to hear of: not the figures, which change at every poll."""
    return tuple(
        (
            deployment.status,
            frozenset((f.id, f.severity) for f in firing_in(deployment).values()),
            frozenset((node.address, node.role, node.up) for node in deployment.nodes),
            frozenset((link.upstream, link.replica, link.state) for link in deployment.links),
        )
        for deployment in report.deployments
    )


@contextmanager
def _whole_window(stream: TextIO) -> Iterator[None]:
    """Keys are not echoed meanwhile, and do not reach the shell afterwards."""
    before = termios.tcgetattr(stream)
    silent = list(before)
    silent[3] &= ~termios.ECHO
    termios.tcsetattr(stream, termios.TCSANOW, silent)
    try:
        print(ENTER, end="", file=stream, flush=True)
        yield
    finally:
        with suppress(OSError, termios.error):
            print(LEAVE, end="", file=stream, flush=True)
            termios.tcsetattr(stream, termios.TCSAFLUSH, before)
