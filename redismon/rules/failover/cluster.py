"""What a cluster would do, as its election works. It ignores replica-priority."""

from redismon.facts.cluster import Cluster, Membership
from redismon.facts.timeline import DEFAULT_PING_PERIOD
from redismon.rules.failover.obstacles import Election, Kind, Obstacle, no_replica
from redismon.rules.failover.ties import furthest
from redismon.rules.failover.votes import count_votes
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def cluster_election(master: Node, membership: Membership, snapshot: Snapshot) -> Election:
    links, cluster = snapshot.links_below(master.address), membership.cluster
    whys = {
        link: exclusion(link, snapshot.nodes[link.replica])
        or _forgotten(snapshot.nodes[link.replica], cluster)
        for link in links
    }
    eligible = [link for link, why in whys.items() if why is None]
    winners, obstacles = count_votes(eligible, master, cluster, snapshot)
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
    return Election(furthest(winners, snapshot), tuple(obstacles))


def _forgotten(replica: Node, cluster: Cluster) -> str | None:
    member_id = replica.membership.member.id if replica.membership else replica.member_id
    is_unlisted = replica.left_cluster or (member_id and member_id not in cluster.members)
    return "the cluster has forgotten it" if is_unlisted else None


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
