"""What stands in the way of a failover, a stop or a change."""

from enum import Enum, auto

from msgspec import Struct

from redismon.snapshot.link import Link
from redismon.snapshot.node import Node


class Kind(Enum):
    VOTES = auto()  # too few Sentinels or masters can act
    TOO_SMALL = auto()  # the cluster has never had enough masters to vote
    NO_REPLICA = auto()  # there is none at all
    NO_CHOICE = auto()  # none of them can be chosen
    CONTESTED = auto()  # a replica that cannot win may take the votes of one that can
    DATA = auto()  # the replica lacks data, or cannot keep it
    WRITES = auto()  # writes would be refused
    CLIENTS = auto()  # clients could not connect, log in or run their commands
    UNDER_WAY = auto()  # a failover or a slot's move has not ended
    LATE = auto()  # a failover or a sync would begin only after a long wait
    UNREAD = auto()  # the answer depends on a node that cannot be read
    REFUSED = auto()  # the server would refuse the command, or Sentinel would undo it
    MEMORY = auto()  # it would not fit
    NO_LIMIT = auto()  # a size depends on a memory limit that is not known
    CANNOT_FOLLOW = auto()  # a replica could not sync
    TO_SETTLE = auto()  # it loses nothing, but leaves something to do
    EVIDENCE = auto()  # a fault that goes on could no longer be seen
    NOTE = auto()  # it is worth knowing, and harms nothing
    UNCHECKED = auto()  # it could not be checked, and nothing points to a risk


class Obstacle(Struct, frozen=True, gc=False):
    kind: Kind
    reason: str  # a clause, without a capital or a full stop
    remedy: str = ""
    writes: int = 0  # that are known to be lost

    @property
    def prevents_it(self) -> bool:
        """No replica would be promoted."""
        return self.kind in (Kind.VOTES, Kind.TOO_SMALL, Kind.NO_REPLICA, Kind.NO_CHOICE)

    @property
    def is_a_remark(self) -> bool:
        return self.kind in (Kind.NOTE, Kind.UNCHECKED)


class Election(Struct, frozen=True, gc=False):
    """Whom Sentinel or the cluster may promote, the likeliest first, and what is in the way."""

    chosen: tuple[Link, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()


def unread(address: str, why: str) -> Obstacle:
    return Obstacle(
        Kind.UNREAD,
        f"{address} cannot be read ({why}), and the answer depends on it",
        f"Check the process of {address}, the credentials for it and the network, so that "
        "redismon can read it.",
    )


def no_replica(master: Node) -> Obstacle:
    if master.hides_replicas:
        return Obstacle(
            Kind.UNREAD,
            f"{master.address} does not list its replicas, so it is not known whether one could "
            "take over",
            "Give its replicas as targets. If it is a managed service, let the service fail over.",
        )
    reason = f"{master.address} has no replica"
    if master.sample is None:
        reason = f"no replica of {master.address} is known"
    return Obstacle(Kind.NO_REPLICA, reason, "Add a replica, and let it sync.")
