"""The count of votes in a cluster's election."""

from collections.abc import Iterator
from typing import NamedTuple

from redismon.facts.cluster import VIEW_LASTS, Cluster
from redismon.report.units import plural, some_of
from redismon.rules.failover.obstacles import Kind, Obstacle, unread
from redismon.rules.wording import BUS_PORT
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.voters import Voters

FEWEST_MASTERS = 3  # with fewer, the others are no majority
MOST_VOTERS_NAMED = 5  # or each master's prediction would list all of the others
_REPAIR_THE_FAILED = "Follow the advice for each failed master."


class _Ballot(NamedTuple):
    """The voters, other than its master, whose vote one replica would not get."""

    failed: list[str]
    ignoring: list[str]  # they do not know the replica
    unasked: list[str]  # it cannot connect to them
    unheard: list[str]  # they cannot connect to it

    @property
    def not_cast(self) -> set[str]:
        return {*self.failed, *self.ignoring, *self.unasked}

    @property
    def lost(self) -> set[str]:
        return self.not_cast.union(self.unheard)


def count_votes(
    candidates: list[Link], master: Node, cluster: Cluster, snapshot: Snapshot
) -> tuple[list[Link], list[Obstacle]]:
    """The candidates that no fault of their own keeps from winning, and what is in the way."""
    voters = snapshot.voters[cluster.anchor]
    failed, doubtful, answering = (
        [address for address in addresses if address != master.address]
        for addresses in (voters.failed, voters.unread, voters.answering)
    )
    spare = voters.count - 1 - voters.needed
    if len(failed) > spare:
        return candidates, [_no_quorum(voters, failed)]

    def ballot_of(link: Link) -> _Ballot:
        reached = answering if voters.bus.missed_by else []
        return _Ballot(
            failed,
            _ignoring(snapshot.nodes[link.replica], answering + doubtful, cluster, snapshot),
            [voter for voter in reached if voters.bus.is_cut(link.replica, voter)],
            [voter for voter in reached if voters.bus.is_cut(voter, link.replica)],
        )

    ballots = {link: ballot_of(link) for link in candidates}
    winners = [link for link, ballot in ballots.items() if len(ballot.lost) <= spare]
    obstacles = []
    for link, ballot in ballots.items():
        # A master that has voted waits before it votes again, even if its vote was of no use.
        leaves_too_few = len(ballot.not_cast) - len(failed) < voters.needed
        if link not in winners and (leaves_too_few or not winners):
            obstacles.append(_too_few_for(link.replica, ballot, has_a_rival=bool(winners)))
    at_worst = (len(ballots[link].lost.union(doubtful)) for link in winners)
    if max(at_worst, default=len(failed + doubtful)) > spare:
        obstacles += _unread_voters(doubtful, snapshot)
    return winners, obstacles


def _ignoring(replica: Node, voters: list[str], cluster: Cluster, snapshot: Snapshot) -> list[str]:
    member_id = replica.membership.member.id if replica.membership else replica.member_id
    if member_id is None or all(member_id in ids for ids in cluster.rosters.values()):
        return []
    # An old view may be from before the replica joined.
    counts_after = min(replica.first_seen, snapshot.now - VIEW_LASTS)
    return [
        voter
        for voter in voters
        if cluster.is_unknown_to(voter, member_id) and cluster.opinions[voter].time > counts_after
    ]


def _no_quorum(voters: Voters, failed: list[str]) -> Obstacle:
    count, needed, left = voters.count, voters.needed, voters.count - 1 - len(failed)
    if count < FEWEST_MASTERS:
        reason = (
            f"a cluster of {plural(count, 'master')} cannot elect a replica: an election needs "
            f"the votes of {needed}, and {count - 1} would be left"
        )
        return Obstacle(Kind.TOO_SMALL, reason, "Add masters until there are three.")
    reason = (
        f"the cluster would have no quorum: an election needs the votes of {needed} masters, and "
        f"{left} would be left, because {some_of(failed)} failed"
    )
    return Obstacle(Kind.VOTES, reason, _REPAIR_THE_FAILED)


def _too_few_for(replica: str, ballot: _Ballot, has_a_rival: bool) -> Obstacle:
    causes, cures = zip(*_causes(replica, ballot), strict=True)
    reason = f"{replica} would get too few votes, because {', and '.join(causes)}"
    if has_a_rival:
        reason += ", and it may use up the votes that another replica needs"
        return Obstacle(Kind.CONTESTED, reason, " ".join(cures))
    # Missing votes page sooner, but it takes a while until all masters know a new replica.
    return Obstacle(Kind.NO_CHOICE if ballot.ignoring else Kind.VOTES, reason, " ".join(cures))


def _causes(replica: str, ballot: _Ballot) -> Iterator[tuple[str, str]]:
    if ballot.ignoring:
        voters = some_of(ballot.ignoring)
        cure = (
            f"Wait a minute, for {voters} to learn of {replica} from the members that still know "
            "it. If that does not help, add another replica."
        )
        yield f"it is not in CLUSTER NODES on {voters}", cure
    if ballot.unasked:
        yield _no_connection(replica, some_of(ballot.unasked))
    if ballot.unheard:
        yield _no_connection(some_of(ballot.unheard), replica)
    if ballot.failed:
        yield f"{some_of(ballot.failed)} failed", _REPAIR_THE_FAILED


def _no_connection(sources: str, targets: str) -> tuple[str, str]:
    return (
        f"{sources} cannot connect to {targets} on the cluster bus",
        f"On {targets}, check cluster-announce-ip and cluster-announce-bus-port, and the firewall "
        f"to the {BUS_PORT}.",
    )


def _unread_voters(addresses: list[str], snapshot: Snapshot) -> list[Obstacle]:
    named = map(snapshot.node_at, addresses[:MOST_VOTERS_NAMED])
    found = [unread(node.address, snapshot.why_unread(node) or "no sample") for node in named]
    if others := len(addresses) - len(found):
        reason = f"{plural(others, 'more master')} cannot be read either"
        found.append(Obstacle(Kind.UNREAD, reason, "Let redismon read every master."))
    return found
