"""The deployment after an action, once replication, Sentinel and the cluster have reacted."""

from typing import Any

from msgspec.structs import replace

from redismon.facts.link import Lag
from redismon.rules.failover.election import PredictedFailover
from redismon.rules.rehearsal.actions import (
    Action,
    Connect,
    Die,
    Follow,
    HandOver,
    Promote,
    Restart,
    Set,
    Start,
    Stop,
    TakeOver,
)
from redismon.rules.rehearsal.data import comes_back_short
from redismon.rules.rehearsal.outage import stopped
from redismon.rules.rehearsal.roles import master_at_start
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def after(action: Action, failover: PredictedFailover | None, snapshot: Snapshot) -> Snapshot:
    node = snapshot.node_at(action.node)
    match action:
        case Die() | Stop():
            snapshot = stopped([node.address], _changed(node, snapshot))
            if failover and failover.would_happen:
                return _failed_over(snapshot.nodes[failover.chosen[0].replica], snapshot)
        case Start() | Restart():
            master, is_clean = master_at_start(node, snapshot), isinstance(action, Restart)
            link = snapshot.above.get(node.address)
            snapshot = _started(node, is_clean, snapshot)
            if master and not (is_clean and link and not link.working):
                return _following(node.address, link.upstream if link else master.address, snapshot)
        case TakeOver() | HandOver():
            return _failed_over(node, snapshot)
        case Promote():
            return _promoted(node, snapshot)
        case Follow(in_file=True):
            pass
        case Connect():
            return _following(node.address, action.master, snapshot)
        case Set(name="maxmemory"):
            return _with_info(node, snapshot, maxmemory=action.size)
        case Set(name="appendonly") if node.hides_config:
            # At its next start it looks only for an AOF, and there is none.
            return _changed(node, snapshot, settings=replace(node.settings, save=""))
    return snapshot


def _changed(node: Node, snapshot: Snapshot, **fields: Any) -> Snapshot:
    return replace(snapshot, nodes={**snapshot.nodes, node.address: replace(node, **fields)})


def _with_info(node: Node, snapshot: Snapshot, **fields: Any) -> Snapshot:
    sample = node.sample and replace(node.sample, info=replace(node.sample.info, **fields))
    return _changed(node, snapshot, sample=sample, current=node.current and sample)


def _relinked(replica: str, link: Link | None, snapshot: Snapshot) -> Snapshot:
    above, below = dict(snapshot.above), dict(snapshot.below)
    if old := above.pop(replica, None):
        below[old.upstream] = [each for each in below[old.upstream] if each.replica != replica]
    if link is not None:
        above[replica], below[link.upstream] = link, [*below.get(link.upstream, ()), link]
    return replace(snapshot, above=above, below=below)


def _started(node: Node, is_clean: bool, snapshot: Snapshot) -> Snapshot:
    is_short = comes_back_short(node, is_clean) is not None
    node = replace(node, failure=None, is_down=False, current=node.sample)
    if not is_short:
        return _changed(node, snapshot)
    node = replace(node, position=None, holds_nothing=node.has_no_persistence)
    return _with_info(node, snapshot, master_replid=None, run_id=None)


def _promoted(node: Node, snapshot: Snapshot) -> Snapshot:
    sample = node.sample and replace(node.sample, role="master")
    snapshot = _changed(node, snapshot, role="master", sample=sample, current=sample)
    return _relinked(node.address, None, snapshot)


def _failed_over(successor: Node, snapshot: Snapshot) -> Snapshot:
    old = snapshot.above[successor.address].upstream
    snapshot = _promoted(successor, snapshot)
    for address in (*(link.replica for link in snapshot.links_below(old)), old):
        snapshot = _following(address, successor.address, snapshot)
    return snapshot


def _following(address: str, upstream: str, snapshot: Snapshot) -> Snapshot:
    node, source = snapshot.node_at(address), snapshot.node_at(upstream)
    link = Link(upstream=upstream, replica=address, state="down")
    if node.current is None or source.current is None:
        return _relinked(address, link, snapshot)
    sample, lag = replace(node.current, role="replica", keys=source.current.keys), Lag(0, 0.0)
    link = replace(link, state="online", working=True, lag=lag, root_lag=lag)
    data = {"position": source.position, "holds_nothing": source.holds_nothing}
    snapshot = _changed(node, snapshot, role="replica", sample=sample, current=sample, **data)
    return _relinked(address, link, snapshot)
