"""A node does not answer, or cannot serve."""

from redismon.facts.observations import FailureKind
from redismon.facts.quantities import Duration
from redismon.model.node import Node
from redismon.model.view import View, watched_nodes
from redismon.report.units import format_seconds
from redismon.rules.base import (
    CLEAR,
    UNCONFIRMED,
    WAITING,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
)
from redismon.rules.cures import cli
from redismon.rules.witnesses import Witnesses, witnesses

SLOW_ANSWER = 2.0
PASSES_WITHIN = 6.0  # a quick restart
NEXT_PING = 13.0
SYNC_BLOCKS_FOR = 120.0  # a replica answers nobody while it empties a large data set


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 8.0
    keep_firing_for: Duration = 4.0


def judge(node: Node, view: View, settings: Settings) -> Verdict:
    failure = node.failure
    if failure is None:
        if node.waiting_since is None and node.loading_since is None:
            return CLEAR if node.current else WAITING
        return _slow(node, view) or _loading(node, view) or (CLEAR if node.current else WAITING)
    if failure.blinds:
        return WAITING
    since = node.failing_since or view.now
    said = witnesses(node, view, view.now - since)
    if node.only_heard_of and not _vouched_dead(node, view):
        return Unknown(node.condition)
    above = view.above.get(node.address)
    syncing = failure.kind is FailureKind.TIMEOUT and above is not None and above.sync is not None
    wait = SYNC_BLOCKS_FOR if syncing else NEXT_PING if said.unsure and not said.lost else 0.0
    if view.one_shot and node.named and node.polls == node.failed_polls:
        critical = True
    else:
        lasting = view.now - since >= min(PASSES_WITHIN, settings.for_)
        lasting = lasting or (node.state is None and not node.only_heard_of)
        lasting = lasting or view.declared_dead(node)
        critical = lasting and not syncing and _is_critical(node, view, said)
    return Problem(
        critical_if(critical),
        f"{_title(node, view)} has not answered for {format_seconds(view.now - since)}: "
        f"{failure.detail}{_testimony(said)}.",
        {
            "reason": failure.kind.value,
            "down_seconds": view.now - since,
            **({"lost_by": said.lost} if said.lost else {}),
            **({"heard_by": said.hear} if said.hear else {}),
        },
        _advice(node, view, failure.kind, said),
        (("full_resync_loop", *above.key),) if above else (),
        since=since,
        wait=wait,
    )


def _slow(node: Node, view: View) -> Verdict:
    """Pending only, so that its effects wait for the poll's outcome before they page."""
    since = node.waiting_since
    if since is None or view.now - since < SLOW_ANSWER or node.only_heard_of:
        return None
    if view.one_shot:
        return Unknown("its last poll was still unanswered when the check ended")
    summary = (
        f"{_title(node, view)} has kept a poll waiting for {format_seconds(view.now - since)}."
    )
    evidence = {"waiting_seconds": view.now - since}
    return Problem(critical_if(False), summary, evidence, (), since=since, wait=UNCONFIRMED)


def _loading(node: Node, view: View) -> Verdict:
    state, since, above = node.current, node.loading_since, view.above.get(node.address)
    if (
        state is None
        or since is None
        or state.info.master_sync_in_progress
        or (above and above.sync)
    ):
        return None
    done, total = state.info.loading_loaded_bytes, state.info.loading_total_bytes
    progress = f" ({done / total:.0%} done)" if done is not None and total else ""
    lasting = max(view.now - since, state.info.uptime_in_seconds or 0) >= PASSES_WITHIN
    return Problem(
        critical_if(lasting and _is_critical(node, view, Witnesses())),
        f"{_title(node, view)} is loading its data{progress}, and serves no client meanwhile.",
        {"reason": "loading", "loaded_bytes": done, "total_bytes": total},
        ("Let it finish: a restart begins the load again.",),
        since=since,
    )


def _role(node: Node, view: View) -> str | None:
    membership, says = view.memberships.get(node.address), view.sentinel_says.get(node.address)
    if membership is not None:
        return "master" if membership.member.is_master else "replica"
    if node.role is not None:
        return node.role
    if node.address in view.above or (says and "slave" in says.flags):
        return "replica"
    return "master" if node.address in view.below or (says and "master" in says.flags) else None


def _title(node: Node, view: View) -> str:
    role = _role(node, view)
    if role == "master" and view.successor(node) is not None:
        role = "former master"
    return f"{role.capitalize()} {node.address}" if role else node.address


def _vouched_dead(node: Node, view: View) -> bool:
    """For a node that was never reached. One replica alone may only have lost its tunnel."""
    if _role(node, view) == "replica":
        return False
    links = [link.own.link_up for link in view.links_below(node.address) if link.own]
    return view.declared_dead(node) or (len(links) > 1 and not any(links))


def _is_critical(node: Node, view: View, said: Witnesses) -> bool:
    role, membership = _role(node, view), view.memberships.get(node.address)
    refuses_clients = node.failure and node.failure.turns_clients_away
    if role == "sentinel" or view.left_cluster(node):
        return False
    if said.hear and not said.lost and not (refuses_clients and role == "master"):
        return False
    if role == "replica":
        above = view.above.get(node.address)
        return above is not None and view.is_last_copy(above)
    says = view.sentinel_says.get(node.address)
    replaced = view.successor(node) is not None or (says is not None and "slave" in says.flags)
    return not replaced and (membership is None or membership.member.slots > 0)


def _testimony(said: Witnesses) -> str:
    if said.lost:
        return f"; {' and '.join(said.lost)} lost it too"
    if said.hear:
        hearers = " and ".join(said.hear)
        return f"; only this monitor cannot reach it, as it is still heard by {hearers}"
    return ""


def _advice(node: Node, view: View, kind: FailureKind, said: Witnesses) -> tuple[str, ...]:
    if kind is FailureKind.BUSY:
        return ("Stop the script, if it has written nothing yet:", cli(node, view, "SCRIPT KILL"))
    if kind is FailureKind.MAX_CLIENTS:
        return ("Find the client that leaks connections, or raise maxclients.",)
    if kind is FailureKind.DNS:
        return ("Check the name's spelling, and this host's DNS.",)
    if said.hear and not said.lost:
        return ("Check the network and the firewall between this monitor and the node.",)
    first = (
        "Check that its process runs; its log or the kernel's says why it stopped."
        if kind in (FailureKind.REFUSED, FailureKind.CLOSED)
        else "Check its host and the network. A process that swaps, is stopped or runs one slow "
        "command also times out."
    )
    if node.address in view.below and _role(node, view) == "master" and not view.successor(node):
        return (
            first,
            "Before you promote a replica, see what each would lose with `redismon "
            "failover-check`. If the master has no persistence, do not let it restart: it would "
            "wipe its replicas.",
        )
    return (first,)


RULE = Rule(
    "node_down",
    "A node does not answer, or is loading, busy or out of connections.",
    Settings,
    watched_nodes,
    judge,
)
