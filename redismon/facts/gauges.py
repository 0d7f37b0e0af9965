"""The figures that move on a healthy server, and the bounds within which they are no news.

Whatever else changes in a reply is always news. See engine/quiet_filter.py.
"""

from math import inf
from typing import Literal, NamedTuple

Gauge = Literal[
    "time",  # of the poll, on the steady clock
    "since_last_poll",
    "poll_seconds",
    "work_share",  # of the time, that commands took
    "slowest_call",  # no command took longer on average
    "cluster_calls",  # a second, by others than redismon
    "write_rate",  # bytes a second, over RATE_WINDOW
    "change_rate",
    "memory",
    "resident",
    "toward_maxmemory",
    "copied",  # bytes, by the present or the latest fork
    "fork_seconds",
    "save_seconds",  # of the present or the latest background save
    "pending_fsyncs",  # in this poll and in the one before
    "client_buffer",
    "replica_buffer",
    "connections",
    "blocked_clients",  # in this poll or in the one before
    "stalled_clients",  # blocked while nothing is written, or while WAIT gets no answer
    "blocked_unasked",  # the rise in blocked clients, beyond the calls that can block
    "keys_gone",  # the share of a database since its peak, that did not expire
    "expiring_share",
    "silence",  # since a replica heard from its upstream
    "unheard",  # the longest since a Sentinel heard from a replica
    # Of the worst link below the node:
    "ack_age",
    "lag_seconds",  # times the longest chain, since the lags of its hops add up
    "stray_keys",  # by which the counts differ, beyond those that may be on their way
]


class Bound(NamedTuple):
    gauge: Gauge
    low: float = -inf
    high: float = inf  # this value is already outside


def under(gauge: Gauge, limit: float) -> Bound:
    return Bound(gauge, high=limit)


def same_side(gauge: Gauge, value: float, threshold: float) -> Bound:
    return under(gauge, threshold) if value < threshold else Bound(gauge, low=threshold)


EVERY_POLL_COUNTS = under("time", -inf)


class ScreenedPeaks(NamedTuple):
    """A node's highest readings in the polls that were only screened."""

    write_rate: float = 0.0
    memory: float = 0.0
    resident: float = 0.0
    connections: float = 0.0
    lag_seconds: float = 0.0
