"""How far a replica down a chain is behind the master at its top."""

from msgspec.structs import replace

from redismon.facts.link import UNKNOWN_LAG, Lag
from redismon.facts.unknown import difference, known, total
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot


def lag_behind_root(link: Link, position: int | None, snapshot: Snapshot) -> Lag:
    root, upstream = snapshot.root_of(link), snapshot.nodes[link.upstream].current
    top = root.current
    if top is None or top.role != "master" or upstream is None:
        return UNKNOWN_LAG
    hops = [hop.lag for hop in snapshot.path_up(link)]
    gap = total(hop.bytes for hop in hops)
    if top.info.master_replid is None:
        # Before 4.0 each hop numbers its own stream.
        return replace(link.lag, bytes=gap, seconds=total(hop.seconds for hop in hops))
    if top.info.master_replid != upstream.info.master_replid:
        return UNKNOWN_LAG
    behind = difference(top.offset, position)
    lag = Lag.measured(behind, link.lag.series, root.history.offset, link.working)
    if lag.seconds is None:
        return lag
    # The position may be from an earlier sample than the root's.
    seconds = lag.seconds - max(top.time - upstream.time, 0)
    seconds = max(known(seconds, link.lag.seconds, 0.0))
    return replace(lag, bytes=behind if gap is None else gap, seconds=seconds)
