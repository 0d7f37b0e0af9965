"""A failover that happened: who took over, for how long no master took writes, and the loss."""

from typing import Literal

from msgspec import Struct

# The last three are commands that a client sent.
Promoter = Literal["sentinel", "cluster", "unknown", "FAILOVER", "CLUSTER FAILOVER", "REPLICAOF"]


class WriteOutage(Struct, frozen=True, gc=False):
    """Its start and its end each fell between two polls, so its length has two bounds."""

    began_at: float  # the likeliest time
    least: float
    most: float
    is_over: bool = True  # if not, the new master does not take writes yet
    was_watched: bool = True  # if not, redismon was away, or cut off, at its start or at its end

    @property
    def seconds(self) -> float | None:
        """The best estimate. Half-way between bounds that are far apart would be a guess."""
        return round((self.least + self.most) / 2, 1) if self.was_watched else None


class Failover(Struct, frozen=True, gc=False):
    """Times are Unix times. It is revised as polls show more, and keeps its `id` and its `at`."""

    id: str
    at: float  # when a poll first showed the new master
    old_master: str
    new_master: str
    promoted_by: Promoter = "unknown"
    outage: WriteOutage | None = None  # None if the old master was never polled
    lost_writes: int = 0  # at least
    lost_bytes: int = 0

    @property
    def began_at(self) -> float:
        return min(self.outage.began_at, self.at) if self.outage else self.at

    @property
    def was_by_hand(self) -> bool:
        """With a command that takes no notice of the old master."""
        return self.promoted_by == "REPLICAOF"

    @property
    def write_outage_seconds(self) -> float | None:
        return self.outage.seconds if self.outage else None
