"""What became of one link, as the log of either end tells it."""

from msgspec.structs import replace

from redismon.explain.deployment import PastedDeployment
from redismon.explain.diagnoses import CAUSES
from redismon.explain.log_lines import LogLine
from redismon.explain.messages.kinds import Message
from redismon.explain.runs import LineTally, LongestRun, are_near, elapsed
from redismon.explain.stated import stated_in
from redismon.facts.events import EventKind
from redismon.facts.history import History
from redismon.facts.info import Info
from redismon.facts.logged import Outage
from redismon.facts.sample import Sample
from redismon.rules import full_resync_loop, link_flapping
from redismon.snapshot.link import Link

_LOOP, _FLAP = full_resync_loop.Settings(), link_flapping.Settings()
SAME_BREAK = 0.5  # seconds within which two connections of one link are lost


class LinkStory:
    def __init__(self) -> None:
        self._syncs = LongestRun(
            EventKind.FULL_SYNC_STARTED, _LOOP.count, _LOOP.max_gap, _LOOP.quiet
        )
        self._breaks = LongestRun(EventKind.PARTIAL_SYNC, _FLAP.count, _FLAP.window, _FLAP.quiet)
        self._failures: LineTally | None = None  # since it was last up
        self._most_failures: LineTally | None = None
        self.sync: LogLine | None = None  # the start of the full sync under way
        self.outage: LineTally | None = None
        self.up = False
        # A restart, a failover or a new replica calls for the next sync.
        self.expected = False
        self.cause: LogLine | None = None  # of the outage
        self.losses: dict[Message | None, LogLine] = {}  # the lines that reported the outage
        self._loop_cause: LogLine | None = None
        self._longest_outage: tuple[float, LineTally] | None = None

    def blame(self, line: LogLine) -> None:
        if self.cause is not None and not are_near(self.cause, line):
            self.cause = None
        if line.fault and (self.cause is None or _vagueness(line) <= _vagueness(self.cause)):
            # Of two lines for one cause, the one that states the reason is kept.
            is_the_same = self.cause is not None and self.cause.fault == line.fault
            if not is_the_same or not _follows_a_reason(self.cause, line):
                self.cause = line

    def lost(self, line: LogLine) -> None:
        """A link can only be lost again after it came back, even if those lines were left out."""
        before = self.losses.get(line.message)
        pause = elapsed(before, line) if before else None
        is_again = before is not None and (pause is None or pause >= SAME_BREAK)
        if is_again and self.outage and self.sync is None:
            self._breaks.add(self.outage.first)
            self.outage = self.cause = None
            self.expected = False
            self.losses.clear()
        self.losses[line.message] = line
        self.broke(line)

    def broke(self, line: LogLine) -> None:
        self.blame(line)
        if self.sync is not None:
            self.sync_failed(line)
        self.up = False
        self.outage = self.outage or LineTally(line)
        self.outage.add(line)

    def sync_begun(self, line: LogLine) -> None:
        self.sync, self.up = self.sync or line, False

    def sync_failed(self, line: LogLine) -> None:
        failures = self._failures = self._failures or LineTally(line)
        failures.add(line, self.sync)
        if self._most_failures is None or failures.count >= self._most_failures.count:
            self._most_failures = failures
        self._syncs.add(self.sync or line)
        self._blame_the_loop(line)
        self.sync, self.expected = None, False

    def sync_finished(self, line: LogLine) -> None:
        if self.up:
            return
        if not self.expected:
            self._syncs.add(self.sync or line)
            self._blame_the_loop(line)
        self._came_up(line)

    def _blame_the_loop(self, line: LogLine) -> None:
        earlier = self._loop_cause
        self._loop_cause = self.cause or (earlier if earlier and are_near(earlier, line) else None)

    def resumed(self, line: LogLine) -> None:
        if not self.expected:
            self._breaks.add(line, self.outage.first if self.outage else None)
        self._came_up(line)

    def _came_up(self, line: LogLine) -> None:
        self.released(line)
        self._failures, self.up, self.expected = None, True, False

    def released(self, line: LogLine) -> None:
        """The link was given up on purpose, or by a failover."""
        lasted = elapsed(self.outage.first, line) if self.outage else None
        longest = self._longest_outage
        if self.outage and lasted and (longest is None or lasted >= longest[0]):
            self.outage.add(line)
            self._longest_outage = lasted, self.outage
        self.outage = self.cause = self.sync = None
        self.up, self.expected = False, True
        self.losses.clear()

    def tell(self, deployment: PastedDeployment, upstream: str, replica: str, end: LogLine) -> Link:
        """Call it once, at the end of the log. Gives the deployment the upstream and the lines."""
        if self.sync is not None and not self.expected:
            self._syncs.add(self.sync)
        elif self.outage is not None and not self.expected:
            self._breaks.add(self.outage.first)
        events = {
            EventKind.FULL_SYNC_STARTED: self._syncs.events(upstream, replica),
            EventKind.PARTIAL_SYNC: self._breaks.events(upstream, replica),
        }
        sample = Sample(deployment.snapshot.now, Info(), None)
        deployment.add(upstream, current=sample, history=History(events=events))
        failures = self._most_failures
        if loop := failures if failures and failures.count > 1 else self._syncs.longest:
            deployment.lines["full_resync_loop"] = replace(
                loop.lines(self._loop_cause), stated=stated_in(self._loop_cause)
            )
        if self._breaks.longest:
            deployment.lines["link_flapping"] = self._breaks.longest.lines()
        link = Link(
            upstream=upstream,
            replica=replica,
            state="online" if self.up else "unknown",
            failed_syncs=failures.count if failures else 0,
            resync_fault=self._loop_cause.fault if self._loop_cause else None,
        )
        if self.outage is not None:
            lines = replace(self.outage.lines(self.cause, self.sync), stated=stated_in(self.cause))
            deployment.lines["link_down"] = deployment.lines["replica_missing"] = lines
            seconds = elapsed(self.outage.first, end)
            fault = self.cause.fault if self.cause else None
            return replace(link, outage=Outage(seconds or None, fault, self.sync is not None))
        if self._longest_outage is not None:
            lasted, outage = self._longest_outage
            deployment.lines["link_down"] = outage.lines()
            return replace(link, outage=Outage(lasted, has_ended=True))
        return link


def _vagueness(line: LogLine) -> int:
    row = CAUSES.get(line.fault or "")
    return row.vagueness if row else 0


def _follows_a_reason(earlier: LogLine | None, line: LogLine) -> bool:
    is_another = earlier is not None and earlier.message is not line.message
    return is_another and not stated_in(line) and bool(stated_in(earlier))
