"""The link says that it is up, and nothing crosses it."""

from collections.abc import Iterator

from redismon.facts.gauges import Bound, under
from redismon.facts.quantities import Duration
from redismon.facts.timeline import DEFAULT_PING_PERIOD
from redismon.report.units import format_seconds
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
)
from redismon.rules.wording import DO_NOT_PROMOTE
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, links

_LOOK_FOR = "Look for a firewall, NAT or tunnel that drops the connection's packets"


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 5.0
    keep_firing_for: Duration = 4.0
    silence: Duration = 5.0


def evaluate(link: Link, snapshot: Snapshot, settings: Settings) -> Verdict:
    if link.state in ("down", "missing"):
        return _given_up(link, snapshot)
    if link.state != "online":
        return WAITING if link.state == "unknown" else CLEAR
    upstream = snapshot.nodes[link.upstream]
    silent_for = max(_silences(link, snapshot, settings.silence), default=None)
    if silent_for is None:
        return CLEAR
    timeout = upstream.settings.repl_timeout
    notices = (
        f" Redis itself notices only after its repl-timeout of {timeout:.0f} s." if timeout else ""
    )
    return Problem(
        critical_if(
            silent_for >= settings.silence + settings.for_ - 1 and snapshot.is_last_copy(link)
        ),
        f"No data has passed over the link from {link.upstream} to {link.replica} for "
        f"{format_seconds(silent_for)}, although the link is reported as up.",
        {"silent_seconds": silent_for, "lag_bytes": link.lag.bytes},
        (f"{_LOOK_FOR}, or a slow command that blocks the replica.{notices}", DO_NOT_PROMOTE),
    )


def _silences(link: Link, snapshot: Snapshot, enough: float) -> Iterator[float]:
    """For how long each end has heard nothing, where that is too long."""
    source, sample = snapshot.nodes[link.upstream].current, link.replica_sample
    if link.ack_age is not None and source is not None:
        # An upstream that was itself held up has not read the acknowledgements yet.
        unheard = round(link.ack_age - source.latency)
        if unheard >= max(enough, 1):
            yield unheard
    quiet = sample.info.master_last_io_seconds_ago if sample else None
    may_be_behind = link.lag.bytes or source is None or source.offset is None
    if quiet is not None and may_be_behind and quiet >= _ping_period(link, snapshot) + enough:
        yield quiet


def _ping_period(link: Link, snapshot: Snapshot) -> float:
    """An idle upstream sends only a ping now and then, and in a chain only relays its master's."""
    return snapshot.root_of(link).settings.repl_ping_period or DEFAULT_PING_PERIOD


def _given_up(link: Link, snapshot: Snapshot) -> Problem:
    """When Redis at last drops a silent link it is the same incident, and the same page."""
    return Problem(
        critical_if(snapshot.is_last_copy(link)),
        f"The link from {link.upstream} to {link.replica} stopped carrying data, and is now down.",
        {"down_seconds": snapshot.now - link.state_since, "lag_bytes": link.lag.bytes},
        (f"{_LOOK_FOR}.", DO_NOT_PROMOTE),
        GraceReason.FADING,
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    yield under("ack_age", max(settings.silence, 1))
    if link := snapshot.above.get(node.address):
        yield under("silence", _ping_period(link, snapshot) + settings.silence)


RULE = Rule(
    "link_silent",
    "A link is reported as up, but no data passes over it.",
    Settings,
    links,
    evaluate,
    bounds=bounds,
    durations=("silent_seconds", "down_seconds"),
)
