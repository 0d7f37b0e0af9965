"""Which replica is safe to promote, and what its promotion would lose."""

from redismon.model.link import CAUGHT_UP, Link
from redismon.model.node import Node
from redismon.model.view import View
from redismon.report.result import Candidate
from redismon.report.units import format_bytes, format_seconds

MOST_DESCENDANTS = 4096


def masters(view: View) -> list[Node]:
    """The roots of replication, dead ones too, that hold data which no successor has taken."""
    roots = []
    for node in view.nodes.values():
        membership = view.memberships.get(node.address)
        if membership is not None:
            is_root = membership.member.is_master and membership.member.slots > 0
        elif node.role is None:
            says = view.sentinel_says.get(node.address)
            said_to_be = node.address in view.below or (says and "master" in says.flags)
            # A target that never answered may be a master too.
            is_root = node.address not in view.above and bool(said_to_be or node.named)
        else:
            is_root = node.role == "master" and not view.left_cluster(node)
        if is_root and (node.current or view.successor(node) is None):
            roots.append(node)
    return [root for root in roots if root.state or _addresses_of(root, view)[0] == root.address]


def _addresses_of(master: Node, view: View) -> list[str]:
    """Replicas of one stream may each know a master that was never seen by another address."""
    streams = _streams_below(master.address, view) if master.state is None else None
    if not streams:
        return [master.address]
    unseen = (a for a in view.below if view.nodes[a].state is None and a not in view.above)
    same = [a for a in unseen if a == master.address or streams & _streams_below(a, view)]
    return sorted(same or [master.address], key=lambda address: not view.nodes[address].named)


def _streams_below(address: str, view: View) -> set[str]:
    replicas = (link.own for link in view.links_below(address) if link.own and link.own.offset)
    return {own.info.master_replid for own in replicas if own.info.master_replid}


def descendants(master: Node, view: View) -> list[Link]:
    found = [link for a in _addresses_of(master, view) for link in view.links_below(a)]
    seen = {master.address}
    for link in found:
        if link.replica not in seen and len(found) < MOST_DESCENDANTS:
            seen.add(link.replica)
            found += view.links_below(link.replica)
    return [link for link in found if link.replica != master.address]


def safe_replicas(master: Node, view: View) -> int | None:
    if master.current is None:
        return None
    return sum(not _objections(link, master, view) for link in descendants(master, view))


def candidates(deployment: str, master: Node, view: View) -> list[Candidate]:
    """Best first."""
    links = descendants(master, view)
    ranked = []
    for link in links:
        replica = view.nodes[link.replica]
        at_risk = _at_risk(link, master, view)
        reasons = _objections(link, master, view)
        safe = not reasons
        if master.current is None:
            reasons += _among_survivors(link, links, view)
        elif safe:
            reasons.append("in sync: only the writes in flight are at risk")
            if replica.current is None:
                reasons.append("judged from its upstream alone; its priority is unknown")
        candidate = Candidate(
            deployment, master.address, link.replica, safe, at_risk, link.lag_seconds, (*reasons,)
        )
        position = replica.current.offset if replica.current else None
        barred = bool(_bars(link, master, view)) or _has_diverged(replica, master, links, view)
        unknown = at_risk is None
        ranked.append(((not safe, barred, unknown, at_risk or 0, -(position or 0)), candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def _at_risk(link: Link, master: Node, view: View) -> int | None:
    """For a master that does not answer, a lower bound from its last sample."""
    source, own = master.state, link.own
    if source is None or source.offset is None:
        return None
    if own is not None and own.offset is None:
        return source.offset or None
    if master.current is None:
        same = own is not None and own.info.master_replid == source.info.master_replid
        return max(source.offset - (own.offset or 0), 0) if own and same else None
    gaps = [hop.lag_bytes for hop in view.path_up(link)]
    if None not in gaps:
        return sum(gap or 0 for gap in gaps)
    if own is not None and own.info.master_replid == source.info.master_replid is not None:
        return max(source.offset - (own.offset or 0), 0)
    return None


def _objections(link: Link, master: Node, view: View) -> list[str]:
    replica, own = view.nodes[link.replica], link.own
    reasons = []
    if replica.is_down:
        reasons.append(f"down: {replica.condition}")
    for node in (replica, master):
        if view.now - (node.waiting_since or view.now) > CAUGHT_UP:
            reasons.append(f"{node.address} is slow to answer, so this may be out of date")
    if own is not None and own.offset is None:
        reasons.append("never synced: it does not hold this master's data")
    elif link.state != "online" and _has_diverged(replica, master, [], view):
        reasons.append("diverged: its data is not from the master's present history")
    if link.state == "syncing":
        reasons.append("syncing: a full sync is under way")
    if master.current is None:
        reasons.append("the master does not answer, so its last writes cannot be known")
    else:
        reasons += _behind(link, view)
    return reasons + _bars(link, master, view)


def _behind(link: Link, view: View) -> list[str]:
    for hop in view.path_up(link):
        where = "its link" if hop is link else f"the link above it, to {hop.replica},"
        if hop.state == "online" and not hop.working:
            return [f"silent: {where} has acknowledged nothing for {hop.ack_age} s"]
        if hop.state != "online" and not (hop is link and hop.state == "syncing"):
            return [f"behind: {where} is {hop.state}"]
    if link.state != "online":
        return []
    if link.lag_seconds is None:
        return ["its lag cannot be measured yet"]
    # An acknowledgement trails by up to a second at each hop that the replica does not confirm.
    if link.lag_unbounded or link.lag_seconds > CAUGHT_UP + (link.own is None):
        gap = sum(hop.lag_bytes or 0 for hop in view.path_up(link))
        age = "over " * link.lag_unbounded + format_seconds(link.lag_seconds)
        return [f"behind by {format_bytes(gap)}, or {age} of writes"]
    return []


def _has_diverged(replica: Node, master: Node, siblings: list[Link], view: View) -> bool:
    own, source = replica.current, master.state
    if own is None or own.offset is None or own.info.master_replid is None:
        return False
    if source is None:
        # Without the master, a stream that a sibling's has taken over from is the older one.
        states = (view.nodes[link.replica].current for link in siblings)
        return any(state and state.parent_replid == own.info.master_replid for state in states)
    if own.info.master_replid == source.info.master_replid:
        return False
    forked_at = source.info.second_repl_offset or 0
    return own.info.master_replid != source.parent_replid or own.offset >= forked_at


def _bars(link: Link, master: Node, view: View) -> list[str]:
    """What would keep the cluster or Sentinel from choosing it."""
    replica, own = view.nodes[link.replica], link.own
    membership = view.memberships.get(link.replica)
    if membership is None and not (own and own.info.cluster_enabled):
        says = view.sentinel_says.get(link.replica)
        if own is not None and own.info.slave_priority == 0:
            return ["barred: replica-priority is 0, so Sentinel never promotes it"]
        if says is not None and (says.is_down or "disconnected" in says.flags):
            return ["barred: Sentinel cannot reach it"]
        groups = (group for each in view.sentinels for group in each.groups.values())
        if says is not None and any(g.lacks_quorum and says in g.replicas for g in groups):
            return ["barred: too few Sentinels are left to promote it"]
        if view.sentinels and link.upstream != master.address:
            return ["barred: Sentinel promotes only a master's direct replicas"]
        return []
    if membership is not None and "nofailover" in membership.member.flags:
        return ["barred: cluster-replica-no-failover is set"]
    if membership is not None and membership.failed:
        return ["barred: the cluster holds it to have failed"]
    settings = replica.settings
    timeout, factor = settings.cluster_node_timeout, settings.cluster_replica_validity_factor
    if own is None or own.link_up or not timeout or not factor:
        return []
    valid_for = (settings.repl_ping_period or 10) + timeout * (factor + 1)
    if own.link_down_seconds is None or own.link_down_seconds > valid_for:
        return ["barred: unlinked for longer than cluster-replica-validity-factor allows"]
    return []


def _among_survivors(link: Link, links: list[Link], view: View) -> list[str]:
    own = link.own
    if own is None or own.offset is None:
        return []
    if _has_diverged(view.nodes[link.replica], Node(link.upstream, 0.0), links, view):
        return ["diverged: another replica follows a later history"]
    ahead = max(
        (other.own.offset or 0, other.replica)
        for other in links
        if other.own and other.own.info.master_replid == own.info.master_replid
    )
    if ahead[0] > own.offset:
        return [f"behind {ahead[1]} by {format_bytes(ahead[0] - own.offset)}"]
    return [f"no replica holds more than this one, at offset {own.offset}"]


def can_stop(node: Node, view: View) -> tuple[bool, str]:
    """Whether the node's data has a safe copy elsewhere, and why."""
    if node.role == "sentinel":
        return True, "it is a Sentinel and holds no data"
    above = view.above.get(node.address)
    if node.role == "master" or above is None:
        if node.current is None:
            return False, f"it cannot be judged: {node.condition or 'no sample'}"
        membership = view.memberships.get(node.address)
        if node.current.info.cluster_enabled and membership and not membership.member.slots:
            return True, "it serves no slots"
        safe = [c.replica for c in candidates("", node, view) if c.safe]
        return (True, f"{safe[0]} holds a safe copy") if safe else (False, "it has no safe replica")
    root = view.root_of(above)
    if root.current is None or root.role != "master" or root.current.info.loading:
        return False, f"its master {root.address} does not answer, so it may hold the best copy"
    if _has_diverged(node, root, [], view):
        return False, f"it holds data that its master {root.address} lacks"
    return True, f"its master {root.address} holds all of its data"
