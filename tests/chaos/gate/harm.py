"""Stops a node, and compares the deployment after it has settled with what it was before."""

import time
from dataclasses import dataclass

from tests.chaos.gate import probes
from tests.chaos.ledger import ACKNOWLEDGED, key

# Replication is asynchronous, so no gate can vouch for the last writes.
GRACE_SECONDS = 2
# Long enough for a second election after a split vote.
FAILOVER_TAKES = 40
NOTICING_TAKES = RECOVERY_TAKES = 20
SENTINELS_CAN_ACT = {"CKQUORUM", "enough Sentinels out of TILT"}


@dataclass(frozen=True)
class State:
    has_master: bool
    masters_keys: frozenset
    all_keys: frozenset  # on any node that runs
    accepts_writes: bool
    quorums: frozenset


def harms(before, after, excused=frozenset()):
    """What is worse than before. A weakness that is as it was is no harm."""
    found = []
    if not after.has_master:
        found.append("no replica took over")
    elif missing := before.masters_keys - after.masters_keys - excused:
        found.append(f"the master lacks {len(missing)} keys")
    elif gone := before.all_keys - after.all_keys - excused:
        found.append(f"the last copy of {len(gone)} keys is gone")
    if after.has_master and before.accepts_writes and not after.accepts_writes:
        found.append("writes are refused")
    return (*found, *(f"lost {name}" for name in sorted(before.quorums - after.quorums)))


def lasting_faults(before, after, has_sentinels):
    """What was broken before the stop and still is, in the words that the gate has for it."""
    found = []
    if after.has_master and not (before.accepts_writes or after.accepts_writes):
        found.append("would refuse writes")
    if has_sentinels and not before.quorums | after.quorums >= SENTINELS_CAN_ACT:
        found += ["too few Sentinels can act", "their quorum"]
    return tuple(found)


def stop(stage, plan, node, advised, keep_up):
    """Gives the harms, the lasting faults, and any replica that was promoted automatically."""
    topology, master = stage.topology, stage.master

    def wait(seconds, until):
        def check():
            keep_up()
            return until()

        return stage.wait(seconds, check)

    before = _state(stage, plan)
    stopped_at = time.monotonic()
    stage.note(f"{'SIGTERM' if plan.gentle else 'SIGKILL'} {node}")
    node.stop() if plan.gentle else node.kill()

    if node is not master:
        if not wait(NOTICING_TAKES, lambda: probes.noticed(topology, node)):
            raise TimeoutError(f"nobody noticed that {node} stopped")
    elif topology.automatic:
        wait(FAILOVER_TAKES, lambda: stage.master.alive and stage.master.is_master)
    else:
        _promote_by_hand(stage, advised)
    wait(
        RECOVERY_TAKES * before.accepts_writes,
        lambda: not stage.master.alive or probes.accepts_writes(stage.master),
    )
    if node is not master and stage.master is not master:
        raise RuntimeError("a master that was not stopped was failed over")

    excused = {
        key(write.number)
        for write in list(stage.ledger.writes)
        if write.fate != ACKNOWLEDGED or write.sent_at > stopped_at - GRACE_SECONDS
    }
    promoted = stage.master if topology.automatic and stage.master is not master else None
    after = _state(stage, plan)
    lasting = lasting_faults(before, after, plan.topology == "sentinel")
    return harms(before, after, excused), lasting, promoted


def _promote_by_hand(stage, advised):
    if replicas := probes.running(stage.nodes):
        successor = advised if advised in replicas else max(replicas, key=_merit)
        stage.note(f"an operator promotes {successor}")
        stage.topology.promote(successor)


def _merit(replica):
    return len(probes.keys(replica)), replica.info("replication")["slave_repl_offset"]


def _state(stage, plan):
    # The write comes first, since it makes a master that is over its maxmemory evict.
    accepts_writes = probes.accepts_writes(stage.master)
    held = {node: frozenset(probes.keys(node)) for node in stage.nodes}
    return State(
        has_master=stage.master.alive,
        masters_keys=held[stage.master],
        all_keys=frozenset().union(*held.values()),
        accepts_writes=accepts_writes,
        quorums=frozenset(probes.quorums(stage.topology, plan)),
    )
