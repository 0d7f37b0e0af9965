"""The output buffer that belongs to no replica, as far as INFO shows it."""

from redismon.facts.quantities import KIB, MIB
from redismon.facts.sample import Sample
from redismon.model.link import Link

LARGE_CLIENT_BUFFER = 2 * MIB  # worth the cost of a full CLIENT LIST
REPLY_NODE = 16 * KIB
CLIENT_OVERHEAD = 64 * KIB


def unexplained_buffer(state: Sample, links: list[Link]) -> float | None:
    info = state.info
    largest = info.client_recent_max_output_buffer
    if largest is None:
        if info.client_longest_output_list is None:
            return None
        largest = info.client_longest_output_list * REPLY_NODE
    if largest < LARGE_CLIENT_BUFFER / 2:
        return 0
    # INFO's figure is a peak over several seconds; mem_clients_normal is the present.
    normal = info.mem_clients_normal
    if normal is not None:
        largest = min(largest, normal)
        beyond_overhead = normal - CLIENT_OVERHEAD * (info.connected_clients or 0)
        if beyond_overhead >= largest / 2:
            return largest
    for link in links:
        held = max([link.lag_bytes or 0, *link.buffer.values[-8:]])
        if link.state != "online" or 2.5 * held >= largest:
            return 0
    return largest
