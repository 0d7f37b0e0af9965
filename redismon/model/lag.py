"""Seconds behind, read off the offset history: when did the master write what the replica has?"""

from redismon.model.history import RATE_WINDOW
from redismon.model.link import CAUGHT_UP, Link
from redismon.model.node import Node
from redismon.model.view import View

PING_BYTES = 64  # a gap this small is a keepalive on its way


def measure_lags(view: View) -> None:
    for link in view.links:
        upstream = view.nodes[link.upstream]
        link.lag_unbounded = False
        link.hop_seconds, link.lag_estimated = _behind(upstream, link.lag_bytes, link)
        if link.state != "online":
            continue
        if (link.hop_seconds or 0) < CAUGHT_UP:
            link.catching_up &= not link.gap.span
        elif link.working and (carried := link.throughput(upstream, RATE_WINDOW / 2)):
            link.bandwidth, link.saturated_at = carried, view.now
    for link in view.links:
        link.lag_seconds = _behind_root(link, view)


def _behind_root(link: Link, view: View) -> float | None:
    if view.nodes[link.upstream].role != "replica":
        return link.hop_seconds
    root, upstream = view.root_of(link), view.nodes[link.upstream].current
    top = root.current
    if top is None or top.role != "master" or upstream is None:
        return None
    position = link.position(upstream)
    if top.info.master_replid is None:
        # Before 4.0 each hop numbers its own stream.
        hops = [hop.hop_seconds for hop in view.path_up(link)]
        return None if None in hops else sum(hop or 0 for hop in hops)
    if top.info.master_replid != upstream.info.master_replid:
        return None
    if position is None or top.offset is None:
        return None
    seconds, link.lag_estimated = _behind(root, max(top.offset - position, 0), link)
    if seconds is None:
        return None
    # The position may be from an earlier sample than the root's.
    return max(seconds - max(top.time - upstream.time, 0), link.hop_seconds or 0)


def _behind(source: Node, gap: int | None, link: Link) -> tuple[float | None, bool]:
    """The seconds, and whether they reach back past the history and so are an estimate."""
    offsets = source.history.offset
    if gap is None or offsets.last is None:
        return None, False
    if gap <= PING_BYTES and link.working:
        return 0.0, False
    position = offsets.last - gap
    written_at = offsets.time_passing(position)
    if written_at is not None:
        return offsets.times[-1] - written_at, False
    if gap == 0:
        return 0.0, False
    rate = max(offsets.rate(6 * RATE_WINDOW) or 0.0, link.throughput(source) or 0.0)
    if rate <= PING_BYTES:
        link.lag_unbounded = True
        return offsets.span or None, True
    return offsets.span + (offsets.values[0] - position) / rate, True
