"""What a server's log says and its INFO does not: why something broke, and whether that ended."""

from typing import Literal

from msgspec import Struct

LinkFault = Literal[
    "network",
    "silence",
    "orphan",
    "loading",
    "auth",
    "refusal",
    "format",
    "timeout",
    "cut",
    "load",
    "disk",
    "crash",
    "buffer",
    "backlog",
]
TroubleKind = Literal[
    "save", "rewrite", "aof", "cluster", "member", "master", "replica", "crash", "start"
]
MemoryFault = Literal["fork", "killed"]
Recovery = Literal["recovered", "restarted"]


class Outage(Struct, frozen=True, gc=False):
    """A time without a link."""

    seconds: float | None  # at least this long, unless it has ended
    fault: LinkFault | None = None
    is_resyncing: bool = False
    has_ended: bool = False
    # Another address synced later. A replica that is rescheduled comes back under a new one.
    may_be_replaced: bool = False


class Overflow(Struct, frozen=True, gc=False):
    """Connections that were closed at their output buffer limit."""

    count: int
    seconds: float | None  # from the first to the last
    largest: int | None
    with_others: bool = False  # other replicas were dropped too


class Trouble(Struct, frozen=True, gc=False):
    """A fault that a server reports in one line, and whose end it may report in another."""

    kind: TroubleKind
    about: str | None = None  # the cluster member, or Sentinel's master or replica
    cause: MemoryFault | None = None
    recovery: Recovery | None = None
