"""Decides what each node is asked next, keeping the cost to the servers low."""

from collections.abc import Iterable
from itertools import filterfalse

from msgspec.structs import replace

from redismon.engine.schedule import READ_SLOW_LOG, due_commands
from redismon.engine.trials import is_trial_due
from redismon.engine.turns import Turns
from redismon.facts import commands
from redismon.facts.observations import FailureKind, Plan, Poll, Scrape
from redismon.facts.sample import Sample
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.users import known_users
from redismon.tracking.contact import Contact
from redismon.tracking.endpoint import Endpoint

MOVED_MOST_MEMBERS = 100  # the reply grows with the cluster, and all may restart at once

_INFO_ONLY = (commands.INFO,)
# Last in every pipeline, so that the statistics include this poll's other commands.
_BASICS = (commands.INFO, commands.COMMANDSTATS)


def make_plan(snapshot: Snapshot, nodes: dict[str, Endpoint]) -> Plan:
    turns = Turns(snapshot, nodes, {})
    plan = _plan(snapshot, nodes, turns.viewers(snapshot.now))
    # A quiet round leaves half of them out. If it had news, a verdict may need their views too.
    for address in plan.keys() & turns.sentinels_in_every_round:
        sample, poll = nodes[address].sample, plan[address]
        was_left_out = sample is not None and turns.viewed_at[address] < sample.time
        if was_left_out and commands.has_view(poll.commands):
            plan[address] = replace(poll, urgent=True)
    return plan


class QuietPlans:
    """For the rounds that are not evaluated. The nodes go on taking turns to give their view."""

    def __init__(
        self,
        plan: Plan,
        snapshot: Snapshot,
        nodes: dict[str, Endpoint],
        viewed_at: dict[str, float],
    ) -> None:
        """`plan` is the core's. `viewed_at` has any views that the core has not yet been given."""
        self._snapshot, self._nodes = snapshot, nodes
        self._turns = Turns(snapshot, nodes, viewed_at)
        self._with_view = {a: poll for a, poll in plan.items() if commands.has_view(poll.commands)}
        self._routine = plan | {a: _plan_poll(nodes[a], snapshot, False) for a in self._with_view}

    def note_views(self, scrapes: Iterable[Scrape]) -> None:
        if self._turns:
            viewed = (each for each in scrapes if commands.has_view(each.replies))
            self._turns.viewed_at |= {each.address: each.finished for each in viewed}

    def routine(self, now: float, round_number: int) -> Plan:
        """Half of the Sentinels give their view, which costs more to read than all else."""
        if not self._turns:
            return self._routine
        plan, viewers = self._routine.copy(), self._turns.viewers(now)
        viewers.difference_update(self._turns.sentinels_in_every_round[round_number % 2 :: 2])
        for address in viewers & plan.keys():
            if address not in self._with_view:
                self._with_view[address] = _plan_poll(self._nodes[address], self._snapshot, True)
            plan[address] = self._with_view[address]
        return plan

    def with_questions(self, now: float, due_by: float) -> Plan:
        return _plan(replace(self._snapshot, now=due_by), self._nodes, self._turns.viewers(now))


def is_routine(poll: Poll) -> bool:
    return not (poll.urgent or poll.with_trial or any(map(commands.is_occasional, poll.commands)))


def _plan(snapshot: Snapshot, nodes: dict[str, Endpoint], viewers: set[str]) -> Plan:
    return {
        address: _plan_poll(node, snapshot, address in viewers)
        for address, node in nodes.items()
        if not node.unwatched
    }


def _plan_poll(node: Endpoint, snapshot: Snapshot, views: bool) -> Poll:
    listed = snapshot.nodes.get(node.address)
    is_member = listed is not None and (listed.membership is not None or listed.left_cluster)
    asked, urgent = _commands(node, snapshot, views, is_member)
    if listed is not None and commands.CLUSTER_NODES not in asked and _may_have_moved(listed):
        asked = (commands.CLUSTER_NODES, *asked)
    origin = node.origin
    return Poll(
        node.address,
        asked,
        origin.target,
        origin.mapped,
        origin.loopback_ok,
        node.role == "sentinel",
        origin.server_name,
        urgent,
        node.confirmed_hosts,
        _awaits_confirmation(node, snapshot),
        is_trial_due(node, asked, snapshot.now),
        known_users(listed, snapshot) if listed and commands.ACL_LOG in asked else frozenset(),
        listed is not None and listed.history.hang.may_return(snapshot.now),
    )


def _awaits_confirmation(node: Endpoint, snapshot: Snapshot) -> bool:
    """INFO shows a new replica one poll before CLIENT LIST shows where it connects from."""
    link = None if node.contact.polls else snapshot.above.get(node.address)
    source = snapshot.nodes[link.upstream].current if link else None
    return source is not None and source.replica_clients is None and source.time <= node.first_seen


def plan_again(poll: Poll, node: Endpoint, snapshot: Snapshot) -> Poll:
    return _plan_poll(node, snapshot, commands.has_view(poll.commands))


def _commands(
    node: Endpoint, snapshot: Snapshot, views: bool, is_member: bool
) -> tuple[tuple[str, ...], bool]:
    contact, sample = node.contact, node.sample
    if node.same_as:
        return _INFO_ONLY, not contact.polls
    if node.failure and node.failure.kind is FailureKind.BUSY:
        # The next answer may be the only one between two scripts, so it must name their client.
        can_name = snapshot.node_at(node.address).may_show_its_slow_log
        return (*[READ_SLOW_LOG] * can_name, *_BASICS), False
    if sample is None or node.failure:
        # Until INFO has said what it is, anything else might earn an error reply.
        return _BASICS, not contact.polls
    is_new = not contact.asked.named_connection
    extras = [commands.SET_NAME] if is_new else []
    if sample.role == "sentinel":
        extras += _sentinel_commands(sample) if views else []
    elif sample.info.loading:
        extras, is_new = due_commands(node, sample, snapshot) if sample.major >= 6 else [], False
    else:
        extras += due_commands(node, sample, snapshot)
        extras += [commands.CLUSTER_NODES] if views else []
    if contact.refused:
        extras = list(filterfalse(contact.refuses, extras))
    plain = sample.role == "sentinel" or commands.COMMANDSTATS in contact.refused
    first_view = views and contact.asked.view_at is None and not is_member
    is_urgent = is_new or first_view or any(_is_awaited(each, contact) for each in extras)
    return (*extras, *(_INFO_ONLY if plain else _BASICS)), is_urgent


def _is_awaited(command: str, contact: Contact) -> bool:
    """The gate needs these answers, and the page that a change causes should already name it."""
    if command == commands.ALL_CLIENTS:
        return contact.asked.clients_at is None
    if command == commands.HELLO_LISTENERS:
        return command not in contact.asked.questions_at
    return command.startswith(commands.OF_A_PROFILE)


def _may_have_moved(node: Node) -> bool:
    """Whatever answers at a stopped member's address next must say which member it is."""
    if node.membership is None or node.sample is None or commands.CLUSTER_NODES in node.refused:
        return False
    has_restarted = node.member_id is not None and not node.member_id_is_current
    return (node.has_stopped or has_restarted) and len(
        node.membership.cluster.members
    ) <= MOVED_MOST_MEMBERS


def _sentinel_commands(sample: Sample) -> list[str]:
    replicas = commands.SENTINEL_REPLICAS if sample.major >= 5 else commands.SENTINEL_SLAVES
    asked = [commands.SENTINEL_MASTERS]
    for name, _ in sample.groups:
        asked += [replicas + name, commands.SENTINEL_PEERS + name]
    return asked
