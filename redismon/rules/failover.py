"""Which replica is safe to promote, and what its promotion would lose."""

from redismon.facts.link import CAUGHT_UP
from redismon.facts.observations import FailureKind
from redismon.facts.unknown import difference, lowest_if_unknown, total
from redismon.report.result import Candidate
from redismon.report.units import format_bytes, format_seconds
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.roots import descendants
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.witnesses import DEFAULT_PING_PERIOD


def safe_replicas(master: Node, snapshot: Snapshot) -> int | None:
    if master.current is None:
        return None
    return sum(not _objections(link, master, snapshot) for link in descendants(master, snapshot))


def candidates(deployment: str, master: Node, snapshot: Snapshot) -> list[Candidate]:
    """Best first."""
    links = descendants(master, snapshot)
    siblings = [snapshot.nodes[link.replica] for link in links if link.replica_sample]
    ranked = []
    for link in links:
        replica, at_risk = snapshot.nodes[link.replica], _at_risk(link, master, snapshot)
        reasons = _objections(link, master, snapshot)
        safe = not reasons
        if master.current is None and link.replica_sample:
            reasons += _among_survivors(replica, siblings, snapshot)
        elif safe:
            reasons.append("in sync: only the writes in flight are at risk")
            if replica.current is None:
                reasons.append("judged from its upstream alone; its priority is unknown")
        seconds = link.root_lag.seconds
        candidate = Candidate(
            deployment, master.address, link.replica, safe, at_risk, seconds, (*reasons,)
        )
        unfit = bool(_bars(link, master, snapshot) or _divergence(link, master, snapshot))
        term = snapshot.ancestry.term(replica.position.timeline) if replica.position else -1
        offset = lowest_if_unknown(replica.current.offset if replica.current else None)
        risk = float("inf") if at_risk is None else at_risk
        ranked.append(((not safe, unfit, risk, -term, -offset), candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def _at_risk(link: Link, master: Node, snapshot: Snapshot) -> int | None:
    """For a master that does not answer, a lower bound from the last samples."""
    replica, sample = snapshot.nodes[link.replica], link.replica_sample
    if master.sample is None:
        return None
    if sample is not None and sample.offset is None:
        return master.sample.offset or None
    gap = total(hop.lag.bytes for hop in snapshot.path_up(link))
    if gap is not None and master.current is not None:
        return gap
    if sample is None or replica.position is None or master.position is None:
        return None
    missing = snapshot.ancestry.missing(replica.position, master.position)
    return missing.bytes if missing else None


def _objections(link: Link, master: Node, snapshot: Snapshot) -> list[str]:
    replica, sample = snapshot.nodes[link.replica], link.replica_sample
    reasons = [f"down: {replica.condition}"] if replica.is_down else []
    for node in (replica, master):
        if node.waiting_for > CAUGHT_UP:
            reasons.append(f"{node.address} is slow to answer, so this may be out of date")
    if snapshot.has_been_promoted(link):
        reasons.append("detached: it is a master itself")
    elif sample is not None and sample.offset is None:
        reasons.append("never synced: it does not hold this master's data")
    else:
        reasons += _divergence(link, master, snapshot)
    if link.state == "syncing":
        reasons.append("syncing: a full sync is under way")
    if master.current is None:
        reasons.append("the master does not answer, so its last writes cannot be known")
    else:
        reasons += _behind(link, snapshot)
    return reasons + _bars(link, master, snapshot)


def _divergence(link: Link, master: Node, snapshot: Snapshot) -> list[str]:
    replica = snapshot.nodes[link.replica]
    ours, theirs = master.position, replica.position
    if ours is None or theirs is None or replica.holds_nothing:
        return []
    holds = snapshot.ancestry.holds(ours, theirs)
    if holds is False:
        return ["diverged: it holds writes that the master lacks"]
    if holds is None and not _is_fed(link, snapshot):
        return ["may have diverged: its data is not known to be from the master's history"]
    return []


def _is_fed(link: Link, snapshot: Snapshot) -> bool:
    """A replica is online only once its upstream has found its data to be its own."""
    return all(hop.state == "online" for hop in snapshot.path_up(link))


def _behind(link: Link, snapshot: Snapshot) -> list[str]:
    for hop in snapshot.path_up(link):
        where = "its link" if hop is link else f"the link above it, to {hop.replica},"
        if hop.state == "online" and not hop.working:
            return [f"silent: {where} has acknowledged nothing for {hop.ack_age} s"]
        if hop.state != "online" and not (hop is link and hop.state == "syncing"):
            return [f"behind: {where} is {hop.state}"]
    if link.state != "online":
        return []
    lag = link.root_lag
    if lag.seconds is None or lag.bytes is None:
        return ["its lag cannot be measured yet"]
    # An acknowledgement trails by up to a second at each hop that the replica does not confirm.
    if lag.unbounded or lag.seconds > CAUGHT_UP + (link.replica_sample is None):
        age = "over " * lag.unbounded + format_seconds(lag.seconds)
        return [f"behind by {format_bytes(lag.bytes)}, or {age} of writes"]
    return []


def _bars(link: Link, master: Node, snapshot: Snapshot) -> list[str]:
    """What would keep the cluster or Sentinel from choosing it."""
    replica, sample = snapshot.nodes[link.replica], link.replica_sample
    if replica.membership is not None or (sample and sample.info.cluster_enabled):
        bar = _cluster_bar(link, replica)
    else:
        bar = _sentinel_bar(link, replica, master, snapshot)
    return [f"barred: {bar}"] if bar else []


def _sentinel_bar(link: Link, replica: Node, master: Node, snapshot: Snapshot) -> str | None:
    says, sample = replica.sentinel_says, link.replica_sample
    if sample is not None and sample.info.slave_priority == 0:
        return "replica-priority is 0, so Sentinel never promotes it"
    if says is not None and (says.is_down or "disconnected" in says.flags):
        return "Sentinel cannot reach it"
    groups = (group for each in snapshot.sentinels for group in each.groups.values())
    if says is not None and any(g.lacks_quorum and says in g.replicas for g in groups):
        return "too few Sentinels are left to promote it"
    if snapshot.sentinels and link.upstream != master.address:
        return "Sentinel promotes only a master's direct replicas"
    return None


def _cluster_bar(link: Link, replica: Node) -> str | None:
    membership, sample, settings = replica.membership, link.replica_sample, replica.settings
    if membership is not None and "nofailover" in membership.member.flags:
        return "cluster-replica-no-failover is set"
    if membership is not None and membership.failed:
        return "the cluster holds it to have failed"
    timeout, factor = settings.cluster_node_timeout, settings.cluster_replica_validity_factor
    if sample is None or sample.link_up or not timeout or not factor:
        return None
    valid_for = (settings.repl_ping_period or DEFAULT_PING_PERIOD) + timeout * (factor + 1)
    if sample.link_down_seconds is None or sample.link_down_seconds > valid_for:
        return "unlinked for longer than cluster-replica-validity-factor allows"
    return None


def _among_survivors(replica: Node, siblings: list[Node], snapshot: Snapshot) -> list[str]:
    ancestry, ours = snapshot.ancestry, replica.position
    offset = replica.current.offset if replica.current else None
    if offset is None:
        return []
    leads = []
    for other in siblings:
        theirs = other.position
        if ours and theirs and ours.timeline != theirs.timeline:
            if ancestry.branch(ours.timeline, theirs.timeline):
                continue
            kind = "diverged" if ancestry.holds(theirs, ours) is False else "behind"
            return [f"{kind}: another replica follows a later history"]
        if other.current and (lead := difference(other.current.offset, offset)):
            leads.append((lead, other.address))
    if leads:
        return [f"behind {max(leads)[1]} by {format_bytes(max(leads)[0])}"]
    return [f"no replica holds more than this one, at offset {offset}"]


def can_stop(node: Node, snapshot: Snapshot) -> tuple[bool, str]:
    """Whether the node's data has a safe copy elsewhere, and why."""
    if node.role == "sentinel":
        return True, "it is a Sentinel and holds no data"
    link = snapshot.above.get(node.address)
    if node.role != "master" and link is not None:
        return _can_stop_replica(node, link, snapshot)
    if node.current is None:
        return False, f"it cannot be judged: {node.condition or 'no sample'}"
    if node.current.info.cluster_enabled and node.membership and node.serves_no_slots:
        return True, "it serves no slots"
    safe = [each.replica for each in candidates("", node, snapshot) if each.safe]
    return (True, f"{safe[0]} holds a safe copy") if safe else (False, "it has no safe replica")


def _can_stop_replica(node: Node, link: Link, snapshot: Snapshot) -> tuple[bool, str]:
    root = snapshot.root_of(link)
    if root.current is None or root.role != "master" or root.current.info.loading:
        return False, f"its master {root.address} does not answer, so it may hold the best copy"
    holds = snapshot.ancestry.holds(root.position, node.position)
    is_empty = node.current is not None and node.holds_nothing
    if holds is False and not is_empty:
        return False, f"it holds data that its master {root.address} lacks"
    if holds or is_empty or _is_fed(link, snapshot):
        return True, f"its master {root.address} holds all of its data"
    if node.failure is not None and node.failure.kind is FailureKind.REFUSED:
        return True, "it has already stopped"
    return False, f"it is not known whether its master {root.address} holds all of its data"
