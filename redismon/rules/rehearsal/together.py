"""Several nodes stop at about the same time, in an order that nobody has chosen."""

from collections.abc import Collection

from msgspec.structs import replace

from redismon.rules.failover.succession import once_it_is_back
from redismon.rules.rehearsal.actions import Stop, StopAndStart
from redismon.rules.rehearsal.outage import stopped
from redismon.rules.rehearsal.rehearse import Consequences, rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def stop_among(
    node: Node,
    others: Collection[str],
    reserved: Collection[str],
    snapshot: Snapshot,
    for_good: bool,
) -> Consequences:
    """The node stops last, and no failover has happened yet. So the order does not matter.

    The stops of the others are rehearsed in their turn, and those of the reserved nodes are not.
    """
    # If a node's data is on its master, then the master's own turn shows where that data goes.
    link = snapshot.above.get(node.address) if node.role != "master" else None
    holders = {hop.upstream for hop in snapshot.path_up(link)} if link else {node.successor}
    gone = {*others}
    gone -= holders
    gone.update(reserved)
    if not for_good:
        return rehearse(stopped(gone, snapshot), [StopAndStart(node.address, gone)])
    found = rehearse(stopped(gone, snapshot), [Stop(node.address)])
    chosen = (snapshot.nodes[link.replica] for each in found.failovers for link in each.chosen)
    on_its_return = {each for successor in chosen for each in once_it_is_back(node, successor)}
    return replace(
        found,
        obstacles=tuple(each for each in found.obstacles if each not in on_its_return),
        remarks=tuple(each for each in found.remarks if each not in on_its_return),
    )
