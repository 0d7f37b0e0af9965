"""Whether each master has a safe replica at this moment."""

from enum import Enum, auto

from redismon.report.result import DeploymentReport
from redismon.rules.failover.fitness import gives_no_offset, is_only_late
from redismon.snapshot.node import Node
from redismon.snapshot.roots import descendants
from redismon.snapshot.snapshot import Snapshot


class Safety(Enum):
    NO_SAFE_REPLICA = auto()
    MASTER_DOWN = auto()
    UNKNOWN = auto()


def safety_of(report: DeploymentReport, snapshot: Snapshot) -> set[Safety]:
    """Empty if every master is known to have one."""
    if not report.failovers:
        return {Safety.UNKNOWN}
    counts = {node.address: node.safe_replicas for node in report.nodes}
    doubtful = [
        snapshot.nodes[each.master] for each in report.failovers if not counts.get(each.master)
    ]
    return {
        _without_a_replica(master, counts.get(master.address), snapshot)
        for master in doubtful
        if not master.is_replaced
    }


def _without_a_replica(master: Node, count: int | None, snapshot: Snapshot) -> Safety:
    if master.is_down or master.has_stopped:
        return Safety.MASTER_DOWN
    if count is None or snapshot.why_unread(master) or gives_no_offset(master):
        return Safety.UNKNOWN
    for link in descendants(master, snapshot):
        is_unmeasured = link.may_be_working and link.root_lag.seconds is None
        if is_unmeasured or is_only_late(link, master, snapshot):
            return Safety.UNKNOWN
    return Safety.NO_SAFE_REPLICA
