"""Whether the clients of a master could log in to its successor, and do their work there."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.facts.acl import DEFAULT_USER, UNKNOWN_RULES, user_of
from redismon.facts.clients import Fate, count_since
from redismon.facts.commands import ACL_LIST
from redismon.facts.streaks import Tally
from redismon.facts.unknown import above
from redismon.report.units import plural
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.permissions import lost_rights, misses_a_password
from redismon.rules.failover.workload import in_use, may_be_used
from redismon.snapshot.node import Node

COME_AND_GO = 5  # logins in a row, each within half a minute of the last
STARTED_TOGETHER = 60.0
LATELY = 30.0


def locked_out(successor: Node, master: Node) -> Iterator[Obstacle]:
    ours, theirs, address = master.profile.users, successor.profile.users, successor.address
    if users_may_differ(master, successor) and _may_have_named_users(master):
        yield Obstacle(
            Kind.UNREAD,
            f"the ACL users of {master.address} and {address} were not changed alike, "
            "and redismon may not read them",
            "Grant redismon +acl|list, so that it can compare the users.",
        )
    if ours is None or theirs is None or ours == theirs:
        return
    for name in ours:
        if why := lost_rights(name, master, successor, in_use(master)):
            yield _for_the_user(name, f"on {address}, the user {name} {why}", successor, master)
        elif why := lost_rights(name, master, successor, may_be_used(master)):
            # Nobody needs that right now, so it pages nobody. Its clients may need it at any time.
            found = _for_the_user(name, f"on {address}, the user {name} {why}", successor, master)
            yield found if found.is_a_remark else replace(found, kind=Kind.UNREAD)
        elif misses_a_password(name, master, successor):
            reason = f"on {address}, the user {name} does not have all of its passwords"
            yield Obstacle(Kind.UNREAD, reason, f"Give {name} the same passwords on every node.")


def _for_the_user(name: str, fault: str, successor: Node, master: Node) -> Obstacle:
    remedy = (
        f"Give the user {name} the same password and rules on {successor.address} as on "
        f"{master.address}. Replication does not copy ACL users."
    )
    users = master.survey.users if master.survey else None
    if users and name in users:
        clients = plural(users[name], "client")
        reason = f"{fault}, and {master.address} has {clients} logged in as that user"
        return Obstacle(Kind.CLIENTS, reason, remedy)
    if users is None:
        reason = f"{fault}, and the clients of {master.address} could not be listed"
        return Obstacle(Kind.UNREAD, reason, remedy)
    if _may_have_unlisted_clients(name, master, successor):
        reason = f"{fault}, and clients that connect only briefly may log in as that user"
        return Obstacle(Kind.UNREAD, reason, remedy)
    return Obstacle(Kind.NOTE, f"{fault}, but no client is logged in as that user now", remedy)


def _may_have_unlisted_clients(name: str, master: Node, successor: Node) -> bool:
    """No counter says as which user a client logs in."""
    if name != DEFAULT_USER and name == successor.profile.settings.get("masteruser"):
        return False
    streak = master.streak(Tally.LOGINS, within=LATELY)
    logins = streak.count if streak else 0
    if name != DEFAULT_USER or not user_of((master.profile.users or {})[name]).needs_no_password:
        return logins >= COME_AND_GO or master.has_new_clients
    # The clients of an open server do not log in.
    since = master.sample.time - LATELY if master.sample else 0.0
    connections = count_since(master.history.fates.get(Fate.CONNECTED, ()), since)
    has_others = bool(master.survey and master.survey.users)
    return connections - logins >= COME_AND_GO or not has_others


def users_may_differ(master: Node, replica: Node) -> bool:
    """Where their rules cannot be read, there may still be a sign of a change on one node only."""
    ours, theirs = master.sample, replica.sample
    if not (ours and theirs and unread_users(replica, master)):
        return False
    denials = {node.refused.get(ACL_LIST) for node in (master, replica)}
    if denials == {"NOPERM", None}:
        return True
    counts_own_reads = ours.major < 7 and master.profile.users is not None
    if not (ours.stats and theirs.stats) or counts_own_reads:
        return False
    lead = ours.stats.user_changes - theirs.stats.user_changes
    more, fewer = (ours, theirs) if lead > 0 else (theirs, ours)
    # One that has restarted since has lost its count, and may have loaded the same users.
    was_there = not above(fewer.started_at, (more.started_at or 0) + STARTED_TOGETHER)
    return lead != 0 and was_there


def _may_have_named_users(master: Node) -> bool:
    users = master.survey.users if master.survey else None
    return users is None or bool(users.keys() - {DEFAULT_USER})


def unread_users(successor: Node, master: Node) -> str | None:
    """What could not be compared."""
    both = (master.profile.users, successor.profile.users)
    if None in both:
        return "ACL users, passwords and permissions"
    are_only_names = any(UNKNOWN_RULES in users.values() for users in both if users)
    return "passwords and permissions" if are_only_names else None
