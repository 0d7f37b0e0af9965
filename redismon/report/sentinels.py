"""What the report says about Sentinel groups."""

from msgspec import Struct


class SentinelGroup(Struct, frozen=True, gc=False, kw_only=True):
    """One master and the Sentinels that watch it. None is not known."""

    name: str
    master: str
    replicas: tuple[str, ...] = ()
    sentinels: tuple[str, ...] = ()
    quorum: int | None = None
    known: int | None = None  # Sentinels that count toward the majority, dead ones too
    voters: int | None = None  # those that can vote now
    needed: int | None = None  # votes for a failover: the quorum, or a majority if that is more
    in_tilt: int = 0  # voters that will start no failover
