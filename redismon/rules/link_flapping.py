"""A link keeps breaking and resuming."""

from redismon.facts.events import EventKind, count_of, span_of
from redismon.facts.quantities import Duration, PositiveCount
from redismon.facts.recurrence import latest_run, quiet_needed
from redismon.facts.unknown import above
from redismon.report.result import Severity
from redismon.report.units import plural
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    only_if,
)
from redismon.rules.wording import over
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot, links

ADVICE = (
    "Read both servers' logs. Look for packet loss, a proxy's idle timeout, or a repl-timeout "
    "that is not much longer than repl-ping-replica-period.",
    "A disconnection that is longer than the backlog covers causes a full sync.",
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    count: PositiveCount = 3
    window: Duration = 300.0
    quiet: Duration = 30.0


def evaluate(link: Link, snapshot: Snapshot, settings: Settings) -> Verdict:
    upstream = snapshot.nodes[link.upstream]
    if upstream.current is None:
        return WAITING
    resumed = upstream.history.of_kind(EventKind.PARTIAL_SYNC)
    own = [event for event in resumed if event.replica == link.replica and not event.expected]
    run = latest_run(own, settings.count, settings.window, settings.quiet)
    if len(run) < settings.count:
        return CLEAR
    if above(upstream.seconds_since(run[-1]), quiet_needed(run, settings.quiet)):
        return CLEAR
    count, span = count_of(run), span_of(run)
    is_slowing = run[-1].time - run[-settings.count].time > settings.window
    return Problem(
        Severity.WARNING,
        f"The link from {link.upstream} to {link.replica} has broken and resumed "
        f"{plural(count, 'time')}{over(span, upstream)}.",
        {"reconnects": count, "span_seconds": None if upstream.events_within else span or None},
        ADVICE,
        only_if(is_slowing and upstream.is_polled, GraceReason.FADING),
        span=(run[0].time, run[-1].time),
    )


RULE = Rule(
    "link_flapping",
    "A link keeps breaking and resuming with partial resyncs.",
    Settings,
    links,
    evaluate,
    uses=("CLIENT LIST",),
)
