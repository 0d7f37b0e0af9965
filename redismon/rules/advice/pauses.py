"""How to let writes go on, when something holds them."""

from redismon.facts.hangs import Hold
from redismon.facts.sample import Sample
from redismon.rules.advice.catalogue import ABORT_FAILOVER, ABORT_SHUTDOWN, UNPAUSE
from redismon.rules.advice.remedy import advise
from redismon.rules.rehearsal.actions import Run
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_REPAIR = "Repair the replica that it waits for."


def end_the_hold(hold: Hold, node: Node, sample: Sample, snapshot: Snapshot) -> tuple[str, ...]:
    def run(command: str) -> list[Run]:
        return [Run(node.address, command)]

    if not snapshot.is_in_charge(node):
        return (
            f"{node.address} has been replaced, and these clients have not noticed. Point them at "
            "the new master. Do not let their writes go on here, because they would be lost.",
        )
    if hold is Hold.WAIT:
        return (
            "Bring back a replica, or check that clients do not ask for more replicas than exist. "
            "The master has these writes, but a failover can lose them.",
        )
    if hold is Hold.SHUTDOWN:
        purpose = "Or cancel the shutdown."
        return (_REPAIR, *advise(ABORT_SHUTDOWN, purpose, run("SHUTDOWN ABORT"), snapshot))
    if hold is Hold.FAILOVER:
        if sample.info.master_failover_state != "waiting-for-sync":
            return (_REPAIR,)
        purpose = "Or cancel the failover."
        return (_REPAIR, *advise(ABORT_FAILOVER, purpose, run("FAILOVER ABORT"), snapshot))
    purpose = "Find out who sent CLIENT PAUSE. If no failover or move is under way, end the pause."
    return advise(UNPAUSE, purpose, run("CLIENT UNPAUSE"), snapshot)
