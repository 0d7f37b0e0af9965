"""What a server's log says and its INFO does not: why something broke, and whether that ended."""

from typing import Literal

from msgspec import Struct

# The causes of a broken link that code infers or asks about. A row that words name needs no entry.
# fmt: off
LinkFault = Literal[
    "network", "unreachable", "no_listener", "no_answer", "name_not_resolved", "no_address",
    "unusable_master", "stale_address", "no_pod", "follows_itself", "ring",
    "upstream_has_no_master", "listed_as_replica", "master_loading", "master_cannot_save", "tls",
    "hangup", "wrong_masterauth", "missing_masterauth", "replica_not_permitted", "no_sync",
    "tls_closed", "rdb_too_new", "load", "silence", "backlog", "closed",
]
# fmt: on


class Outage(Struct, frozen=True, gc=False):
    """A time without a link."""

    seconds: float | None  # at least this long, unless it has ended
    fault: str | None = None  # the id of its row in the table of diagnoses
    is_resyncing: bool = False
    has_ended: bool = False
    # Another address synced later. A replica that is rescheduled comes back under a new one.
    may_be_replaced: bool = False
    is_from_log: bool = True  # else the pasted replies show its cause


class Overflow(Struct, frozen=True, gc=False):
    """Connections that were closed at their output buffer limit."""

    count: int
    seconds: float | None  # from the first to the last
    largest: int | None
    with_others: bool = False  # other replicas were dropped too
