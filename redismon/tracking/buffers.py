"""The output buffer that belongs to no replica, as far as INFO shows it."""

from redismon.facts.quantities import KIB, MIB
from redismon.facts.sample import Sample
from redismon.facts.unknown import known
from redismon.tracking.link import TrackedLink

LARGE_CLIENT_BUFFER = 2 * MIB  # worth the cost of a full CLIENT LIST
WORTH_EXPLAINING = LARGE_CLIENT_BUFFER / 2
REPLY_NODE = 16 * KIB
CLIENT_OVERHEAD = 64 * KIB


def unexplained_buffer(sample: Sample, links: list[TrackedLink]) -> float | None:
    info = sample.info
    largest = info.client_recent_max_output_buffer
    if largest is None:
        if info.client_longest_output_list is None:
            return None
        largest = info.client_longest_output_list * REPLY_NODE
    if largest < WORTH_EXPLAINING:
        return 0
    # INFO's figure is a peak over several seconds; mem_clients_normal is the present.
    normal, clients = info.mem_clients_normal, info.connected_clients
    if normal is not None:
        largest = min(largest, normal)
        if clients is not None and normal - CLIENT_OVERHEAD * clients >= largest / 2:
            return largest
    for link in links:
        progress = link.progress
        held = known(progress.lag.bytes, *progress.buffer.values[-8:])
        if progress.state != "online" or any(2.5 * each >= largest for each in held):
            return 0
    return largest
