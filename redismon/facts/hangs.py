"""Writes that get no answer, neither a success nor an error."""

from enum import StrEnum

from msgspec import Struct

from redismon.facts.blocks import Block

RETURNS_WITHIN = 10.0  # a pause that comes back so soon is the same trouble


class Hold(StrEnum):
    """What holds the writes."""

    PAUSE = "pause"
    FAILOVER = "failover"
    SHUTDOWN = "shutdown"
    WAIT = "wait"


class Hang(Struct, frozen=True, gc=False):
    hold: Hold | None = None  # the latest that was seen, until it is known to be over
    seen_at: float = 0.0
    blocks: tuple[Block, ...] = ()  # the times in which writers waited
    hosts: tuple[str, ...] = ()  # theirs, the commonest first
    # The blocked clients that wait by choice, as a worker does in BLPOP.
    idle_clients: int = 0
    # Since when more clients than those have been blocked, and only CLIENT LIST can say why.
    suspected_since: float | None = None
    waits_advance: bool = False  # WAIT was called or answered between the last two polls
    paused_at: float | None = None  # the last poll that proved a pause, then or just before
    paused_clients: int = 0  # at least so many of the blocked ones did not choose to be
    stands_from: float = 0.0  # the last poll stands for the time since then

    def may_return(self, now: float) -> bool:
        return self.paused_at is not None and now - self.paused_at <= RETURNS_WITHIN


NO_HANG = Hang()
