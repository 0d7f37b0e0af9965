"""The link says that it is up, and nothing crosses it."""

from redismon.facts.quantities import Duration
from redismon.model.link import Link
from redismon.model.view import View, links
from redismon.report.units import format_seconds
from redismon.rules.base import (
    CLEAR,
    WAITING,
    Cause,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    critical_if,
)
from redismon.rules.witnesses import DEFAULT_PING_PERIOD

_LOOK_FOR = "Look for a firewall, NAT or tunnel that drops the connection's packets"
_DO_NOT_PROMOTE = "Do not promote it: it lacks the writes made since."


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 5.0
    keep_firing_for: Duration = 4.0
    silence: Duration = 5.0


def judge(link: Link, view: View, settings: Settings) -> Verdict:
    if link.state in ("down", "missing"):
        return _given_up(link, view)
    if link.state != "online":
        return WAITING if link.state == "unknown" else CLEAR
    upstream = view.nodes[link.upstream]
    # An upstream that was itself held up has not read the acknowledgements yet.
    unheard = (link.ack_age or 0) - (upstream.current.latency if upstream.current else 0)
    silent_for: float = round(unheard) if round(unheard) >= settings.silence else 0
    # An idle upstream sends only a ping now and then, and in a chain only relays its master's.
    quiet = (link.own.info.master_last_io_seconds_ago or 0) if link.own else 0
    if quiet > settings.silence and (link.lag_bytes or upstream.current is None):
        period = view.root_of(link).settings.repl_ping_period or DEFAULT_PING_PERIOD
        if quiet >= period + settings.silence:
            silent_for = max(silent_for, quiet)
    if not silent_for:
        return CLEAR
    timeout = upstream.settings.repl_timeout
    notices = (
        f" Redis itself notices only after its repl-timeout of {timeout:.0f} s." if timeout else ""
    )
    return Problem(
        critical_if(silent_for >= settings.silence + settings.for_ - 1 and view.is_last_copy(link)),
        f"Nothing has crossed the link from {link.upstream} to {link.replica} for "
        f"{format_seconds(silent_for)}, although it says that it is up.",
        {"silent_seconds": silent_for, "lag_bytes": link.lag_bytes},
        (f"{_LOOK_FOR}, or a slow command that blocks the replica.{notices}", _DO_NOT_PROMOTE),
        _causes(link),
    )


def _given_up(link: Link, view: View) -> Problem:
    """When Redis at last drops a silent link it is the same incident, and the same page."""
    return Problem(
        critical_if(view.is_last_copy(link)),
        f"The link from {link.upstream} to {link.replica} fell silent, and is now down.",
        {"down_seconds": view.now - link.state_since, "lag_bytes": link.lag_bytes},
        (f"{_LOOK_FOR}.", _DO_NOT_PROMOTE),
        _causes(link),
        lingering=True,
    )


def _causes(link: Link) -> tuple[Cause, ...]:
    return (
        ("node_down", link.replica, None),
        ("node_down", link.upstream, None),
        ("full_resync_loop", *link.key),
        ("fsync_stall", link.replica, None),
        ("fsync_stall", link.upstream, None),
    )


RULE = Rule(
    "link_silent", "A link says that it is up, and nothing crosses it.", Settings, links, judge
)
