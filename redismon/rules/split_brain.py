"""Two masters serve one data set."""

from redismon.facts.events import EventKind
from redismon.facts.observations import FailureKind
from redismon.facts.quantities import Duration
from redismon.model.node import Node
from redismon.model.view import View, servers
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict, critical_if

SAMPLES_DIFFER = 3.0  # one write seen this near the promotion may have come before it


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 20.0
    keep_firing_for: Duration = 4.0


def judge(node: Node, view: View, settings: Settings) -> Verdict:
    """The subject is the later master: the one that took over from a stream."""
    state = node.current
    if state is None:
        return WAITING
    parent = state.parent_replid if state.role == "master" else None
    if parent is None or view.left_cluster(node):
        return CLEAR
    rival = view.masters.get(parent) or _other_descendant(node, parent, view)
    if rival is None or rival is node:
        stream = view.lineage.streams.get(parent)
        holder = view.nodes.get(stream.holder) if stream else None
        # A rival that is only out of sight has not stepped down; one that refuses has stopped.
        unseen = holder and holder.role == "master" and not holder.current
        stopped = holder and holder.failure and holder.failure.kind is FailureKind.REFUSED
        return WAITING if unseen and not stopped else CLEAR
    ending = view.lineage.endings.get(state.info.master_replid or "")
    watched = bool(node.history.of_kind(EventKind.PROMOTED))
    since = ending.time + SAMPLES_DIFFER * watched if ending else 0.0
    writers = [n.address for n in (rival, node) if (n.history.wrote_at or 0) > since]
    outcome = {0: "neither has taken a write since", 2: "both are taking writes"}.get(
        len(writers), f"only {''.join(writers)} has taken writes since"
    )
    return Problem(
        critical_if(len(writers) == 2),
        f"{node.address} and {rival.address} are both masters of the same data; {outcome}.",
        {"other_master": rival.address, "forked_at_offset": state.info.second_repl_offset},
        (
            "Point every client at one of them. Save what only the other holds, then make it a "
            "replica with REPLICAOF, which discards its writes since the fork.",
            "If they were split on purpose, put them in separate deployments.",
        ),
    )


def _was_promoted(node: Node) -> bool:
    stats = node.state.stats if node.state else None
    return bool(node.history.of_kind(EventKind.PROMOTED) or (stats and stats.repointed))


def _other_descendant(node: Node, parent: str, view: View) -> Node | None:
    """For a promoted node: a promoted sibling, or the old master back from a restart.

    Masters that were merely restored from one backup are unrelated, and a cluster settles
    this itself.
    """
    if node.address in view.memberships or not _was_promoted(node):
        return None
    heirs = view.heirs.get(parent, [])
    for heir in heirs:
        # Of two promoted ones, the later stands for both.
        if heir is not node and (not _was_promoted(heir) or heir in heirs[: heirs.index(node)]):
            return heir
    stream = view.lineage.streams.get(parent)
    holder = view.nodes.get(stream.holder) if stream else None
    is_back = holder and holder.current and holder.role == "master" and holder not in heirs
    return holder if is_back else None


RULE = Rule("split_brain", "Two masters serve one data set.", Settings, servers, judge)
