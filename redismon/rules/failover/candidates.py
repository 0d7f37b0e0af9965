"""Which replica is safe to promote, and what its promotion would lose."""

from redismon.facts.unknown import difference, lowest_if_unknown, total
from redismon.report.result import Candidate
from redismon.report.units import format_bytes
from redismon.rules.failover import cluster, sentinel
from redismon.rules.failover.fitness import divergence, lacks, overflow
from redismon.rules.failover.succession import unfit_for_the_job
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.roots import descendants
from redismon.snapshot.snapshot import Snapshot


def safe_replicas(master: Node, snapshot: Snapshot) -> int | None:
    if master.current is None or (master.hides_replicas and master.address not in snapshot.below):
        return None
    return sum(not _objections(link, master, snapshot) for link in descendants(master, snapshot))


def candidates(deployment: str, master: Node, snapshot: Snapshot) -> list[Candidate]:
    """Best first."""
    links = descendants(master, snapshot)
    siblings = [snapshot.nodes[link.replica] for link in links if link.replica_sample]
    ranked = []
    for link in links:
        replica, at_risk = snapshot.nodes[link.replica], bytes_at_risk(link, master, snapshot)
        reasons = _objections(link, master, snapshot)
        safe = not reasons
        if master.current is None and link.replica_sample:
            reasons += _among_survivors(replica, siblings, snapshot)
        elif safe:
            reasons.append("in sync: only the writes in flight are at risk")
            if replica.current is None:
                reasons.append("only its upstream's data was checked, so its priority is unknown")
        seconds = link.root_lag.seconds
        candidate = Candidate(
            deployment, master.address, link.replica, safe, at_risk, seconds, (*reasons,)
        )
        unfit = bool(bars(link, master, snapshot) or divergence(link, master, snapshot))
        term = snapshot.ancestry.term(replica.position.timeline) if replica.position else -1
        offset = lowest_if_unknown(replica.current.offset if replica.current else None)
        risk = float("inf") if at_risk is None else at_risk
        ranked.append(((not safe, unfit, risk, -term, -offset), candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def bytes_at_risk(link: Link, master: Node, snapshot: Snapshot) -> int | None:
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
    replica, links = snapshot.nodes[link.replica], descendants(master, snapshot)
    too_small = overflow(replica, master)
    reasons = lacks(link, master, snapshot) + bars(link, master, snapshot)
    unfit = unfit_for_the_job(replica, master, links, snapshot)
    reasons += [f"unfit: {each.reason}" for each in unfit if not each.is_a_remark]
    return [*reasons, f"too small: {too_small.reason}"] if too_small else reasons


def bars(link: Link, master: Node, snapshot: Snapshot) -> list[str]:
    """What would keep the cluster or Sentinel from choosing it."""
    replica, sample = snapshot.nodes[link.replica], link.replica_sample
    if replica.membership is not None or (sample and sample.info.cluster_enabled):
        bar = cluster.exclusion(link, replica)
    else:
        bar = _sentinel_bar(link, replica, master, snapshot)
    return [f"not eligible: {bar}"] if bar else []


def _sentinel_bar(link: Link, replica: Node, master: Node, snapshot: Snapshot) -> str | None:
    if link.replica_sample is not None and link.replica_sample.info.slave_priority == 0:
        return "replica-priority is 0, so Sentinel never promotes it"
    for sentinels, views in snapshot.sentinel_views(master.address) if master.is_managed else ():
        if link.upstream != master.address:
            return "Sentinel promotes only a master's direct replicas"
        if all(view.lacks_quorum for view in views):
            return "too few Sentinels are left to promote it"
        if views[0].peers is not None:
            listed = (
                each for each in views[0].replicas if sentinels.place_of(each) == link.replica
            )
            return sentinel.exclusion(next(listed, None), replica, views[0], master)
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
            return [f"{kind}: another replica has a newer replication history"]
        if other.current and (lead := difference(other.current.offset, offset)):
            leads.append((lead, other.address))
    if leads:
        return [f"behind {max(leads)[1]} by {format_bytes(max(leads)[0])}"]
    return [f"no replica has more data than this one, which is at offset {offset}"]
