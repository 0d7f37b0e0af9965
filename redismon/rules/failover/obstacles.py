"""What stands in the way of a failover or a stop."""

from enum import Enum, auto

from msgspec import Struct

from redismon.snapshot.link import Link


class Kind(Enum):
    VOTES = auto()  # too few Sentinels or masters can act
    TOO_SMALL = auto()  # the cluster has never had enough masters to vote
    NO_REPLICA = auto()  # there is none at all
    NO_CHOICE = auto()  # none of them can be chosen
    DATA = auto()  # the replica lacks data, or cannot keep it
    WRITES = auto()  # writes would be refused
    UNDER_WAY = auto()  # a failover or a slot's move has not ended
    UNREAD = auto()  # the answer depends on a node that cannot be read


class Obstacle(Struct, frozen=True, gc=False):
    kind: Kind
    reason: str  # a clause, without a capital or a full stop
    remedy: str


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


def no_replica(master: str) -> Obstacle:
    return Obstacle(Kind.NO_REPLICA, f"{master} has no replica", "Add a replica, and let it sync.")
