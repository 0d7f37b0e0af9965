"""What became of one link, as the log of either end tells it."""

from collections.abc import Iterator

from redismon.explain.advice import CAUSES, DO_NOT_PROMOTE, READ_BOTH_LOGS, Cause
from redismon.explain.claims import Claim, sentence
from redismon.explain.log_lines import Fact
from redismon.explain.streak import Streak, Tally, elapsed
from redismon.facts.events import EventKind
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules import full_resync_loop, link_down, link_flapping

FAILURES_OF_A_LOOP = 2
_LOOP, _FLAP, _DOWN = full_resync_loop.Settings(), link_flapping.Settings(), link_down.Settings()


class LinkStory:
    def __init__(self) -> None:
        started, gap = EventKind.FULL_SYNC_STARTED, _LOOP.max_gap
        self._syncs = Streak(started, _LOOP.count, gap, _LOOP.quiet)
        self._failures = Streak(started, FAILURES_OF_A_LOOP, float("inf"), float("inf"))
        self._breaks = Streak(EventKind.PARTIAL_SYNC, _FLAP.count, _FLAP.window, _FLAP.quiet)
        self.sync: Fact | None = None  # the start of the full sync under way
        self.outage: Tally | None = None
        self.up = False
        # A restart, a failover or a new replica calls for the next sync.
        self.expected = False
        self._cause: Fact | None = None  # of the outage
        self._loop_cause: Fact | None = None
        self._longest_outage: tuple[float, Tally] | None = None

    @property
    def has_cause(self) -> bool:
        return self._cause is not None

    def blame(self, fact: Fact) -> None:
        new, old = _cause_of(fact), _cause_of(self._cause)
        if new and (old is None or old.vague or not new.vague):
            self._cause = fact

    def broke(self, fact: Fact) -> None:
        self.blame(fact)
        if self.sync is not None:
            self.sync_failed(fact)
        self.up = False
        self.outage = self.outage or Tally(fact)
        self.outage.add(fact)

    def sync_begun(self, fact: Fact) -> None:
        self.sync, self.up = self.sync or fact, False

    def sync_failed(self, fact: Fact) -> None:
        self._failures.add(fact, self.sync)
        self._syncs.add(self.sync or fact)
        self._loop_cause = self._cause or self._loop_cause
        self.sync, self.expected = None, False

    def sync_finished(self, fact: Fact) -> None:
        if self.up:
            return
        if not self.expected:
            self._syncs.add(self.sync or fact)
            self._loop_cause = self._cause or self._loop_cause
        self._came_up(fact)

    def resumed(self, fact: Fact) -> None:
        if not self.expected:
            self._breaks.add(fact, self.outage.first if self.outage else None)
        self._came_up(fact)

    def _came_up(self, fact: Fact) -> None:
        self._end_outage(fact)
        self._failures.interrupt()
        self.sync, self.up, self.expected = None, True, False

    def released(self, fact: Fact) -> None:
        """The link was given up on purpose, or by a failover."""
        self._end_outage(fact)
        self.sync, self.up, self.expected = None, False, True

    def _end_outage(self, fact: Fact) -> None:
        lasted = elapsed(self.outage.first, fact) if self.outage else None
        longest = self._longest_outage[0] if self._longest_outage else _DOWN.resync_wait
        if self.outage and lasted and lasted >= longest:
            self.outage.add(fact)
            self._longest_outage = lasted, self.outage
        self.outage = self._cause = None

    def claims(
        self, who: str, node: str | None, replica: str | None, end: Fact, *, own_log: bool
    ) -> Iterator[Claim]:
        """Call it once, at the end of the log. `own_log` is true for the replica's."""
        if self.sync is not None and not self.expected:
            self._syncs.add(self.sync)
        if self.outage is not None and self.sync is None and not self.expected:
            self._breaks.add(self.outage.first)
        names = sentence(who), node, replica
        loop, flapping = self._loop(*names), self._flapping(*names)
        yield from filter(None, (loop, flapping))
        if self.outage is not None:
            between_flaps = flapping and self._cause is None
            if not between_flaps or (elapsed(self.outage.first, end) or 0) >= _DOWN.for_:
                yield self._still_down(*names, self.outage, end, own_log, loop)
        elif self._longest_outage and own_log and not loop:
            lasted, outage = self._longest_outage
            summary = f"{names[0]} went without its link for {format_seconds(lasted)}; that ended."
            evidence = {"down_seconds": lasted}
            yield Claim(
                "link_down", Severity.INFO, summary, outage.quotes, (), evidence, node, replica,
                outage.first.date,
            )  # fmt: skip

    def _loop(self, who: str, node: str | None, replica: str | None) -> Claim | None:
        failed = self._failures.found
        run = failed or self._syncs.found
        if run is None:
            return None
        cause = _cause_of(self._loop_cause)
        what = plural(run.count, "full sync")
        what = f"failed {what} in a row" if failed else f"began {what}"
        ending = " The last one in the log succeeded." if self.up else ""
        return Claim(
            "full_resync_loop",
            Severity.WARNING,
            f"{who} {what}{run.within}{f': {cause.reason}' if cause else ''}.{ending}",
            [*run.quotes, *([self._loop_cause.quote] if self._loop_cause else [])],
            cause.advice if cause else (READ_BOTH_LOGS,),
            {"full_syncs": run.count, "span_seconds": run.span},
            node,
            replica,
            run.first.date,
        )

    def _flapping(self, who: str, node: str | None, replica: str | None) -> Claim | None:
        run = self._breaks.found
        if run is None:
            return None
        return Claim(
            "link_flapping",
            Severity.WARNING,
            f"{who} lost its link {plural(run.count, 'time')}{run.within}, resuming from the "
            "backlog in between.",
            run.quotes,
            link_flapping.ADVICE,
            {"reconnects": run.count, "span_seconds": run.span},
            node,
            replica,
            run.first.date,
        )

    def _still_down(
        self,
        who: str,
        node: str | None,
        replica: str | None,
        outage: Tally,
        end: Fact,
        own_log: bool,
        loop: Claim | None,
    ) -> Claim:
        cause, seen_for = _cause_of(self._cause), elapsed(outage.first, end)
        # An unhurried resync is the link on its way back.
        mending = self.sync is not None and not loop and (seen_for or 0) < _DOWN.resync_wait
        later = f", {format_seconds(seen_for)} later," if seen_for and seen_for >= 1 else ""
        state = "a full sync is under way" if self.sync else "it is not back in sync"
        what = f"has no link to {node or 'its master'}" if own_log else "was disconnected"
        advice = cause.advice if cause else (READ_BOTH_LOGS,)
        return Claim(
            "link_down" if own_log else "replica_missing",
            Severity.INFO if mending else Severity.WARNING,
            f"{who} {what}{f': {cause.reason}' if cause else ''}. Where the log ends{later} "
            f"{state}.",
            [*outage.quotes, *(fact.quote for fact in (self._cause, self.sync) if fact)],
            (*advice, DO_NOT_PROMOTE),
            {"down_at_least_seconds": seen_for or None},
            node,
            replica,
            outage.first.date,
            loop,
        )


def _cause_of(fact: Fact | None) -> Cause | None:
    return CAUSES.get(fact.message.topic) if fact and fact.message else None
