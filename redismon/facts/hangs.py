"""Writes that get no answer, neither a success nor an error."""

from enum import StrEnum

from msgspec import Struct

from redismon.facts.blocks import Block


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


NO_HANG = Hang()
