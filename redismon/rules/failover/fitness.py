"""Whether one replica holds its master's data, and could keep it and take writes as a master."""

from collections.abc import Iterator

from redismon.facts.link import CAUGHT_UP, NO_DRIFT, Drift
from redismon.facts.memory import counted_for_maxmemory
from redismon.facts.sample import Sample
from redismon.facts.unknown import above
from redismon.report.units import format_bytes, format_seconds, plural
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.snapshot.link import Link
from redismon.snapshot.memory import evictable_share, evicts, is_full
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

HEALTHY_ACK_AGE = 1  # one is due every second


def lacks(link: Link, master: Node, snapshot: Snapshot) -> list[str]:
    """Why the replica is not known to hold its master's data, bar the writes in flight."""
    replica = snapshot.nodes[link.replica]
    reasons = [f"down: {replica.condition}"] if replica.is_down else []
    for node in (replica, master):
        if node.current is not None and snapshot.why_unread(node):
            reasons.append(f"{node.address} is slow to answer, so this may be out of date")
    if gives_no_offset(master):
        reasons.append("unknown: its master gives no offset that redismon can compare")
    return reasons + shortfalls(link, master, snapshot)


def gives_no_offset(master: Node) -> bool:
    """As other engines and some managed services do. Waiting does not help."""
    return master.current is not None and master.current.offset is None


def _has_never_synced(sample: Sample) -> bool:
    return sample.offset is None and not sample.link_up and sample.engine.works_like_redis


def shortfalls(link: Link, master: Node, snapshot: Snapshot) -> list[str]:
    """Those of the reasons that the servers show, and that a failed poll cannot cause."""
    sample, reasons = link.replica_sample, []
    if snapshot.has_been_promoted(link):
        reasons.append("detached: it is a master itself")
    elif sample is not None and _has_never_synced(sample):
        reasons.append("never synced: it does not have this master's data")
    else:
        reasons += divergence(link, master, snapshot)
    if link.state == "syncing":
        reasons.append("syncing: a full sync is in progress")
    if master.current is None:
        return [*reasons, "the master does not answer, so its last writes are unknown"]
    return reasons + _behind(link, snapshot)


def divergence(link: Link, master: Node, snapshot: Snapshot) -> list[str]:
    drifted = next((hop for hop in snapshot.path_up(link) if hop.drift != NO_DRIFT), None)
    if drifted is not None:
        who = "it" if drifted is link else drifted.replica
        return [f"diverged: {who} {describe_drift(drifted.drift)}"]
    replica = snapshot.nodes[link.replica]
    if master.position is None or replica.position is None or replica.holds_nothing:
        return []
    holds = snapshot.ancestry.holds(master.position, replica.position)
    if holds is False:
        return ["diverged: it has writes that the master does not have"]
    if holds is None and not is_fed(link, snapshot):
        return ["may have diverged: redismon cannot confirm that its data came from this master"]
    return []


def describe_drift(drift: Drift) -> str:
    keys, rejected = drift.extra_keys, drift.rejected_writes + drift.earlier_rejections
    signs = (
        (keys < 0, f"has {plural(-keys, 'key')} fewer than its upstream"),
        (keys > 0, f"has {plural(keys, 'key')} more than its upstream"),
        (drift.misplaced_keys, f"has {plural(drift.misplaced_keys, 'key')} in the wrong database"),
        (drift.evicted_keys, f"has evicted {plural(drift.evicted_keys, 'key')} at its maxmemory"),
        (
            drift.own_writes,
            f"has accepted {plural(drift.own_writes, 'write')} from its own clients",
        ),
        (rejected, f"has rejected {plural(rejected, 'replicated write')}"),
    )
    return " and ".join(words for shown, words in signs if shown)


def is_fed(link: Link, snapshot: Snapshot) -> bool:
    """A replica is online only once its upstream has found its data to be its own."""
    return all(hop.state == "online" for hop in snapshot.path_up(link))


def is_acknowledging(link: Link, snapshot: Snapshot) -> bool:
    """An upstream that was itself held up has not read the acknowledgements yet."""
    source = snapshot.nodes[link.upstream].current
    allowed = HEALTHY_ACK_AGE + round(source.latency if source else 0)
    return link.working and not above(link.ack_age, allowed)


def is_just_late(link: Link) -> bool:
    """On a busy host, a healthy replica's acknowledgement can come a second late."""
    return link.state == "online" and link.ack_age == HEALTHY_ACK_AGE + 1


def is_only_late(link: Link, master: Node, snapshot: Snapshot) -> bool:
    return is_just_late(link) and not (link.lag.is_behind or divergence(link, master, snapshot))


def _behind(link: Link, snapshot: Snapshot) -> list[str]:
    for hop in snapshot.path_up(link):
        where = "its link" if hop is link else f"the link above it, to {hop.replica},"
        if hop.state == "online" and not is_acknowledging(hop, snapshot):
            return [f"silent: {where} has acknowledged nothing for {hop.ack_age} s"]
        if hop.state != "online" and not (hop is link and hop.state == "syncing"):
            return [f"behind: {where} is {hop.state}"]
    if link.state != "online":
        return []
    lag = link.root_lag
    if lag.seconds is None or lag.bytes is None:
        return [] if gives_no_offset(snapshot.root_of(link)) else ["its lag cannot be measured yet"]
    # An acknowledgement trails by up to a second at each hop that the replica does not confirm.
    if lag.unbounded or lag.seconds > CAUGHT_UP + (link.replica_sample is None):
        age = "over " * lag.unbounded + format_seconds(lag.seconds)
        return [f"behind by {format_bytes(lag.bytes)}, or {age} of writes"]
    return []


def is_smaller(replica: Sample, master: Sample) -> bool:
    """Where both have one limit, a cache that fills it evicts by design."""
    ours, theirs = replica.info.maxmemory, master.info.maxmemory
    return bool(ours) and theirs is not None and (theirs == 0 or above(theirs, ours or theirs))


def overflow(replica: Node, master: Node) -> Obstacle | None:
    """A replica ignores its maxmemory and its policy until it is promoted."""
    sample, source = replica.current, master.sample
    if sample is None or not (limit := sample.info.maxmemory):
        return None
    if not (is_full(sample) and (is_smaller(sample, source) if source else master.has_stopped)):
        return _other_policy(replica, sample, master, source) if source else None
    used = counted_for_maxmemory(sample.info) or limit
    excess = max(1 - limit / used, 0)
    refuses = evictable_share(sample) <= excess or not evicts(sample)
    return Obstacle(
        Kind.WRITES if refuses else Kind.DATA,
        f"{replica.address} uses {format_bytes(used)} and has a maxmemory of "
        f"{format_bytes(limit)}, so as a master it would "
        f"{'refuse writes' if refuses else 'evict keys'}",
        f"Raise maxmemory on {replica.address} to that of {master.address}.",
        0 if refuses else round((sample.keys or 0) * excess),
    )


def _other_policy(replica: Node, sample: Sample, master: Node, source: Sample) -> Obstacle | None:
    """The writes that fill the master go on, so its successor fills up too, whatever its limit."""
    ours, theirs = sample.info.maxmemory_policy, source.info.maxmemory_policy
    if not (ours and theirs and is_full(source)) or ours.split("-")[0] == theirs.split("-")[0]:
        return None
    if evicts(source) and not evicts(sample):
        kind, effect = Kind.WRITES, "refuse writes"
    elif evictable_share(sample) > evictable_share(source):
        kind, effect = Kind.DATA, f"evict keys that {master.address} keeps"
    else:
        return None
    return Obstacle(
        kind,
        f"{master.address} is at its maxmemory with the policy {theirs}, and {replica.address} "
        f"has the policy {ours}, so as a master it would {effect}",
        f"Set maxmemory-policy to {theirs} on {replica.address}.",
    )


def replicas_needed(node: Node) -> tuple[int, bool]:
    """min-replicas-to-write, and whether it may be more. INFO shows only that it is at least 1."""
    setting, sample = node.settings.min_replicas_to_write, node.sample
    if sample is None or sample.info.min_slaves_good_slaves is None:
        return 0, False
    return (setting, False) if setting else (1, True)


def may_need_more(node: Node, replicas: int) -> Iterator[Obstacle]:
    if replicas_needed(node)[1]:
        yield Obstacle(
            Kind.UNREAD,
            f"{node.address} has a min-replicas-to-write that redismon cannot read, so it may "
            f"refuse writes with {plural(replicas, 'good replica')}",
            "Give min_replicas_to_write under `declared`, or grant redismon +config|get.",
        )


def refusals(replica: Node, followers: int) -> Iterator[Obstacle]:
    """Why it would refuse writes as a master with this many replicas."""
    address, needed = replica.address, replicas_needed(replica)[0]
    if followers < needed:
        yield Obstacle(
            Kind.WRITES,
            f"{address} would refuse writes as a master: its min-replicas-to-write is {needed}, "
            f"and it would have {plural(followers, 'replica')}",
            f"Add a replica, or lower min-replicas-to-write on {address}.",
        )
    else:
        yield from may_need_more(replica, followers)
    if replica.current is not None and replica.disk_stops_writes:
        yield Obstacle(
            Kind.WRITES,
            f"{address} would refuse writes as a master, because it cannot write to its disk",
            f"Fix the failed save or AOF write on {address}.",
        )


def stranded_by(replica: Node, others: list[Node]) -> list[str]:
    """The replicas that are too old to load a full sync from it."""
    return [o.address for o in others if o is not replica and o.cannot_sync_from(replica)]
