"""If this master died now, what would happen?"""

from redismon.facts.unknown import known
from redismon.report.result import Prediction
from redismon.rules.failover.candidates import bytes_at_risk
from redismon.rules.failover.election import PredictedFailover
from redismon.rules.failover.fitness import gives_no_offset, replicas_needed
from redismon.rules.failover.obstacles import Kind
from redismon.rules.rehearsal.actions import Die
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def if_it_died(master: Node, snapshot: Snapshot) -> PredictedFailover:
    death = Die(master.address)
    failover: PredictedFailover | None = snapshot.derived.get(death)
    if failover is None:
        failover = snapshot.derived[death] = rehearse(snapshot, [death]).failovers[0]
    return failover


def predict(deployment: str, master: Node, snapshot: Snapshot) -> Prediction:
    failover = if_it_died(master, snapshot)
    chosen = (
        failover.chosen
        if failover.manager == "nobody" or failover.would_happen is not False
        else ()
    )
    successors = [snapshot.nodes[link.replica] for link in chosen]
    is_known = bool(successors) and not any(map(snapshot.why_unread, successors))
    keeps_data = is_known and not (snapshot.why_unread(master) or gives_no_offset(master))
    loses_data = failover.has(Kind.DATA) or (False if keeps_data else None)
    has_no_master = not chosen and failover.would_happen is False
    refuses_writes = has_no_master or failover.has(Kind.WRITES) or failover.has(Kind.CLIENTS)
    may_refuse = not is_known or any(replicas_needed(node)[1] for node in successors)
    running = [node.address for node in successors if not (node.has_stopped and node.is_down)]
    return Prediction(
        deployment=deployment,
        master=master.address,
        manager=failover.manager,
        would_happen=failover.would_happen,
        replica=running[0] if running else None,
        tie=tuple(running),
        at_risk_bytes=max(
            known(*(bytes_at_risk(e, master, snapshot) for e in chosen)), default=None
        ),
        at_risk_seconds=max(known(*(link.root_lag.seconds for link in chosen)), default=None),
        loses_data=loses_data if chosen else None,
        accepts_writes=False if refuses_writes else None if may_refuse else True,
        strands=failover.strands if chosen else (),
        reasons=tuple(obstacle.reason for obstacle in failover.obstacles),
        is_master_silent=master.current is None and master.is_silent,
    )
