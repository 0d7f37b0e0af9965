"""What Sentinel would do, as sentinel.c decides it. Any Sentinel may lead, on its own view."""

from collections import defaultdict
from collections.abc import Iterator

from redismon.facts.sentinel import Group, Instance, SentinelSet
from redismon.facts.unknown import above, below, known
from redismon.report.units import format_seconds
from redismon.rules.failover.obstacles import Election, Kind, Obstacle, no_replica, unread
from redismon.rules.failover.ties import furthest
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.sentinel_lists import with_unknown_peers
from redismon.snapshot.snapshot import Snapshot

PING_VALID_FOR = 5.0
# It allows ten times down-after-milliseconds, and one of them passes before a failover starts.
LINK_DOWN_TIMES = 9
DEFAULT_PRIORITY = 100
SHORTEST_DOWN_AFTER = 0.2  # Sentinel looks at its instances about every 0.1 s
SHORTEST_FAILOVER_TIMEOUT = 2.0  # it sees a promotion in the INFO that it reads once a second
VIEW_HOLDS = 30.0
DESYNC = 1.0  # the most that a Sentinel adds to its wait at random
KEEPS_A_CONNECTION_FOR = 15.0  # however silent it is
END_TILT = (
    "Find what stalls the Sentinels or moves their clocks. TILT ends 30 s after the last stall "
    "or clock change."
)


def under_way(views: tuple[Group, ...]) -> list[Obstacle]:
    if not any(view.is_failing_over for view in views):
        return []
    reason = f"Sentinel is running a failover of {views[0].name} right now"
    return [Obstacle(Kind.UNDER_WAY, reason, "Wait for the failover to end.")]


def sentinel_election(
    master: Node, sentinels: SentinelSet, views: tuple[Group, ...], snapshot: Snapshot
) -> Election:
    obstacles = vote_obstacles(sentinels, views, snapshot) + under_way(views)
    obstacles += _waiting(master, views, snapshot) + _confused(views)
    agreeing = [view for view in views if sentinels.place_of(view.chosen) == master.address]
    leaders = [view for view in agreeing if _can_lead(view, sentinels, views, snapshot, False)]
    chosen: dict[str, Link] = {}
    for view in leaders or agreeing:
        election = _choice(view, master, sentinels, snapshot)
        chosen |= {link.replica: link for link in election.chosen if link.replica not in chosen}
        obstacles += election.obstacles
    # Not only the leaders: one that takes its peers to be down can lead a moment later.
    obstacles += (each for view in agreeing for each in _too_hasty(view))
    obstacles += map(_may_undo_it, with_unknown_peers(views, snapshot)[:1] if leaders else ())
    return Election(tuple(chosen.values()), tuple(dict.fromkeys(obstacles)))


def _too_hasty(view: Group) -> Iterator[Obstacle]:
    if below(view.down_after, SHORTEST_DOWN_AFTER):
        yield Obstacle(
            Kind.UNREAD,
            f"down-after-milliseconds is so low on {view.observer} that it takes working nodes to "
            "be down, so it may abort a failover or start a second one",
            f"Raise down-after-milliseconds on {view.observer} to at least 1000.",
        )
    if below(view.failover_timeout, SHORTEST_FAILOVER_TIMEOUT):
        yield Obstacle(
            Kind.UNREAD,
            f"failover-timeout is so low on {view.observer} that it may give up a failover after "
            "it has promoted a replica",
            f"Raise failover-timeout on {view.observer}. Its default is 180000.",
        )


def _may_undo_it(view: Group) -> Obstacle:
    """A Sentinel learns of a peer, and of that peer's failover, from the same messages."""
    reason = (
        f"{view.observer} does not hear all of the other Sentinels, so it may not learn of a "
        "failover, and may make the new master a replica again"
    )
    return Obstacle(Kind.UNREAD, reason, "Follow the advice of sentinel_quorum.")


def _waiting(master: Node, views: tuple[Group, ...], snapshot: Snapshot) -> list[Obstacle]:
    """After an attempt, each Sentinel that led or voted waits for twice the failover-timeout."""
    tried = [view.tried_by for view in views if view.tried_by and view.epoch == views[0].epoch]
    if not tried or any(view.is_failing_over for view in views):
        return []
    timeouts = known(*(view.failover_timeout for view in views))
    tried_by = min(known(max(tried), _was_lost_by(master)))
    left = tried_by + 2 * min(timeouts, default=0) + DESYNC - snapshot.now
    if left <= 0:
        return []
    reason = (
        f"a failover of {views[0].name} was aborted, and Sentinel starts no other for twice its "
        f"failover-timeout: up to {format_seconds(left)} more"
    )
    remedy = "Wait until then. The Sentinels' logs say why it was aborted, at `-failover-abort`."
    return [Obstacle(Kind.LATE, reason, remedy)]


def _was_lost_by(master: Node) -> float | None:
    """A Sentinel connects again after an outage, so the youngest connection dates the last one."""
    survey = master.survey
    if survey is None or survey.youngest_sentinel is None or master.current is None:
        return None
    return survey.time - survey.youngest_sentinel + KEEPS_A_CONNECTION_FOR


def listed_twice(view: Group) -> tuple[str, ...]:
    """Addresses that the Sentinel takes for different servers, and that have one run id."""
    addresses: dict[str, list[str]] = defaultdict(list)
    for instance in (view.master, *view.replicas):
        if instance.id and instance.is_reachable:
            addresses[instance.id].append(instance.address)
    return next((tuple(sorted(each)) for each in addresses.values() if len(each) > 1), ())


def _confused(views: tuple[Group, ...]) -> list[Obstacle]:
    """It promotes the server at one address, and points it at the new master at the other."""
    twice = next(filter(None, map(listed_twice, views)), None)
    if twice is None:
        return []
    both = " and as ".join(twice)
    reason = f"Sentinel lists one server as {both}, and can make it a replica of itself"
    return [Obstacle(Kind.WRITES, reason, "Follow the advice of sentinel_quorum.")]


def vote_obstacles(
    sentinels: SentinelSet, views: tuple[Group, ...], snapshot: Snapshot, without: str = ""
) -> list[Obstacle]:
    """Why no Sentinel could be elected to lead a failover of the group."""
    if any(_can_lead(view, sentinels, views, snapshot, True, without) for view in views):
        return []
    nodes = [snapshot.nodes[a] for a in sentinels.addresses if a in snapshot.nodes and a != without]
    if any(view.peers is None for view in views):
        return [unread(views[0].observer, "it refuses to list its peers")]
    if any(_can_lead(view, sentinels, views, snapshot, False, without) for view in views):
        whys = ((node, snapshot.why_unread(node)) for node in nodes if not node.has_stopped)
        missing = [unread(node.address, why) for node, why in whys if why]
        return missing or [unread(views[0].observer, "it has not reported its groups recently")]
    best = min(views, key=lambda view: (view.observer == without, view.needed - view.usable))
    voters = _voters(best, sentinels, snapshot, False, without)
    tilted = [node.address for node in voters if node.is_in_tilt]
    if tilted and len(voters) >= best.needed:
        reason = (
            f"too few Sentinels can act on {best.name}: {', '.join(tilted)} "
            f"{'is' if len(tilted) == 1 else 'are'} in TILT mode, and the quorum is {best.quorum}"
        )
        return [Obstacle(Kind.VOTES, reason, END_TILT)]
    if len(voters) >= best.needed:
        reason = f"the Sentinels of {best.name} do not agree on which node is its master"
        return [
            Obstacle(
                Kind.VOTES, reason, "Wait for them to agree, or correct the Sentinel that is wrong."
            )
        ]
    reason = (
        f"the Sentinels of {best.name} {'would lose' if without else 'have lost'} their quorum: "
        f"{len(voters)} of {len(best.peers or ()) + 1} could vote, and a failover needs "
        f"{best.needed}"
    )
    remedy = "Bring the other Sentinels back, or add one."
    if len(best.peers or ()) + 1 < sum(node.current is not None for node in nodes):
        remedy = "Some Sentinels do not know each other. Follow the advice of sentinel_quorum."
    return [Obstacle(Kind.VOTES, reason, remedy)]


def _voters(
    view: Group, sentinels: SentinelSet, snapshot: Snapshot, surely: bool, without: str
) -> list[Node]:
    """The observer and the peers that it reaches. `surely` leaves out those that cannot be read."""
    peers = (sentinels.place_of(peer) for peer in view.peers or () if peer.is_reachable)
    addresses = (a for a in dict.fromkeys((view.observer, *peers)) if a != without)
    nodes = (snapshot.node_at(address) for address in addresses)
    if surely:
        return [node for node in nodes if not snapshot.why_unread(node)]
    return [node for node in nodes if not (node.has_stopped and node.is_down)]


def _can_lead(
    view: Group,
    sentinels: SentinelSet,
    views: tuple[Group, ...],
    snapshot: Snapshot,
    surely: bool,
    without: str = "",
) -> bool:
    """One in TILT, or with another master, still votes, but does not count for the quorum."""
    master = views[0].chosen.address
    if view.chosen.address != master or (surely and snapshot.now - view.time > VIEW_HOLDS):
        return False
    voters = _voters(view, sentinels, snapshot, surely, without)
    dissenters = {other.observer for other in views if other.chosen.address != master}
    acting = {node.address for node in voters if not node.is_in_tilt} - dissenters
    has_quorum = view.quorum is not None and len(acting) >= view.quorum
    has_majority = view.peers is not None and len(voters) >= view.needed
    return view.observer in acting and has_quorum and has_majority


def _choice(view: Group, master: Node, sentinels: SentinelSet, snapshot: Snapshot) -> Election:
    links = {link.replica: link for link in snapshot.links_below(master.address)}
    listed = {sentinels.place_of(instance): instance for instance in view.replicas}
    if view.peers is None:
        return Election()  # it refuses to say
    if not listed and not links:
        return Election(obstacles=(no_replica(master),))
    eligible: list[tuple[int, Link]] = []
    excluded = []
    for address in dict.fromkeys((*listed, *links)):
        node = snapshot.node_at(address)
        instance = listed.get(address)
        if why := exclusion(instance, node, view, master):
            excluded.append(f"{address} ({why})")
        else:
            # It may choose a node that it lists, though that no longer follows this master.
            stray = Link(upstream=master.address, replica=address, state="missing")
            eligible.append((_priority(instance, node), links.get(address, stray)))
    if not eligible:
        reason = f"Sentinel has no replica of {master.address} to promote: {', '.join(excluded)}"
        remedy = "Give it a replica that the Sentinels can reach, with a replica-priority above 0."
        return Election(obstacles=(Obstacle(Kind.NO_CHOICE, reason, remedy),))
    lowest = min(priority for priority, _ in eligible)
    first = [
        link for priority, link in eligible if priority == lowest and link.replica in snapshot.nodes
    ]
    return Election(furthest(first, snapshot))


def _priority(instance: Instance | None, node: Node) -> int:
    """Sentinel reads each replica's INFO again before it chooses."""
    own = node.current.info.slave_priority if node.current else None
    return known(own, instance.priority if instance else None, DEFAULT_PRIORITY)[0]


def exclusion(instance: Instance | None, node: Node, view: Group, master: Node) -> str | None:
    """Why this Sentinel would pass the replica over."""
    if instance is None:
        # SENTINEL REPLICAS leaves out a replica with `replica-announced no`, which can be chosen.
        if node.current is None or node.current.info.replica_announced is not False:
            return "Sentinel does not list it under this address"
        instance = Instance(node.address, frozenset())
    is_gone = node.has_stopped and node.is_down
    if is_gone or not instance.is_reachable or above(instance.unanswered_seconds, PING_VALID_FOR):
        return "Sentinel cannot reach it"
    if _priority(instance, node) == 0:
        return "replica-priority is 0, so Sentinel never promotes it"
    # One that has never synced reports no time, and passes.
    down_for = node.current.link_down_seconds if node.current else instance.link_down_seconds
    is_too_old = view.down_after is not None and above(
        down_for, LINK_DOWN_TIMES * view.down_after + 1
    )
    return "its link has been down for too long" if is_too_old and master.current else None
