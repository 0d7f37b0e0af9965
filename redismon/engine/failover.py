"""The answer of `failover-check`, over every deployment."""

from collections.abc import Sequence

from redismon.engine.core import Core
from redismon.report.result import FailoverReport, MasterVerdict, NodeVerdict
from redismon.rules.failover import can_stop, candidates
from redismon.snapshot.roots import masters


def assess(cores: Sequence[Core], address: str | None = None) -> FailoverReport:
    verdicts = tuple(
        MasterVerdict(
            core.deployment.name,
            master.address,
            master.condition,
            tuple(candidates(core.deployment.name, master, core.snapshot)),
        )
        for core in cores
        for master in masters(core.snapshot)
    )
    return FailoverReport(verdicts, _about_node(cores, address) if address else None)


def _about_node(cores: Sequence[Core], address: str) -> NodeVerdict:
    for core in cores:
        if (node := core.find(address)) is not None:
            return NodeVerdict(node.address, *can_stop(node, core.snapshot))
    return NodeVerdict(address, False, "it is not among the nodes that were found")
