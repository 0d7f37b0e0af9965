"""Too few Sentinels are left to fail a master over, or their views do not agree."""

from collections import defaultdict

from msgspec.structs import replace

from redismon.facts.quantities import Duration
from redismon.facts.sentinel import SentinelSet
from redismon.facts.text import printable
from redismon.report.result import Severity
from redismon.report.units import plural
from redismon.rules.advice.members import restore_quorum
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Harm,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)
from redismon.rules.failover.obstacles import Kind
from redismon.rules.failover.sentinel import END_TILT, vote_obstacles
from redismon.rules.sentinel_views import (
    one_server_twice,
    unknown_peers,
    unlisted_replicas,
)
from redismon.snapshot.node import Node
from redismon.snapshot.sentinel_lists import answering
from redismon.snapshot.snapshot import Snapshot

GROUPS_NAMED = 3


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 10.0
    keep_firing_for: Duration = 6.0


def evaluate(sentinels: SentinelSet, snapshot: Snapshot, settings: Settings) -> Verdict:
    nodes = [snapshot.nodes[a] for a in sentinels.addresses if a in snapshot.nodes]
    all_down = bool(nodes) and all(node.is_down for node in nodes)
    if not all_down and not any(node.current for node in nodes):
        return WAITING
    verdict = (
        _too_few(sentinels, all_down, snapshot)
        or _cut_off(sentinels, snapshot)
        or _different_masters(sentinels, snapshot)
        or _forgotten_by_some(sentinels, snapshot)
        or unknown_peers(sentinels, snapshot)
        or one_server_twice(sentinels, snapshot)
        or unlisted_replicas(sentinels, snapshot)
        or _in_tilt(sentinels, snapshot)
        or _unlisted(sentinels, nodes)
    )
    if isinstance(verdict, Problem):
        return replace(verdict, is_of_a_group=True, harm=Harm.NO_FAILOVER)
    return verdict


def _unlisted(sentinels: SentinelSet, nodes: list[Node]) -> Verdict:
    odd = next((group.name for group in sentinels.groups if group.peers is None), None)
    if odd is None:
        return CLEAR
    if any(node.refuses("SENTINEL") for node in nodes):
        return WAITING  # that is reported for each node
    return Unknown(
        f"Sentinel does not list the members of the group {printable(odd, 80)}; if its name has "
        "bytes that are not UTF-8, rename it in sentinel.conf"
    )


def _too_few(sentinels: SentinelSet, all_down: bool, snapshot: Snapshot) -> Verdict:
    """One Sentinel that can gather the votes is enough."""
    short = [
        views[0]
        for views in sentinels.views.values()
        if views[0].peers is not None and (all_down or all(view.lacks_quorum for view in views))
    ]
    if not short:
        return CLEAR
    first = short[0]
    usable, known = 0 if all_down else first.usable, len(first.peers or ()) + 1
    down = [sentinels.place_of(peer) for peer in first.peers or () if peer.is_down or all_down]
    dead = [a for a in (*down, first.observer) if snapshot.node_at(a).current is None]
    running = len(answering(sentinels.views[first.name], snapshot))
    unknown = f" {running} Sentinels answer, but they do not know each other." * (running > known)
    names = ", ".join(group.name for group in short[:GROUPS_NAMED])
    more = f" and {len(short) - GROUPS_NAMED} more" if len(short) > GROUPS_NAMED else ""
    return Problem(
        Severity.CRITICAL,
        f"Sentinel cannot fail over {names}{more}: {usable} of {known} Sentinels can vote, and a "
        f"failover needs {first.needed}.{unknown}",
        {"usable_sentinels": usable, "known_sentinels": known, "quorum": first.quorum},
        restore_quorum(sentinels, first.name, dead, snapshot),
    )


def _cut_off(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    """Sentinels that have marked a living master as down can fail nothing over."""
    for views in sentinels.views.values():
        group = views[0]
        is_marked = 2 * sum(view.master.is_down for view in views) > len(views)
        master = snapshot.nodes.get(sentinels.place_of(group.master)) if is_marked else None
        sample = master.current if master and group.master.is_down else None
        if master and sample and sample.role == "master" and not sample.info.loading:
            return Problem(
                critical_if(all(replica.is_down for replica in group.replicas)),
                f"Sentinel has marked {master.address}, the master of {group.name}, as down, "
                "although it answers redismon.",
                {"sentinel_flags": sorted(group.master.flags)},
                (
                    "Check `sentinel auth-pass` and `auth-user`, and the network path from the "
                    "Sentinels to the master.",
                ),
                stands_alone=True,
            )
    return CLEAR


def _different_masters(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    """Also across Sentinels that do not know each other. The first set speaks for them all."""
    for name in sentinels.views:
        alike = [each for each in snapshot.sentinels if name in each.views]
        named_by = defaultdict(list)
        for each in alike:
            for view in each.views[name]:
                named_by[each.place_of(view.chosen)].append(view.observer)
        if len(named_by) > 1 and alike[0] is sentinels:
            views = (f"{master} (by {', '.join(sorted(who))})" for master, who in named_by.items())
            return Problem(
                Severity.WARNING,
                f"The Sentinels name different masters for {name}: {' and '.join(views)}. A "
                "client gets one or the other, depending on which Sentinel it asks.",
                {"masters": list(named_by)},
                (
                    "Check first which master has the data: Sentinel makes the other one its "
                    "replica, which discards its data. Check that the Sentinels can reach each "
                    "other. Then send SENTINEL REMOVE and SENTINEL MONITOR to each one that is "
                    "wrong. SENTINEL REMOVE also deletes the group's settings, such as auth-pass "
                    "and down-after-milliseconds. Copy them from its config file first, and "
                    "restore them with SENTINEL SET.",
                    "If they are separate groups with the same name, put them in separate "
                    "deployments.",
                ),
                GraceReason.MAY_BE_RECONFIGURING,
            )
    return CLEAR


def _forgotten_by_some(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    """node_down reports a dead Sentinel. This is about one that was retired and is half reset."""
    for name, views in sentinels.views.items():
        lists = {view.observer: view.peers for view in views if view.peers is not None}
        known = [{peer.address for peer in peers} for peers in lists.values()]
        dead = {
            (observer, peer.address)
            for observer, peers in lists.items()
            for peer in peers
            if peer.is_down
            and sentinels.place_of(peer) not in lists
            and any(peer.address not in each for each in known)
        }
        if dead:
            observers, peers = (sorted({pair[i] for pair in dead}) for i in (0, 1))
            places = [sentinels.places.get(peer, peer) for peer in peers]
            return Problem(
                Severity.WARNING,
                f"Dead Sentinels raise the majority needed for {name} on {', '.join(observers)}, "
                f"and the other Sentinels do not list them: {', '.join(peers)}.",
                {"dead_peers": peers},
                restore_quorum(sentinels, name, places, snapshot),
                GraceReason.MAY_BE_RECONFIGURING,
            )
    return CLEAR


def _in_tilt(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    nodes = (snapshot.nodes.get(address) for address in sentinels.addresses)
    tilted = sorted(node.address for node in nodes if node and node.is_in_tilt)
    if not tilted:
        return CLEAR
    blocks = any(
        obstacle.kind is Kind.VOTES
        for views in sentinels.views.values()
        for obstacle in vote_obstacles(sentinels, views, snapshot)
    )
    return Problem(
        Severity.WARNING if blocks else Severity.INFO,
        f"{plural(len(tilted), 'Sentinel')} will not act while in TILT mode ({', '.join(tilted)}), "
        f"{'which leaves too few for a failover' if blocks else 'but the others are enough'}.",
        {"in_tilt": tilted},
        (END_TILT,),
    )


RULE = Rule(
    "sentinel_quorum",
    "Too few Sentinels are left for a failover, or the Sentinels disagree.",
    Settings,
    lambda snapshot: snapshot.sentinels,
    evaluate,
    uses=("SENTINEL",),
)
