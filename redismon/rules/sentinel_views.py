"""The parts of sentinel_quorum that compare what Sentinels list with what the polls found."""

from collections import defaultdict

from redismon.facts.sentinel import SentinelSet
from redismon.report.result import Severity
from redismon.report.units import plural
from redismon.rules.base import CLEAR, GraceReason, Problem, Verdict
from redismon.rules.failover.sentinel import listed_twice
from redismon.snapshot.sentinel_lists import answering, unlisted_by, with_unknown_peers
from redismon.snapshot.snapshot import Snapshot


def unknown_peers(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    for name, views in sentinels.views.items():
        if short := with_unknown_peers(views, snapshot):
            view = min(short, key=lambda each: (len(each.peers or ()), each.observer))
            running = {each.observer for each in answering(views, snapshot)}
            unknown = sorted(running - {view.observer, *map(sentinels.place_of, view.peers or ())})
            return Problem(
                Severity.WARNING,
                f"{len(running)} Sentinels monitor {name}, but {view.observer} does not know "
                f"{' or '.join(unknown)}. A failover survives fewer failures than their number "
                "suggests.",
                {"unknown_sentinels": unknown},
                grace=GraceReason.MAY_BE_RECONFIGURING,
            )
    return CLEAR


def unlisted_replicas(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    """A Sentinel learns of replicas from the master's INFO, every 10 s."""
    for name, views in sentinels.views.items():
        missed_by: dict[str, list[str]] = defaultdict(list)
        for view in answering(views, snapshot):
            for replica in unlisted_by(view, sentinels, snapshot):
                missed_by[replica].append(view.observer)
        if missed_by:
            replicas = sorted(missed_by)
            return Problem(
                Severity.WARNING,
                f"The master of {name} has {plural(len(replicas), 'replica')} that the Sentinel "
                f"{min(missed_by[replicas[0]])} does not list: {', '.join(replicas)}. Sentinel "
                "cannot promote such a replica, or point it at a new master.",
                {"unlisted_replicas": replicas},
                grace=GraceReason.MAY_BE_RECONFIGURING,
            )
    return CLEAR


def one_server_twice(sentinels: SentinelSet, snapshot: Snapshot) -> Verdict:
    for views in sentinels.views.values():
        for view in answering(views, snapshot):
            if addresses := listed_twice(view):
                return Problem(
                    Severity.WARNING,
                    f"Sentinel lists one server of {view.name} twice: {' and '.join(addresses)} "
                    "have the same run id. Sentinel can make that server a replica of itself.",
                    {"same_server": list(addresses)},
                    (
                        "Make the server announce one address (replica-announce-ip and "
                        "replica-announce-port). Sentinel keeps the other one until it is reset.",
                    ),
                    GraceReason.MAY_BE_RECONFIGURING,
                    cause="listed_twice",
                )
    return CLEAR
