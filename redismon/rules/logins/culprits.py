"""Whose logins fail, by the ACL log, and how those users differ on the other servers."""

from collections.abc import Iterable, Iterator, Sequence

from redismon.facts import commands
from redismon.facts.acl import OF_PASSWORD
from redismon.facts.clients import IN_THE_ACL_LOG, LOGIN, Denial, Fate, denials_in
from redismon.facts.events import EventKind
from redismon.facts.profile import ABSENT, Difference, Section
from redismon.facts.text import printable
from redismon.rules.differences import describe
from redismon.rules.wording import command_name
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

MOST_NAMED = 3
LONGEST_NAME = 64


def logged_denials(node: Node, fate: Fate) -> list[Denial]:
    if fate not in IN_THE_ACL_LOG or node.refuses(commands.ACL_LOG):
        return []
    denials = denials_in(node.answers.get(commands.ACL_LOG, {}))
    return [each for each in denials if (each.reason == LOGIN) == (fate is Fate.LOGIN_REFUSED)]


def distinct(names: Iterable[str]) -> list[str]:
    return [printable(name, LONGEST_NAME) for name in dict.fromkeys(names) if name]


def say_who(denials: Sequence[Denial]) -> Iterator[str]:
    for user in list(dict.fromkeys(each.user for each in denials))[:MOST_NAMED]:
        own = [each for each in denials if each.user == user]
        hosts = distinct(each.host for each in own)
        source = f" from {_listed(hosts)}" if hosts else ""
        who = f"The user {printable(user, LONGEST_NAME)}"
        if not user:
            yield f"A client{source} gives a user name that no server is known to have."
        elif own[0].reason == LOGIN:
            yield f"{who} cannot log in{source}."
        else:
            yield f"{who}{source} is denied {_listed(distinct(map(_what, own)))}."


def _what(denial: Denial) -> str:
    return command_name(denial.command) if denial.command else f"a {denial.reason}"


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def say_how_users_differ(node: Node, denials: Sequence[Denial], snapshot: Snapshot) -> str | None:
    """About the users that fail, or about all if the log does not name them."""
    failing = {each.user for each in denials}
    for peer in sorted(_peers(node, snapshot), key=lambda each: not _was_master(each, node)):
        told = [
            _describe(each, peer, node)
            for each in peer.profile.differences(node.profile)
            if each.section is Section.USERS and each.ours != ABSENT
            if not failing or each.key.removesuffix(OF_PASSWORD) in failing
        ]
        if told:
            between = "the old and the new master" if _was_master(peer, node) else "the servers"
            return f"Users differ between {between}: {'; '.join(told[:MOST_NAMED])}."
    return None


def _describe(difference: Difference, peer: Node, node: Node) -> str:
    if difference.theirs == ABSENT or difference.key.endswith(OF_PASSWORD):
        return describe(difference, peer, node)
    # Its rules can name keys and channels.
    return f"the {difference.name} has other rules on {node.address} than on {peer.address}"


def _peers(node: Node, snapshot: Snapshot) -> list[Node]:
    link = snapshot.above.get(node.address)
    master = snapshot.root_of(link) if link and node.role != "master" else node
    replaced = (each for each in snapshot.nodes.values() if each.successor == node.address)
    return [
        each for each in (master, *replaced, *nodes_below(master, snapshot)) if each is not node
    ]


def _was_master(peer: Node, node: Node) -> bool:
    stepped_down = peer.history.of_kind(EventKind.DEMOTED) and node.role == "master"
    return bool(stepped_down) or peer.successor == node.address
