"""The answers of `failover-check` and of the daemon's gate, over every deployment."""

from collections.abc import Iterable, Sequence
from math import inf

from msgspec.structs import replace

from redismon.engine.core import Core
from redismon.report.result import FailoverReport, MasterVerdict, NodeVerdict
from redismon.rules.failover.candidates import candidates
from redismon.rules.failover.fitness import is_just_late
from redismon.rules.failover.gate import can_hand_over, can_stop, has_no_role
from redismon.rules.failover.prediction import predict
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.roots import masters


def assess(
    cores: Sequence[Core], address: str | None = None, *, hand_over: bool = False
) -> FailoverReport:
    """With an address, also whether that node may stop, or may hand its role to a replica."""
    verdicts = tuple(
        MasterVerdict(
            core.deployment.name,
            master.address,
            master.condition,
            tuple(candidates(core.deployment.name, master, core.snapshot)),
            predict(core.deployment.name, master, core.snapshot),
        )
        for core in cores
        for master in masters(core.snapshot)
    )
    if address is None:
        return FailoverReport(verdicts)
    unknown = NodeVerdict(
        address,
        False,
        ("it is not among the nodes that were found",),
        ("Check the address, or add it to the targets of its deployment.",),
    )
    verdict = (_hand_over_verdict if hand_over else stop_verdict)(cores, address)
    return FailoverReport(verdicts, verdict or unknown)


def find_node(core: Core, name: str) -> Node | None:
    """By an address, or by the run id of its server, which is the same at every address."""
    if ":" in name:
        return core.find(name)
    samples = ((node.address, node.sample) for node in core.snapshot.nodes.values())
    address = next((a for a, sample in samples if sample and sample.info.run_id == name), None)
    return core.find(address) if address else None


def stop_verdict(
    cores: Sequence[Core], address: str, now: float | None = None, since: float = -inf
) -> NodeVerdict | None:
    """None for an unknown node. One that is in several deployments must be safe in each.

    Samples from before `since`, or that are stale by `now`, are no evidence.
    """
    verdicts = []
    for core in cores:
        if (node := find_node(core, address)) is not None:
            snapshot = core.snapshot
            if now is not None:
                fresh_for = min(snapshot.fresh_for, now - since)
                snapshot = replace(snapshot, now=now, fresh_for=fresh_for)
            verdicts.append(can_stop(node, snapshot))
    return _strictest(verdicts)


def _strictest(verdicts: Iterable[NodeVerdict]) -> NodeVerdict | None:
    return min(verdicts, key=lambda each: (each.safe, each.successor is not None), default=None)


def _hand_over_verdict(cores: Sequence[Core], address: str) -> NodeVerdict | None:
    return _strictest(
        can_hand_over(node, core.snapshot)
        for core in cores
        if (node := core.find(address)) is not None
    )


def has_no_role_to_hand_over(cores: Sequence[Core], address: str) -> bool:
    found = [(node, core.snapshot) for core in cores if (node := core.find(address))]
    return bool(found) and all(has_no_role(*each) for each in found)


def needs_another_poll(cores: Iterable[Core], address: str | None) -> bool:
    """The next poll shows whether a late acknowledgement is the start of a silence."""
    return any(is_just_late(link) for core in cores for link in _links_around(core, address))


def _links_around(core: Core, address: str | None) -> Iterable[Link]:
    """Those that share the node's master. Without an address, all of them."""
    snapshot = core.snapshot
    if address is None:
        return snapshot.links
    if (node := find_node(core, address)) is None:
        return ()
    above = snapshot.above.get(node.address)
    root = snapshot.root_of(above) if above else node
    return (link for link in snapshot.links if snapshot.root_of(link) is root)
