"""One replication link, as both of its ends describe it."""

from msgspec import Struct

from redismon.facts.link import NO_DRIFT, UNKNOWN_LAG, Drift, Lag, LinkState, Sync
from redismon.facts.logged import Outage, Overflow
from redismon.facts.sample import Client, ReplicaLine, Sample
from redismon.facts.series import NO_POINTS, Series

BETWEEN_ATTEMPTS = 5.0  # of a full sync


class Forecast(Struct, frozen=True, gc=False):
    disconnect_in: float | None = None
    bound: str | None = None  # "hard limit", "soft limit" or "memory"
    catch_up_in: float | None = None
    sync_progress: float | None = None
    sync_done_in: float | None = None  # of the present phase; later ones add to it
    why_not: str | None = None


NOTHING_AHEAD = Forecast()


class Link(Struct, frozen=True, eq=False, gc=False, kw_only=True):
    upstream: str
    replica: str
    connected_to: str | None = None  # the replica's master_host and master_port
    via: str | None = None  # the same, if it is a tunnel or a proxy
    line: ReplicaLine | None = None
    client: Client | None = None
    # The replica's current sample, if it says that it follows this upstream.
    replica_sample: Sample | None = None

    state: LinkState = "unknown"
    last_known: LinkState = "unknown"
    state_since: float = 0.0  # of `last_known`
    working: bool = False  # online, and not silent
    online_at: float | None = None

    lag: Lag = UNKNOWN_LAG  # behind the upstream
    root_lag: Lag = UNKNOWN_LAG  # behind the master at the top of the chain
    records_behind: Series = NO_POINTS  # where the lag is not known in bytes
    buffer: Series = NO_POINTS
    buffer_bytes: int | None = None
    bandwidth: float | None = None  # what it carried when it last had more to carry than it could
    saturated_at: float = 0.0
    most_carried: float | None = None  # bytes a second that it is known to manage
    forecast: Forecast = NOTHING_AHEAD

    sync: Sync | None = None
    first_sync: bool = False
    attempts: int = 0  # full syncs begun since it was last online
    resynced_at: float | None = None  # when it last began one that was not its first
    last_sync_seconds: float | None = None
    catching_up: bool = False  # online after a sync, and not yet level
    drift: Drift = NO_DRIFT

    # From the log of either end:
    outage: Outage | None = None  # the present one, or else the longest
    overflow: Overflow | None = None
    failed_syncs: int = 0  # the most in a row
    resync_fault: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.upstream, self.replica

    @property
    def ack_age(self) -> int | None:
        return self.line.lag if self.line and self.state == "online" else None

    @property
    def may_be_working(self) -> bool:
        """A link that neither end has described since it was online is not known to be broken."""
        return self.working or (self.state == "unknown" and self.last_known == "online")

    def is_resyncing(self, now: float) -> bool:
        just_failed = self.resynced_at is not None and now - self.state_since < BETWEEN_ATTEMPTS
        return self.sync is not None or (just_failed and self.attempts > 0)
