"""What is known of a node that was never polled, and is only described by pasted text."""

from msgspec import Struct

from redismon.facts.quantities import MIB
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least

LARGE_BUFFER = 8 * MIB
LARGE_IN_A_SYNC = 64 * MIB  # the default soft limit; a sync fills the buffer by design


class Excerpt(Struct, frozen=True, gc=False, kw_only=True):
    """No later sample will come, so what a trend would settle has to be judged by its size."""

    has_address: bool = False  # if not, the node's `address` is a name such as "this server"
    lists_every_replica: bool = False
    # The seconds from its first reply to its last. Its events are dated no closer than that.
    span: float | None = None
    input_rate: float | None = None  # bytes a second, by the server's own measure
    unowned_buffer: int | None = None  # an output buffer in INFO that may be a replica's
    info_calls: int | None = None


def is_large_buffer(size: float | None, sample: Sample) -> bool:
    syncing = any(line.state != "online" or line.offset == 0 for line in sample.replicas)
    return at_least(size, LARGE_IN_A_SYNC if syncing else LARGE_BUFFER)
