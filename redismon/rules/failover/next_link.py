"""What a link that works does not prove about the next one."""

from collections.abc import Iterator

from redismon.facts.acl import OF_PASSWORD
from redismon.facts.events import Event
from redismon.facts.numbers import amount
from redismon.facts.profile import Section
from redismon.facts.unknown import above, below, difference, known
from redismon.report.units import format_bytes, format_seconds
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.permissions import differs_in_password, syncs_as
from redismon.snapshot.full_sync import fastest_writes_in_a_sync, sync_seconds
from redismon.snapshot.link import Link
from redismon.snapshot.load import sustained_write_rate
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_FOR_DIALLING = ("tls-replication", "bind-source-addr")
# Before Redis 7, the counters do not tell these from the reads.
_MAY_SET_A_PASSWORD = frozenset({"config|set", "acl|setuser", "acl|load", "config", "acl"})
LONGEST_SYNC_DELAY = 30.0  # the default is 5 s


def held_back_sync(replica: Node, upstream: Node) -> Iterator[Obstacle]:
    settings = upstream.profile.settings
    delay = amount(settings.get("repl-diskless-sync-delay")) or 0
    is_diskless = settings.get("repl-diskless-sync") == "yes"
    waits_for_others = is_diskless and settings.get("repl-diskless-sync-max-replicas") != "1"
    if waits_for_others and delay > LONGEST_SYNC_DELAY:
        yield Obstacle(
            Kind.LATE,
            f"{replica.address} may need a full sync, and {upstream.address} begins one only "
            f"after {format_seconds(delay)}",
            f"Lower repl-diskless-sync-delay on {upstream.address} first.",
        )


def overflowing_sync(replica: Node, upstream: Node, snapshot: Snapshot) -> Iterator[Obstacle]:
    """If the replica is a master now, its clients will write to the upstream."""
    writers = (upstream, replica) if replica.role == "master" else (upstream,)
    rate = max(known(0.0, *map(sustained_write_rate, writers)))
    takes = sync_seconds(upstream, snapshot.links_below(upstream.address))[0]
    if below(fastest_writes_in_a_sync(upstream, snapshot, takes), rate):
        yield Obstacle(
            Kind.CANNOT_FOLLOW,
            f"{replica.address} may need a full sync, which may never finish, because about "
            f"{format_bytes(rate * takes)} of writes would overflow the replica buffer of "
            f"{upstream.address}",
            "First throttle the writes. Or raise the limit for replicas in "
            f"client-output-buffer-limit on {upstream.address}, if it has the memory.",
        )


def untried_changes(replica: Node, master: Node, link: Link) -> Iterator[Obstacle]:
    if change := next(_changes(replica, master, link), None):
        yield Obstacle(
            Kind.TO_SETTLE,
            f"{replica.address} may not be able to connect again: {change} since its link was made",
            f"Check that change, and masterauth on {replica.address}. Then send it CLIENT KILL "
            "TYPE master, to try a new link while its master runs. If one of them is wrong, the "
            "link stays down until you correct it.",
        )
    else:
        yield from _unseen_change(replica, master, link)


def _unseen_change(replica: Node, master: Node, link: Link) -> Iterator[Obstacle]:
    """Before the first poll. Only a password that the two do not share hints at it."""
    name, made_at = link.client and link.client.user, _made_at(link, master)
    stats = master.sample.stats if master.sample else None
    is_younger_than_the_watch = above(difference(made_at, master.history.began), 1)
    if not (name and stats) or is_younger_than_the_watch:
        return
    why = differs_in_password(name, replica, master)
    if why and not _MAY_SET_A_PASSWORD.isdisjoint(stats.used):
        yield Obstacle(
            Kind.TO_SETTLE,
            f"{replica.address} may not be able to connect again: on {master.address}, the user "
            f"{name} {why}, unlike on the replica, and that may be newer than the link",
            f"Check masterauth on {replica.address}, and give the user {name} the same password on "
            "both. Replication does not copy passwords.",
        )


def _made_at(link: Link, master: Node) -> float | None:
    """At the latest, since its age is in whole seconds."""
    age = link.client.age if link.client else None
    return None if age is None or master.sample is None else master.sample.time - age + 1


def _changes(replica: Node, master: Node, link: Link) -> Iterator[str]:
    client = link.client
    if client is None:
        return
    name = syncs_as(replica, master)
    if name and client.user and name != client.user:
        yield f"its masteruser has changed from {client.user} to {name}"
    if (made_at := _made_at(link, master)) is None:
        return
    on_master = master.history.changed_while_running(made_at)
    if client.user and any(_is_of_a_password(each, client.user) for each in on_master):
        yield f"the password of the user {client.user} has changed on {master.address}"
    for event in replica.history.changed_while_running(made_at):
        if event.setting in _FOR_DIALLING:
            yield f"its {event.setting} has changed"


def _is_of_a_password(event: Event, name: str) -> bool:
    was_open, is_open = ("nopass" in str(rules).split() for rules in (event.old, event.new))
    user = Section.USERS + name
    return event.setting == user + OF_PASSWORD or (event.setting == user and was_open != is_open)
