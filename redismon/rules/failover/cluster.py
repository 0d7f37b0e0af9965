"""What a cluster would do, as its election works. It ignores replica-priority."""

from typing import NamedTuple

from redismon.facts.cluster import VIEW_LASTS, Membership
from redismon.facts.timeline import DEFAULT_PING_PERIOD
from redismon.report.units import plural, some_of
from redismon.rules.failover.obstacles import Election, Kind, Obstacle, no_replica, unread
from redismon.rules.failover.ties import furthest
from redismon.rules.wording import BUS_PORT
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.voters import Voters

FEWEST_MASTERS = 3  # with fewer, the others are no majority
MOST_VOTERS_NAMED = 5  # or each master's prediction would list all of the others


def cluster_election(master: Node, membership: Membership, snapshot: Snapshot) -> Election:
    obstacles, links = (
        _vote_obstacles(master, membership, snapshot),
        snapshot.links_below(master.address),
    )
    whys = {
        link: exclusion(link, snapshot.nodes[link.replica])
        or _forgotten(snapshot.nodes[link.replica], membership, snapshot)
        for link in links
    }
    eligible = [link for link, why in whys.items() if why is None]
    cut_off = _cut_off(eligible, master, snapshot.voters[membership.cluster.anchor])
    if len(cut_off) < len(eligible):
        eligible = [link for link in eligible if link not in cut_off]
        # A master that has voted waits before it votes again, even if its vote never arrived.
        cut_off = {link: gaps for link, gaps in cut_off.items() if not gaps.unasked}
    obstacles += (_no_votes_for(link.replica, gaps) for link, gaps in cut_off.items())
    if not links and master.current and master.current.replicas:
        unlisted = ", ".join(line.address for line in master.current.replicas)
        reason = f"the cluster has forgotten the replica of {master.address}: {unlisted}"
        obstacles.append(Obstacle(Kind.NO_REPLICA, reason, "Add a replica, and let it sync."))
    elif not links:
        obstacles.append(no_replica(master))
    elif not eligible:
        excluded = ", ".join(f"{link.replica} ({why})" for link, why in whys.items())
        reason = f"no replica of {master.address} is eligible for election: {excluded}"
        obstacles.append(
            Obstacle(Kind.NO_CHOICE, reason, "Give it a working replica that is eligible.")
        )
    return Election(furthest(eligible, snapshot), tuple(obstacles))


def _vote_obstacles(master: Node, membership: Membership, snapshot: Snapshot) -> list[Obstacle]:
    voters = snapshot.voters[membership.cluster.anchor]
    if voters.count < FEWEST_MASTERS:
        reason = (
            f"a cluster of {plural(voters.count, 'master')} cannot elect a replica: an election "
            f"needs the votes of {voters.needed}, and {voters.count - 1} would be left"
        )
        return [Obstacle(Kind.TOO_SMALL, reason, "Add masters until there are three.")]
    failed = [address for address in voters.failed if address != master.address]
    doubtful = [address for address in voters.unread if address != master.address]
    left = voters.count - 1 - len(failed)
    if left < voters.needed:
        reason = (
            f"the cluster would have no quorum: an election needs the votes of {voters.needed} "
            f"masters, and {left} would be left, because {some_of(failed)} failed"
        )
        return [Obstacle(Kind.VOTES, reason, "Follow the advice for each failed master.")]
    if left - len(doubtful) < voters.needed:
        return _unread_voters(doubtful, snapshot)
    return []


def _unread_voters(addresses: list[str], snapshot: Snapshot) -> list[Obstacle]:
    named = map(snapshot.node_at, addresses[:MOST_VOTERS_NAMED])
    found = [unread(node.address, snapshot.why_unread(node) or "no sample") for node in named]
    if others := len(addresses) - len(found):
        reason = f"{plural(others, 'more master')} cannot be read either"
        found.append(Obstacle(Kind.UNREAD, reason, "Let redismon read every master."))
    return found


class _Gaps(NamedTuple):
    """The voters that a replica cannot connect to, and those that cannot connect to it."""

    unasked: list[str]
    unheard: list[str]


def _cut_off(links: list[Link], master: Node, voters: Voters) -> dict[Link, _Gaps]:
    """The replicas that would get too few votes only because of the cluster bus."""
    bus, found = voters.bus, {}
    spare = voters.count - len({*voters.failed, master.address}) - voters.needed
    if not bus.missed_by or spare < 0:
        return {}
    others = [address for address in voters.answering if address != master.address]
    for link in links:
        unasked = [voter for voter in others if bus.is_cut(link.replica, voter)]
        unheard = [voter for voter in others if bus.is_cut(voter, link.replica)]
        if len({*unasked, *unheard}) > spare:
            found[link] = _Gaps(unasked, unheard)
    return found


def _no_votes_for(replica: str, gaps: _Gaps) -> Obstacle:
    sources, targets = ([replica], gaps.unasked) if gaps.unasked else (gaps.unheard, [replica])
    return Obstacle(
        Kind.VOTES,
        f"{replica} would not get the votes that it asks for, because {some_of(sources)} cannot "
        f"connect to {some_of(targets)} on the cluster bus",
        f"On {some_of(targets)}, check cluster-announce-ip and cluster-announce-bus-port, and the "
        f"firewall to the {BUS_PORT}.",
    )


def _forgotten(replica: Node, master: Membership, snapshot: Snapshot) -> str | None:
    """A master ignores the request for a vote from a node that it does not know."""
    cluster, voters = master.cluster, snapshot.voters[master.cluster.anchor]
    member_id = replica.membership.member.id if replica.membership else replica.member_id
    if replica.left_cluster or (member_id and member_id not in cluster.members):
        return "the cluster has forgotten it"
    if member_id is None or all(member_id in ids for ids in cluster.rosters.values()):
        return None
    masters = (m for m in cluster.members.values() if m.slots and m.id != master.member.id)
    addresses = (cluster.addresses.get(member.id, "") for member in masters)
    ignoring = [
        address
        for address in addresses
        if cluster.is_unknown_to(address, member_id) and address not in voters.failed
        # An old view may be from before the replica joined.
        if cluster.opinions[address].time > min(replica.first_seen, snapshot.now - VIEW_LASTS)
    ]
    left = voters.count - len({*voters.failed, cluster.addresses.get(master.member.id)})
    if not ignoring or left - len(ignoring) >= voters.needed:
        return None
    return (
        f"it would get too few votes, because it is not in CLUSTER NODES on {', '.join(ignoring)}"
    )


def exclusion(link: Link, replica: Node) -> str | None:
    """Why the replica would not ask for votes."""
    membership, sample, settings = replica.membership, link.replica_sample, replica.settings
    if membership is not None and "nofailover" in membership.member.flags:
        return "cluster-replica-no-failover is set"
    if membership is not None and membership.failed:
        return "the cluster has marked it as failed"
    if replica.has_stopped and replica.is_down:
        return "it has stopped"
    timeout, factor = settings.cluster_node_timeout, settings.cluster_replica_validity_factor
    if sample is None or sample.link_up or not timeout or not factor:
        return None
    # One node timeout is taken off its link's age, and one passes before the election.
    valid_for = (settings.repl_ping_period or DEFAULT_PING_PERIOD) + timeout * factor
    if sample.link_down_seconds is None or sample.link_down_seconds > valid_for:
        return "it has been disconnected for longer than cluster-replica-validity-factor allows"
    return None
