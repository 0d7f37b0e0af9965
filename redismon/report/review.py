"""A review, as `/api/v1/review` gives it. None is not known."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from redismon.report.units import on_calendar

Resource = Literal["backlog", "buffer", "fork", "connections"]


class FixKind(StrEnum):
    """The worst first."""

    CRITICAL_INCIDENT = "critical_incident"
    LOST_WRITES = "lost_writes"
    HOST_LOSES_DATA = "host_loses_data"
    NOT_ON_DISK = "not_on_disk"
    HOST_STOPS_WRITES = "host_stops_writes"
    NO_SAFE_REPLICA = "no_safe_replica"
    OPEN_INCIDENT = "open_incident"
    SHORT_AT_PEAK = "short_at_peak"
    ZONE_NOT_SURVIVED = "zone_not_survived"
    SMALL_BACKLOG = "small_backlog"
    MANUAL_FAILOVER = "manual_failover"
    UNKNOWN = "unknown"
    SHORT_AT_TWICE_PEAK = "short_at_twice_peak"


_RANKS = {harm: rank for rank, harm in enumerate(FixKind)}


class Fix(Struct, frozen=True):
    deployment: str
    harm: FixKind
    size: float  # orders the fixes of one harm, in a unit of that harm's own
    summary: str
    advice: tuple[str, ...] = ()
    incident: str | None = None  # the id of the one that tells more

    @property
    def place(self) -> tuple[int, float, str]:
        return _RANKS[self.harm], -self.size, self.deployment


class Headroom(Struct, frozen=True, kw_only=True):
    """On the node that has the least. Bytes, or a number of connections."""

    resource: Resource
    node: str
    available: int | None = None  # also None without a limit
    needed_at_peak: int | None = None
    needed_at_twice_peak: int | None = None
    fits_peak: bool | None = None
    fits_twice_peak: bool | None = None
    note: str | None = None


class Survival(Struct, frozen=True, kw_only=True):
    """Of the loss of one host or zone: the worst one."""

    survives: bool | None
    place: str | None = None
    loses_data: bool = False
    needs_operator: bool = False  # nothing would promote a replica
    survives_if_apart: bool = False  # all that is unknown is whether its addresses share a machine
    reasons: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()


class ReviewedFailover(Struct, frozen=True, kw_only=True):
    at: datetime
    old_master: str
    new_master: str
    write_outage_seconds: float | None
    lost_writes: int | None  # at least
    is_outage_over: bool = True


class DeploymentReview(Struct, frozen=True, kw_only=True):
    name: str
    watched_seconds: float
    watched_ratio: float
    typical_lag_seconds: float | None
    p99_lag_seconds: float | None
    worst_lag_seconds: float | None
    worst_lag_at: datetime | None
    no_safe_replica_seconds: float | None
    safety_unknown_seconds: float | None
    master_down_seconds: float | None
    failovers: tuple[ReviewedFailover, ...]
    last_backup_age_seconds: float | None
    has_aof: bool | None
    peak_write_bytes_per_second: int | None
    peak_write_at: datetime | None
    headroom: tuple[Headroom, ...]
    host_loss: Survival
    zone_loss: Survival


class Review(Struct, frozen=True, kw_only=True):
    since: datetime
    until: datetime
    deployments: tuple[DeploymentReview, ...]
    fixes: tuple[Fix, ...]  # the most harmful first
    warnings: tuple[str, ...] = ()  # what could not be read


def to_the_second(unix_time: float) -> datetime:
    return datetime.fromtimestamp(int(on_calendar(unix_time)), UTC)
