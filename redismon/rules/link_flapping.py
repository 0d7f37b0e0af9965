"""A link keeps breaking and resuming."""

from redismon.facts.events import EventKind
from redismon.facts.quantities import Duration, PositiveCount
from redismon.facts.recurrence import latest_run, quiet_needed
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.base import CLEAR, WAITING, Doubt, Problem, Rule, RuleSettings, Verdict, only_if
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot, links

ADVICE = (
    "Read both servers' logs. Look for packet loss, a proxy's idle timeout, or a "
    "repl-timeout that is not well above repl-ping-replica-period.",
    "A break that outlasts the backlog costs a full sync.",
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
    if len(resumed) < settings.count:
        return CLEAR
    own = [event for event in resumed if event.replica == link.replica and not event.expected]
    run = latest_run(own, settings.count, settings.window, settings.quiet)
    if len(run) < settings.count:
        return CLEAR
    if upstream.current.time - run[-1].time > quiet_needed(run, settings.quiet):
        return CLEAR
    span = run[-1].time - run[0].time
    return Problem(
        Severity.WARNING,
        f"The link from {link.upstream} to {link.replica} has broken and resumed "
        f"{plural(len(run), 'time')} in {format_seconds(span)}.",
        {"reconnects": len(run), "span_seconds": span},
        ADVICE,
        only_if(run[-1].time - run[-settings.count].time > settings.window, Doubt.FADING),
    )


RULE = Rule(
    "link_flapping",
    "A link keeps breaking and resuming with partial resyncs.",
    Settings,
    links,
    evaluate,
    uses=("CLIENT LIST",),
)
