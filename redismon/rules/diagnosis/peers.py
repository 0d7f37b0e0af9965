"""Why Sentinels do not work together, and why a cluster has lost a member's address."""

from collections import Counter
from collections.abc import Iterable, Iterator

from redismon.facts.acl import UNKNOWN_RULES, covers, user_of
from redismon.facts.cluster import Cluster, Member
from redismon.facts.sentinel import HELLO_CHANNEL, Group, SentinelSet
from redismon.facts.text import printable
from redismon.rules.advice.members import (
    allow_hellos,
    forget_old_id,
    forget_second_address,
    take_over,
)
from redismon.rules.diagnosis.row import Case, Diagnosis, never
from redismon.rules.failover.sentinel import listed_twice
from redismon.snapshot.identities import is_outside, last_address, replicas_of
from redismon.snapshot.node import Node
from redismon.snapshot.sentinel_lists import (
    answering,
    denies_pubsub,
    do_not_meet,
    is_half_connected,
    unlisted_by,
)

GroupViews = tuple[SentinelSet, tuple[Group, ...]]  # some Sentinels, and their views of one group


def _watches(case: Case) -> Iterator[GroupViews]:
    """Those of a set of Sentinels, or of a master."""
    yield from case.snapshot.sentinel_views(case.node.address)
    for sentinels in case.snapshot.sentinels:
        if sentinels.key == case.key:
            yield from ((sentinels, views) for views in sentinels.views.values())


def _master_of(watch: GroupViews, case: Case) -> Node:
    sentinels, views = watch
    return case.snapshot.node_at(sentinels.place_of(views[0].master))


def _shared_id(case: Case) -> str:
    """Each Sentinel names its connection after its id, and has one for each group."""
    watches = list(_watches(case))
    groups_of = Counter(_master_of(watch, case) for watch in watches)
    for watch in watches:
        master = _master_of(watch, case)
        if master.survey and do_not_meet(watch[1], case.snapshot):
            for sentinel_id, connections in Counter(master.survey.sentinel_ids).most_common(1):
                if (count := connections // groups_of[master]) > 1:
                    return (
                        f"{count} Sentinels share the id {sentinel_id}, so they ignore each other"
                    )
    return ""


def _denying_hellos(case: Case) -> list[Node]:
    """The servers that deny the hello channel, where that would explain what Sentinel shows."""
    found: list[Node] = []
    for sentinels, views in _watches(case):
        instances = [each for view in views for each in (view.master, *view.replicas)]
        if not do_not_meet(views, case.snapshot):
            instances = list(filter(is_half_connected, instances))
        nodes = (case.snapshot.node_at(sentinels.place_of(each)) for each in instances)
        found += filter(_denies_hellos, dict.fromkeys(nodes))
    return found


def _denies_hellos(node: Node) -> bool:
    return denies_pubsub(node) and _rules_allow_hellos(node) is not True


def _sentinel_user(node: Node) -> str | None:
    users = node.survey.sentinel_users if node.survey else ()
    return users[0] if len(users) == 1 else None


def _rules_allow_hellos(node: Node) -> bool | None:
    rules = (node.profile.users or {}).get(_sentinel_user(node) or "", UNKNOWN_RULES)
    if rules == UNKNOWN_RULES:
        return None
    return any(
        rights.allows("publish", "@pubsub @fast")
        and rights.allows("subscribe", "@pubsub @slow")
        and any(covers(pattern, HELLO_CHANNEL) for pattern in rights.channels)
        for rights in user_of(rules).rights
    )


def _users_name(case: Case) -> str | None:
    return next(filter(None, map(_sentinel_user, _denying_hellos(case))), None)


def _say_hellos_are_denied(case: Case) -> str:
    servers, user = ", ".join(node.address for node in _denying_hellos(case)), _users_name(case)
    who = f"Sentinel's user {printable(user, 80)}" if user else "Sentinel"
    return f"an ACL on {servers} denies {who} its hello channel, {HELLO_CHANNEL}"


def _unreached_peers(case: Case) -> list[str]:
    """Sentinels that answer redismon, and that those who are short of votes call down."""
    short = ((s, views[0]) for s, views in _watches(case) if views[0].lacks_quorum)
    down = {s.place_of(peer) for s, view in short for peer in view.peers or () if peer.is_down}
    return sorted(address for address in down if case.snapshot.node_at(address).current)


def _cannot_read_the_master(case: Case) -> bool:
    """A Sentinel takes a server's run id from INFO, as it does the replicas."""
    views = ((s, view) for s, each in _watches(case) for view in answering(each, case.snapshot))
    blind = (view for sentinels, view in views if unlisted_by(view, sentinels, case.snapshot))
    return any(view.master.id is None for view in blind)


def _has_unlisted_replicas(case: Case) -> bool:
    views = ((s, view) for s, each in _watches(case) for view in answering(each, case.snapshot))
    return any(unlisted_by(view, sentinels, case.snapshot) for sentinels, view in views)


def _forget_second_address(case: Case) -> Iterable[str]:
    for sentinels, views in _watches(case):
        if twice := next(filter(None, map(listed_twice, views)), None):
            return forget_second_address(sentinels, views[0].name, twice, case.snapshot)
    return ()


def _lost_member(case: Case) -> tuple[Cluster, Member] | None:
    for cluster in case.snapshot.clusters:
        for member in (cluster.members[each] for each in sorted(cluster.unaddressed)):
            place = last_address(member, cluster, case.snapshot) or member.label
            if place == case.node.address:
                return cluster, member
    return None


def _has_a_new_id(case: Case) -> bool:
    lost = _lost_member(case)
    return lost is not None and is_outside(case.node, lost[0])


def _say_new_id(case: Case) -> str:
    lost, new = _lost_member(case), case.node.member_id
    ids = f", {new[:8]} instead of {lost[1].id[:8]}" if lost and new else ""
    return f"it has a new node id{ids}, because it has lost nodes.conf or was reset"


def rejoin_the_cluster(address: str | None) -> Iterable[str]:
    yield f"Keep clients away from {address}. Restore its old nodes.conf, if you still have that."
    yield (
        "Otherwise it has to join as a new, empty node, with `redis-cli --cluster add-node`. "
        "Check first that another node serves its slots and has all its keys, and keep a copy of "
        "its files."
    )


def _replace_the_member(case: Case) -> Iterable[str]:
    if (lost := _lost_member(case)) is None:
        return
    (cluster, member), snapshot = lost, case.snapshot
    if member.slots:
        steps = take_over(replicas_of(member, cluster, snapshot), snapshot)
        yield from steps or ["It has no working replica that could take over."]
    is_named = case.node.address != member.label
    yield from rejoin_the_cluster(case.node.address if is_named else "the node with the new id")
    yield from () if member.slots else forget_old_id(case.node.address, member, snapshot)


ROWS = (
    Diagnosis(
        "shared_sentinel_id",
        ("sentinel_quorum",),
        _shared_id,
        advice="Their files have the same `sentinel myid` line, as from one template or image. "
        "Remove that line from the template. Then, for one Sentinel at a time: stop it, remove the "
        "line from its file, and start it. SENTINEL MYID shows each id.",
        exact_reason=_shared_id,
    ),
    Diagnosis(
        "hello_denied",
        ("sentinel_quorum", "failover_blocked"),
        _denying_hellos,
        advice=lambda case: allow_hellos(_denying_hellos(case), _users_name(case), case.snapshot),
        exact_reason=_say_hellos_are_denied,
        is_certain=lambda case: False in map(_rules_allow_hellos, _denying_hellos(case)),
    ),
    Diagnosis(
        "sentinels_cut_off",
        ("sentinel_quorum",),
        _unreached_peers,
        advice="Check the network between the Sentinels, the addresses that they announce, and "
        "that `sentinel sentinel-pass` matches the password of the others.",
        exact_reason=lambda case: (
            "the Sentinels cannot reach each other, although redismon reaches "
            + ", ".join(_unreached_peers(case))
        ),
        is_certain=never,
    ),
    Diagnosis(
        "sentinels_do_not_meet",
        ("sentinel_quorum",),
        lambda case: any(do_not_meet(views, case.snapshot) for _, views in _watches(case)),
        advice=f"Sentinels find each other through the channel {HELLO_CHANNEL} of the master. "
        "Check that enough of them run, that each may publish and subscribe to it, and that each "
        "has its own `sentinel myid` and its own announced address.",
    ),
    Diagnosis(
        "sentinel_gets_no_info",
        ("sentinel_quorum",),
        _cannot_read_the_master,
        "Sentinel gets no reply to INFO from the master",
        "Check that Sentinel's user may run INFO on each server, and that INFO is not renamed.",
        is_certain=never,
    ),
    Diagnosis(
        "unknown_unlisted_replica",
        ("sentinel_quorum",),
        _has_unlisted_replicas,
        advice="Sentinel finds replicas in the master's INFO. Check that its user may run INFO, "
        "and that it can resolve the address that each replica announces: a host name needs "
        "`sentinel resolve-hostnames yes`.",
    ),
    Diagnosis("listed_twice", advice=_forget_second_address),
    Diagnosis(
        "lost_identity",
        ("cluster_degraded",),
        _has_a_new_id,
        advice=_replace_the_member,
        exact_reason=_say_new_id,
    ),
    Diagnosis(
        "lost_identity",
        ("cluster_degraded",),
        _lost_member,
        "a node with a new node id answered at its address, as after a start without nodes.conf",
        _replace_the_member,
        is_certain=never,
    ),
)
