"""Advice that changes who follows whom. Sentinel undoes a REPLICAOF, and a cluster refuses one."""

from collections.abc import Iterable

from redismon.facts.address import ip_of, split_address
from redismon.facts.unknown import lowest_if_unknown
from redismon.rules.advice.catalogue import MEET, PROMOTE, REPOINT, TAKE_OVER
from redismon.rules.advice.cure import Step, advise
from redismon.snapshot.node import Node
from redismon.snapshot.roots import descendants
from redismon.snapshot.snapshot import Snapshot

MOST_MEETINGS = 20


def is_managed(node: Node) -> bool:
    """Also where its cluster or its Sentinels are not watched."""
    is_member = node.sample is not None and bool(node.sample.info.cluster_enabled)
    return node.is_managed or is_member or bool(node.survey and node.survey.sentinel_hosts)


def repoint(replica: Node, master: Node, snapshot: Snapshot) -> tuple[str, ...]:
    host, port = split_address(master.address)
    if is_managed(replica) or is_managed(master):
        return (
            f"Sentinel or the cluster should point it at {master.address}. Check that they know "
            "that address, and can reach both nodes.",
        )
    ancestry = snapshot.ancestry
    is_sure = not ancestry.is_inferred(master.position, replica.position)
    if not (is_sure and ancestry.holds(master.position, replica.position) and port):
        return (
            f"It may have writes that {master.address} does not have, and a full sync would "
            "delete them. Save its data first, and then point it at that master.",
        )
    old = replica.sample.master if replica.sample else None
    step = Step(replica, {"host": host, "port": port})
    return advise(REPOINT, "Point it at its master.", [step], snapshot, old=str(old))


def holder_of_most(nodes: list[Node], snapshot: Snapshot) -> Node | None:
    """The one that is known to hold all that the others do."""
    with_data = [node for node in nodes if not node.holds_nothing]
    if not all(node.current for node in nodes):
        return None
    best = (
        node
        for node in sorted(with_data, key=_offset, reverse=True)
        if all(other is node or _holds(node, other, snapshot) for other in with_data)
    )
    return next(best, None)


def _offset(node: Node) -> float:
    return lowest_if_unknown(node.current.offset if node.current else None)


def _holds(node: Node, other: Node, snapshot: Snapshot) -> bool:
    ours, theirs = node.current, other.current
    if ours and theirs and ours.stream == theirs.stream:
        return _offset(node) >= _offset(other)
    return bool(snapshot.ancestry.holds(node.position, other.position))


def promote_one_of(ring: list[Node], snapshot: Snapshot) -> tuple[str, ...]:
    if any(map(is_managed, ring)):
        return ("Let Sentinel choose a master. Check its quorum, and that it can reach them.",)
    best = holder_of_most(ring, snapshot)
    if best is None:
        return (
            "It is not known which of them has the most data. Compare their offsets and key "
            "counts, and promote the one with the most. The others lose any data that it does "
            "not have.",
        )
    return advise(
        PROMOTE, f"Promote {best.address}, which has the most data.", [Step(best)], snapshot
    )


def take_over(successor: Node, snapshot: Snapshot) -> tuple[str, ...]:
    purpose = (
        f"Or let {successor.address}, the replica with the most data, take over without a vote."
    )
    return advise(TAKE_OVER, purpose, [Step(successor)], snapshot)


def introduce(greeter: Node, members: list[Node], snapshot: Snapshot) -> tuple[str, ...]:
    """CLUSTER MEET takes no host name, and the others learn each address by gossip."""
    steps = [
        Step(greeter, {"host": each.host, "port": split_address(each.address)[1]})
        for each in members[:MOST_MEETINGS]
        if ip_of(each.host)
    ]
    if not steps:
        return ("Send CLUSTER MEET to one node, with the new IP address of each of the others.",)
    rest = ("Do the same for the other nodes.",) * (len(members) > len(steps))
    return (*advise(MEET, "Tell the cluster the new addresses.", steps, snapshot), *rest)


_CHOOSE_A_MASTER = (
    "Check first which node has the most data, by its offset and its key count: the others lose "
    "what the new master does not have. Without Sentinel, send that node REPLICAOF NO ONE. With "
    "Sentinel, correct the master that the Sentinels monitor, or they will undo the change."
)


def choose_a_master(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    if not node.is_polled:
        return (_CHOOSE_A_MASTER,)
    replicas = [snapshot.nodes[link.replica] for link in descendants(node, snapshot)]
    advice = promote_one_of([node, *replicas], snapshot)
    if node.holds_nothing and not all(each.holds_nothing for each in replicas):
        warning = f"Do not promote {node.address}: it is empty, and its replicas would copy it."
        return (warning, *advice)
    return advice


def before_a_sync(
    replica: Node, master: Node, cure: Iterable[str], snapshot: Snapshot
) -> tuple[str, ...]:
    return tuple(cure)


def bring_back(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    return (f"Bring {node.address} back, or fail over.",)
