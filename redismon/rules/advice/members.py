"""Advice on nodes that have failed, moved or been removed."""

from collections.abc import Iterable, Sequence
from shlex import quote

from redismon.facts.address import ip_of, split_address
from redismon.facts.cluster import Member
from redismon.facts.sentinel import HELLO_CHANNEL, SentinelSet
from redismon.facts.unknown import above
from redismon.rules.advice.catalogue import ALLOW_HELLOS, MEET, RESET, TAKE_OVER
from redismon.rules.advice.remedy import advise, first_harm, warnings_of
from redismon.rules.advice.topology import MOST_CANDIDATES, by_fitness, least_harmful
from redismon.rules.rehearsal.actions import (
    Expel,
    ResetSentinel,
    Run,
    Start,
    TakeOver,
)
from redismon.rules.rehearsal.rehearse import rehearse
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

MOST_MEETINGS = 20
BUS_OFFSET = 10000


def restore_quorum(
    sentinels: SentinelSet, group: str, dead: Sequence[str], snapshot: Snapshot
) -> tuple[str, ...]:
    found = rehearse(snapshot, [Start(address) for address in dead[:1]])
    reset = forget_retired(sentinels, group, dead, snapshot)
    return (*warnings_of(found), "Bring the other Sentinels back.", *reset) if dead else ()


def take_over(replicas: Sequence[Node], snapshot: Snapshot) -> tuple[str, ...]:
    actions = least_harmful(
        ([TakeOver(node.address)] for node in by_fitness(replicas, snapshot)[:MOST_CANDIDATES]),
        snapshot,
    )
    if not actions:
        return ()
    purpose = f"Let {actions[0].node}, the best of its replicas, take over without a vote."
    return advise(TAKE_OVER, purpose, actions, snapshot, may_lose=True)


def forget_member(node: Node, snapshot: Snapshot) -> tuple[str, ...]:
    forget = "If it is gone permanently, send CLUSTER FORGET to every other node."
    return () if rehearse(snapshot, [Expel(node.address)]).harms else (forget,)


def forget_old_id(address: str, member: Member, snapshot: Snapshot) -> tuple[str, ...]:
    forget = f"If the id {member.id} will not come back, send CLUSTER FORGET with it to every node."
    return () if rehearse(snapshot, [Expel(address)]).harms else (forget,)


def allow_hellos(servers: Sequence[Node], user: str | None, snapshot: Snapshot) -> tuple[str, ...]:
    rules = f"{quote('&' + HELLO_CHANNEL)} +publish +subscribe"
    if user is None or not user.isprintable():
        return (
            f"Give Sentinel's user (`sentinel auth-user`) the rules {rules} on the master and on "
            "each replica. ACL LOG on the master names the user.",
        )
    actions = [Run(node.address, f"ACL SETUSER {quote(user)} {rules}") for node in servers]
    return advise(ALLOW_HELLOS, "Give the channel back to Sentinel's user.", actions, snapshot)


def forget_second_address(
    sentinels: SentinelSet, group: str, addresses: Sequence[str], snapshot: Snapshot
) -> tuple[str, ...]:
    gone = frozenset(sentinels.places.get(address, address) for address in addresses)
    return _reset(sentinels, group, gone, "Make the Sentinels forget the old address.", snapshot)


def forget_retired(
    sentinels: SentinelSet, group: str, retired: Iterable[str], snapshot: Snapshot
) -> tuple[str, ...]:
    gone = frozenset(retired)
    purpose = (
        f"If you removed {', '.join(sorted(gone))} on purpose, make the Sentinels forget that."
    )
    return _reset(sentinels, group, gone, purpose, snapshot)


def _reset(
    sentinels: SentinelSet, group: str, gone: frozenset[str], purpose: str, snapshot: Snapshot
) -> tuple[str, ...]:
    observers = (snapshot.node_at(view.observer) for view in sentinels.views[group])
    actions = [ResetSentinel(node.address, group, gone) for node in observers if node.current]
    if not actions or not gone:
        return ()
    if harm := first_harm(rehearse(snapshot, actions)):
        return (f"Do not reset the Sentinels now: {harm}.",)
    quorum = sentinels.views[group][0].quorum
    too_few = [f"That is not enough by itself: a failover needs {quorum} Sentinels, so add some."]
    return (*advise(RESET, purpose, actions, snapshot), *too_few * above(quorum, len(actions)))


def introduce(greeter: Node, members: list[Node], snapshot: Snapshot) -> tuple[str, ...]:
    """CLUSTER MEET takes no host name, and the others learn each address by gossip."""
    actions = []
    for node in members[:MOST_MEETINGS]:
        port = split_address(node.address)[1]
        bus = "" if node.bus_port in (None, port + BUS_OFFSET) else f" {node.bus_port}"
        if ip_of(node.host):
            actions.append(Run(greeter.address, f"CLUSTER MEET {quote(node.host)} {port}{bus}"))
    if not actions:
        return ("Send CLUSTER MEET to one node, with the new IP address of each of the others.",)
    rest = ("Do the same for the other nodes.",) * (len(members) > len(actions))
    return (*advise(MEET, "Tell the cluster the new addresses.", actions, snapshot), *rest)
