"""What changed before a problem, and what differs around it. No row is needed to show these."""

from collections.abc import Iterator

from msgspec.structs import replace

from redismon.facts.events import CHANGES_MATTER_FOR, Event, EventKind
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules.base import Key, Problem, RuleId
from redismon.rules.differences import describe, meaning_of, that_matter
from redismon.rules.failover.prediction import if_it_died
from redismon.snapshot.apart import moved_to
from redismon.snapshot.node import Node
from redismon.snapshot.roots import nodes_below
from redismon.snapshot.snapshot import Snapshot

JUST_BEFORE = 120.0
READ_WITHIN = 10.0  # a poll can show the effect of a change before the change itself
MOST_LISTED = 4
_CHANGES = (EventKind.SETTING_CHANGED, EventKind.ID_CHANGED)


def with_circumstances(
    rule: RuleId, key: Key, problem: Problem, began: float, snapshot: Snapshot
) -> Problem:
    if problem.severity is Severity.INFO or key[0] not in snapshot.nodes:
        return problem
    node, is_unexplained = snapshot.nodes[key[0]], problem.cause is None
    link = snapshot.above.get(node.address)
    master = snapshot.root_of(link) if link and node.role != "master" else node
    peers = _peers(master, problem, snapshot)
    changes = _changes(rule, key, peers, began)
    summary, advice = problem.summary, list(problem.advice)
    if changes and _may_be_the_cause(changes[0], rule, began, is_unexplained):
        summary += f" {_when(changes[0], began)}, {changes.pop(0).describe()}."
    if listed := [each for each in changes if is_unexplained or _can_harm(each)]:
        told = "; ".join(each.describe() for each in listed[:MOST_LISTED])
        advice.append(f"Changed shortly before: {told}{_and_more(len(listed))}.")
    if is_unexplained:
        advice += _differences(rule, key, master, peers, summary)
        advice += _why_no_failover(master, summary, snapshot)
    return replace(problem, summary=summary, advice=tuple(advice))


def _peers(master: Node, problem: Problem, snapshot: Snapshot) -> list[Node]:
    if problem.is_of_a_group:
        return list(snapshot.watched)
    master = moved_to(master, snapshot) or master
    sentinels = (a for each, _ in snapshot.sentinel_views(master.address) for a in each.addresses)
    return [
        master,
        *nodes_below(master, snapshot),
        *map(snapshot.node_at, dict.fromkeys(sentinels)),
    ]


def _changes(rule: RuleId, key: Key, peers: list[Node], began: float) -> list[Event]:
    """The likeliest cause first."""
    since = began - CHANGES_MATTER_FOR
    events = (e for node in peers for kind in _CHANGES for e in node.history.since(since, kind))

    def likelihood(event: Event) -> tuple[bool, bool, bool, bool, float]:
        fits = rule in meaning_of(event.setting or "").can_cause
        is_recent = began - event.time <= JUST_BEFORE
        return fits, is_recent, _can_harm(event), event.node in key, event.time

    return sorted(
        (e for e in events if e.time <= began + READ_WITHIN), key=likelihood, reverse=True
    )


def _can_harm(change: Event) -> bool:
    meaning = meaning_of(change.setting or "")
    return bool(meaning.after_a_failover or meaning.can_cause)


def _may_be_the_cause(change: Event, rule: RuleId, began: float, is_unexplained: bool) -> bool:
    is_a_suspect = is_unexplained and _can_harm(change) and began - change.time <= JUST_BEFORE
    return is_a_suspect or rule in meaning_of(change.setting or "").can_cause


def _when(change: Event, began: float) -> str:
    earlier = began - change.time
    return "Just before" if earlier < READ_WITHIN else f"{format_seconds(earlier)} before"


def _differences(
    rule: RuleId, key: Key, master: Node, peers: list[Node], summary: str
) -> Iterator[str]:
    """Between servers of one kind. Where the problem names a replica, only that one's."""
    named = [node for node in peers if node.address in key and node is not master]
    alike = [node for node in peers if (node.role == "sentinel") == (master.role == "sentinel")]
    pairs = ((each, node) for node in named or alike for each in that_matter(master, node))
    unsaid = ((each, node) for each, node in pairs if each.name not in summary)
    likeliest = sorted(unsaid, key=lambda pair: rule not in meaning_of(pair[0].name).can_cause)
    if told := [describe(each, master, node) for each, node in likeliest[:MOST_LISTED]]:
        yield f"These servers differ: {'; '.join(told)}{_and_more(len(likeliest))}."


def _why_no_failover(master: Node, summary: str, snapshot: Snapshot) -> Iterator[str]:
    if master.role != "master" or not master.is_managed or master.is_replaced:
        return
    reasons = [each.reason for each in if_it_died(master, snapshot).obstacles if each.prevents_it]
    if reasons and reasons[0] not in summary:
        yield f"No failover of {master.address} can happen: {reasons[0]}."


def _and_more(count: int) -> str:
    return f"; and {count - MOST_LISTED:,} more" if count > MOST_LISTED else ""
