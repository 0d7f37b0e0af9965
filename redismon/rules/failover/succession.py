"""Whether a replica could do its master's job, as far as their profiles and the clients show."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.rules.differences import that_matter, what_follows
from redismon.rules.failover.clients import unserved
from redismon.rules.failover.logins import unread_users
from redismon.rules.failover.next_link import untried_changes
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.permissions import cannot_be_moved, cannot_follow
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def unfit_for_the_job(
    successor: Node, master: Node, links: list[Link], snapshot: Snapshot
) -> Iterator[Obstacle]:
    """`links` are all those below the master."""
    yield from unserved(successor, master, len(links))
    yield from cannot_be_moved(successor, master, master, "promote")
    for link in links:
        if link.upstream == master.address and link.replica != successor.address and link.working:
            follower = snapshot.nodes[link.replica]
            yield from cannot_follow(follower, successor, present=master)
            yield from untried_changes(follower, master, link)
            yield from _unmoved(follower, master, successor, "redirect", Kind.CANNOT_FOLLOW)


def once_it_is_back(master: Node, successor: Node) -> Iterator[Obstacle]:
    """That the old master could not follow its successor harms nobody until it returns."""
    for each in cannot_follow(master, successor, present=None):
        yield each if each.is_a_remark else replace(each, kind=Kind.TO_SETTLE)
    yield from _unmoved(master, master, successor, "demote", Kind.TO_SETTLE)


def _unmoved(
    node: Node, master: Node, successor: Node, verb: str, kind: Kind
) -> Iterator[Obstacle]:
    """What is only in doubt has been said about the successor already."""
    found = cannot_be_moved(node, master, successor, verb)
    return (replace(each, kind=kind) for each in found if each.prevents_it)


def remarks_on(successor: Node, master: Node) -> Iterator[Obstacle]:
    """For a person who asks. They change no verdict."""
    for each in that_matter(master, successor):
        yield Obstacle(Kind.NOTE, what_follows(each, master, successor))
    ours, theirs = master.profile, successor.profile
    unread = {
        unread_users(successor, master): "+acl|list",
        "commands" if None in (ours.commands, theirs.commands) else None: "+command|info",
        "settings" if master.hides_config or successor.hides_config else None: "+config|get",
    }
    for what, permission in unread.items():
        if what is not None:
            reason = f"whether {successor.address} has the {what} of {master.address}"
            yield Obstacle(Kind.UNCHECKED, f"{reason}; that needs {permission}")
