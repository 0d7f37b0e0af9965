"""Whether clients, replicas and Sentinel could do on a successor what they do on the master."""

from collections.abc import Iterable, Iterator
from math import inf

from redismon.facts.acl import DEFAULT_USER, UNKNOWN_RULES, Rights, User, covers, user_of
from redismon.facts.numbers import amount
from redismon.facts.unknown import above, at_least
from redismon.report.units import plural
from redismon.rules.failover.obstacles import Kind, Obstacle
from redismon.rules.failover.workload import OF_A_REPLICA, OF_A_SENTINEL, OF_AN_OPERATOR
from redismon.rules.wording import command_name
from redismon.snapshot.node import Node


def lost_rights(name: str, master: Node, successor: Node, used: dict[str, str]) -> str | None:
    """What an application's user would meet on the successor. It completes "the user NAME".

    `used` has the commands to compare, with their ACL categories.
    """
    ours, theirs = (_user(name, node) for node in (master, successor))
    if ours is not None and not ours.is_on:
        return None
    if why := _cannot_log_in(name, ours, successor):
        return why
    if ours is None or theirs is None or ours.rights == theirs.rights:
        return None
    if master.profile.commands is None:
        return "has other permissions, which redismon cannot compare without +command|info"
    for rights in ours.rights:
        # Before Redis 7, the counters do not show which subcommand was run.
        named = (rule[1:] for rule in rights.commands if "|" in rule)
        parts = {n: used[n.partition("|")[0]] for n in named if n.partition("|")[0] in used}
        for command, its_categories in (e for e in (used | parts).items() if rights.allows(*e)):
            allowing = [each for each in theirs.rights if each.allows(command, its_categories)]
            if not allowing:
                return f"may not run {command_name(command)}"
            if lost := next(_out_of_reach(rights, allowing, its_categories), None):
                return f"may not {lost}"
    return None


def _out_of_reach(ours: Rights, theirs: list[Rights], categories: str) -> Iterator[str]:
    kinds = categories.split()
    modes = "RW" if "@write" in kinds or "@scripting" in kinds else "R" if "@read" in kinds else ""
    for mode, pattern in ours.keys:
        patterns = (p for each in theirs for m, p in each.keys if m == mode)
        if mode in modes and not any(covers(wider, pattern) for wider in patterns):
            yield f"{'read' if mode == 'R' else 'write'} all keys that match {pattern}"
    for pattern in ours.channels if "@pubsub" in kinds else ():
        if not any(covers(wider, pattern) for each in theirs for wider in each.channels):
            yield f"use all channels that match {pattern}"
    limits = [each.databases for each in theirs if each.databases is not None]
    is_limited = len(limits) == len(theirs)
    if modes and is_limited and not (ours.databases and ours.databases <= set().union(*limits)):
        yield "use the same databases"


def _user(name: str, node: Node) -> User | None:
    rules = (node.profile.users or {}).get(name, UNKNOWN_RULES)
    return None if rules == UNKNOWN_RULES else user_of(rules)


def _cannot_log_in(name: str, known_to_work: User | None, node: Node) -> str | None:
    """With any password that works for the same user on another server."""
    if node.profile.users is not None and name not in node.profile.users:
        return "does not exist"
    if (user := _user(name, node)) is None:
        return None
    if not user.is_on or not (user.needs_no_password or user.passwords):
        return "is disabled"
    if known_to_work is None:
        return None
    if known_to_work.needs_no_password:
        return None if user.needs_no_password else "needs a password"
    if user.needs_no_password:
        # Other users without a password accept any.
        return "has no password, so AUTH is refused" if name == DEFAULT_USER else None
    unknown = known_to_work.passwords_unknown_to(user)
    return "has another password" if unknown and unknown == known_to_work.passwords else None


def differs_in_password(name: str, node: Node, other: Node) -> str | None:
    """What the node's own password for the user would meet on the other."""
    own = _user(name, node)
    return _cannot_log_in(name, own, other) if own and _user(name, other) else None


def misses_a_password(name: str, master: Node, successor: Node) -> bool:
    """As halfway through a rotation. Nothing shows which one the clients use."""
    ours, theirs = _user(name, master), _user(name, successor)
    if ours is None or theirs is None or theirs.needs_no_password:
        return False
    return ours.is_on and bool(ours.passwords_unknown_to(theirs))


def _cannot_run(name: str, needed: Iterable[str], node: Node) -> str | None:
    user, known = _user(name, node), node.profile.commands
    for command in needed if user and known else ():
        categories = (known or {}).get(command) or (known or {}).get(command.partition("|")[0])
        if user and categories and not user.may_run(command, categories):
            return f"may not run {command_name(command)}"
    return None


def cannot_come_back(master: Node) -> Iterator[Obstacle]:
    """A client keeps its login, its database and its subscriptions when its user loses them."""
    if (survey := master.survey) is None:
        return
    for name, count in (survey.users or {}).items():
        if _user(name, master) is None:
            continue  # its rules cannot be read, or it was deleted, which closes its connections
        first = [command for user, command in survey.set_ups if user == name]
        # A connection that has not logged in yet is listed under the default user.
        why = None if name == DEFAULT_USER else _cannot_log_in(name, None, master)
        if why := why or _cannot_run(name, first, master):
            yield Obstacle(
                Kind.CLIENTS,
                f"{plural(count, 'client')} of {master.address} may not be able to connect as "
                f"before, because the user {name} {why} there",
                f"Correct the user {name} on {master.address}, or move those clients first.",
            )


def cannot_follow(follower: Node, new_master: Node, present: Node | None) -> Iterator[Obstacle]:
    """`present` is the master that it logs in to now, if there is one."""
    ours, theirs = follower.address, new_master.address
    # If its present peer has no such command either, they have agreed on another name.
    absent = [
        c for c in OF_A_REPLICA if _lacks(c, new_master) and not _lacks(c, present or follower)
    ]
    if absent:
        reason = f"{ours} could not sync from {theirs}, which has no {command_name(absent[0])}"
        yield Obstacle(Kind.CANNOT_FOLLOW, reason, f"Remove that rename-command from {theirs}.")
    if too_few := _lacks_a_database(follower, new_master):
        yield Obstacle(Kind.CANNOT_FOLLOW, too_few, f"Give {ours} as many databases as {theirs}.")
    if follower.profile.settings.get("dbfilename") == "":
        reason = f"{ours} has an empty dbfilename, so it cannot store a full sync"
        yield Obstacle(Kind.CANNOT_FOLLOW, reason, f"Set dbfilename on {ours}.")
    yield from _cannot_log_in_to_sync(follower, new_master, present)


def _lacks_a_database(follower: Node, new_master: Node) -> str | None:
    ours, theirs = (
        amount(each.profile.settings.get("databases")) for each in (follower, new_master)
    )
    reason = f"{follower.address} has {ours} databases, and would exit on loading"
    highest = max((new_master.sample and new_master.sample.databases) or (), default=0)
    if at_least(highest, ours or inf):
        return f"{reason} database {highest}"
    stats = follower.sample.stats if follower.sample else None
    if stats and stats.failed_selects and above(theirs, ours or inf):
        return f"{reason} a higher one, which its clients already try to select"
    return None


def syncs_as(follower: Node, master: Node) -> str | None:
    """The user of its next link. None if that is not known, or if its certificate may decide."""
    name = follower.profile.settings.get("masteruser")
    return None if name is None or _takes_certificates(master) else name or DEFAULT_USER


def _takes_certificates(master: Node) -> bool:
    return master.profile.settings.get("tls-auth-clients-user", "off") != "off"


def needs_a_password_to_sync(follower: Node, master: Node) -> bool:
    """False if that is not known."""
    name = syncs_as(follower, master)
    user = _user(name, master) if name else None
    return user is not None and not user.needs_no_password


def _cannot_log_in_to_sync(
    follower: Node, new_master: Node, present: Node | None
) -> Iterator[Obstacle]:
    ours, theirs = follower.address, new_master.address
    if _takes_certificates(new_master):
        return
    if name := syncs_as(follower, new_master):
        # A master has never tried its masterauth. Most likely it is that of its replicas.
        model = present or (follower if follower.role == "master" else None)
        known_to_work = _user(name, model) if model else None
        why = _cannot_log_in(name, known_to_work, new_master)
        if why := why or _cannot_run(name, OF_A_REPLICA, new_master):
            yield Obstacle(
                Kind.CANNOT_FOLLOW,
                f"{ours} could not sync from {theirs}: it logs in as the user {name}, which "
                f"{why} there",
                f"Create the same replication user on every node, with +psync +replconf +ping. "
                f"Set masteruser and masterauth on {ours} to that user.",
            )
            return
    user = _user(name or DEFAULT_USER, new_master)
    if present is not None:
        return
    usual = new_master.profile.settings.get("masteruser")
    is_unlike_its_replicas = follower.role == "master" and usual and name == DEFAULT_USER != usual
    if user and not user.needs_no_password and is_unlike_its_replicas:
        # Nothing has ever tried its masterauth, and it was not set up like its replicas.
        yield Obstacle(
            Kind.CANNOT_FOLLOW,
            f"{ours} has no masteruser, although {theirs} logs in as {usual}, so it probably "
            "could not sync from a new master",
            f"Set masteruser and masterauth on {ours} as on {theirs}.",
        )
    else:
        yield Obstacle(
            Kind.UNCHECKED,
            "the masterauth of each node, because redismon reads no passwords: a node cannot sync "
            "again if that is missing, wrong, or set where the master has no password",
        )


def cannot_be_moved(node: Node, master: Node, peer: Node, verb: str) -> Iterator[Obstacle]:
    """A node is promoted, demoted and redirected with the same commands. `peer` is to compare."""
    if master.sentinel_says is not None:
        yield from _sentinel_cannot_move(node, master, peer, verb)
    elif not master.is_in_cluster_mode:
        yield from _operator_cannot_move(node, peer, verb)


def _sentinel_cannot_move(node: Node, master: Node, peer: Node, verb: str) -> Iterator[Obstacle]:
    address = node.address
    for command in (each for each in OF_A_SENTINEL if _lacks(each, node)):
        name = command_name(command.partition("|")[0])
        # Sentinel can be told one new name for a whole group, and does not show it.
        may_be_told = _lacks(command, peer)
        yield Obstacle(
            Kind.UNREAD if may_be_told else Kind.NO_CHOICE,
            f"{name} is disabled or renamed on {address}, so Sentinel cannot {verb} it"
            + " unless it knows the new name" * may_be_told,
            f"Restrict {name} on {address} with an ACL instead."
            + " Or fail over first, and stop the node when it is a replica." * may_be_told,
        )
    known = master.survey.sentinel_users if master.survey else ()
    possible = known or [
        name
        for name in master.profile.users or ()
        if not (_cannot_log_in(name, None, master) or _cannot_run(name, OF_A_SENTINEL, master))
    ]
    is_certain = bool(known) or len(master.profile.users or ()) == 1
    for name in possible or (DEFAULT_USER,) * is_certain:
        why = _cannot_log_in(name, _user(name, master), node)
        if why := why or _cannot_run(name, OF_A_SENTINEL, node):
            can, logs = ("cannot", "logs") if is_certain else ("may not be able to", "may log")
            yield Obstacle(
                Kind.NO_CHOICE if is_certain else Kind.UNREAD,
                f"Sentinel {can} {verb} {address}: it {logs} in as the user {name}, which {why} "
                "there",
                f"Give the user {name} on {address} the password and the permissions that "
                "Sentinel needs.",
            )


def _operator_cannot_move(node: Node, peer: Node, verb: str) -> Iterator[Obstacle]:
    if not _has_a_fixed_role(node):
        return
    name = command_name(OF_AN_OPERATOR[0])
    # Where every node has renamed the command, those who run them know its new name.
    if _has_a_fixed_role(peer):
        yield Obstacle(
            Kind.UNCHECKED,
            f"whether you can {verb} {node.address}, because {name} is disabled or renamed there",
        )
    else:
        yield Obstacle(
            Kind.NO_CHOICE,
            f"{name} is disabled or renamed on {node.address}, so you cannot {verb} it in the "
            "usual way",
            f"Restrict {name} on {node.address} with an ACL instead.",
        )


def _has_a_fixed_role(node: Node) -> bool:
    return all(_lacks(command, node) for command in OF_AN_OPERATOR)


def _lacks(command: str, node: Node) -> bool:
    """An ACL that refuses it to redismon says nothing about other users, but ERR does."""
    name = command.partition("|")[0]
    if node.profile.commands is not None:
        return node.profile.lacks_command(name)
    answers = [kind for sent, kind in node.refused.items() if sent.startswith(name.upper() + " ")]
    return name in ("config", "client") and "ERR" in answers
