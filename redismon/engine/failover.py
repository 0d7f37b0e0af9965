"""The answer of `failover-check`, over every deployment."""

from collections.abc import Sequence

from redismon.engine.core import Core
from redismon.model.failover import can_stop, candidates, masters
from redismon.report.result import FailoverReport, MasterVerdict, NodeVerdict


def assess(cores: Sequence[Core], address: str | None = None) -> FailoverReport:
    verdicts = tuple(
        MasterVerdict(
            core.deployment.name,
            master.address,
            master.condition,
            tuple(candidates(core.deployment.name, master, core.view)),
        )
        for core in cores
        for master in masters(core.view)
    )
    return FailoverReport(verdicts, _about_node(cores, address) if address else None)


def _about_node(cores: Sequence[Core], address: str) -> NodeVerdict:
    for core in cores:
        if (node := core.find(address)) is not None:
            return NodeVerdict(node.address, *can_stop(node, core.view))
    return NodeVerdict(address, False, "it is not among the nodes that were found")
