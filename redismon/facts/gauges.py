"""The figures that move on a healthy server, and the bounds within which they are no news.

Whatever else changes in a reply is always news. See engine/quiet_filter.py.
"""

from enum import StrEnum, auto
from math import inf
from typing import NamedTuple


class Gauge(StrEnum):
    TIME = auto()  # of the poll, on the steady clock
    SINCE_LAST_POLL = auto()
    POLL_SECONDS = auto()
    WORK_SHARE = auto()  # of the time, that commands took
    SLOWEST_CALL = auto()  # no command took longer on average
    CLUSTER_CALLS = auto()  # a second, by others than redismon
    WRITE_RATE = auto()  # bytes a second, over RATE_WINDOW
    CHANGE_RATE = auto()
    MEMORY = auto()
    RESIDENT = auto()
    TOWARD_MAXMEMORY = auto()
    COPIED = auto()  # bytes, by the present or the latest fork
    FORK_SECONDS = auto()
    SAVE_SECONDS = auto()  # of the present or the latest background save
    PENDING_FSYNCS = auto()  # in this poll and in the one before
    CLIENT_BUFFER = auto()
    REPLICA_BUFFER = auto()
    CONNECTIONS = auto()
    STALLED_CLIENTS = auto()  # blocked while nothing is written, or while WAIT gets no answer
    BLOCKED_UNASKED = auto()  # the rise in blocked clients, beyond the calls that can block
    KEYS_GONE = auto()  # the share of a database since its peak, that did not expire
    EXPIRING_SHARE = auto()
    SILENCE = auto()  # since a replica heard from its upstream
    UNHEARD = auto()  # the longest since a Sentinel heard from a replica
    # Of the worst link below the node:
    ACK_AGE = auto()
    LAG_SECONDS = auto()  # times the longest chain, since the lags of its hops add up
    STRAY_KEYS = auto()  # by which the counts differ, beyond those that may be on their way


class Bound(NamedTuple):
    gauge: Gauge
    low: float = -inf
    high: float = inf  # this value is already outside


def under(gauge: Gauge, limit: float) -> Bound:
    return Bound(gauge, high=limit)


def same_side(gauge: Gauge, value: float, threshold: float) -> Bound:
    return under(gauge, threshold) if value < threshold else Bound(gauge, low=threshold)


EVERY_POLL_COUNTS = under(Gauge.TIME, -inf)
