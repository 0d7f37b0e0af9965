"""Verdicts on what only a log shows, for the rules that share them."""

from redismon.facts.logged import Outage, Trouble, TroubleKind
from redismon.facts.unknown import at_least
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules import full_resync_loop, link_flapping
from redismon.rules.advice.faults import cure_for, reason_for
from redismon.rules.base import CLEAR, Problem, Verdict
from redismon.rules.wording import DO_NOT_PROMOTE, opening
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

RECONNECT_TAKES = 10.0
RESYNC_TAKES = 60.0
BRING_BACK_MEMBER = (
    "Bring it back. If it is gone for good, send CLUSTER FORGET to every other member."
)
_TROUBLES: dict[TroubleKind, tuple[Severity, str, str]] = {
    "cluster": (
        Severity.CRITICAL,
        "{server} found its cluster to be down, which makes it refuse requests",
        "CLUSTER NODES shows which members have failed, and which slots have no master.",
    ),
    "member": (
        Severity.WARNING,
        "The cluster marked its member {about} as failed",
        BRING_BACK_MEMBER,
    ),
    "master": (
        Severity.CRITICAL,
        "Sentinel marked the master {about} as down",
        "Bring it back. If no failover follows, run SENTINEL CKQUORUM and check the replicas.",
    ),
    "replica": (Severity.WARNING, "Sentinel lost the replica {about}", "Bring it back."),
    "crash": (
        Severity.WARNING,
        "{server} crashed",
        "The bug report in its log says where. Check the version's known bugs, and the memory.",
    ),
    "start": (
        Severity.WARNING,
        "{server} could not open or load its data files",
        "Copy the files first. Check their permissions, then run redis-check-rdb or "
        "redis-check-aof. Do not start a master empty: its replicas would copy that.",
    ),
}


def reported(node: Node, *kinds: TroubleKind) -> Verdict:
    trouble = node.trouble
    if trouble is None or trouble.kind not in kinds:
        return CLEAR
    severity, wording, advice = _TROUBLES[trouble.kind]
    severity, ending = recovery_from(trouble) or (severity, "")
    what = wording.format(server=opening(node.address), about=trouble.about)
    return Problem(severity, f"{what}{ending}.", {}, (advice,))


def recovery_from(trouble: Trouble | None) -> tuple[Severity, str] | None:
    """A restart clears a fault from the server's memory, and need not have cured it."""
    if trouble is None or trouble.recovery is None:
        return None
    if trouble.recovery == "restarted":
        return Severity.WARNING, "; it was restarted later"
    return Severity.INFO, "; that ended later"


def still_out(link: Link, outage: Outage, snapshot: Snapshot, headline: str) -> Verdict:
    """For a link that has not come back where the log of either end stops."""
    seconds = outage.seconds
    is_brief = outage.fault is None and not at_least(seconds, RECONNECT_TAKES)
    if is_brief and link_flapping.is_flapping(link, snapshot):
        return CLEAR
    is_looping = full_resync_loop.is_looping(link, snapshot)
    is_coming_back = outage.is_resyncing and not is_looping and not at_least(seconds, RESYNC_TAKES)
    is_replaced = outage.may_be_replaced and not is_looping and link.overflow is None
    later = f", {format_seconds(seconds)} later," if seconds and seconds >= 1 else ""
    state = "a full sync is under way" if outage.is_resyncing else "it is not back in sync"
    heir = " Another address synced later, which may be its replacement." * is_replaced
    return Problem(
        Severity.INFO if is_coming_back or is_replaced else Severity.WARNING,
        f"{headline}{reason_for(outage.fault)}. Where the log ends{later} {state}.{heir}",
        {"down_at_least_seconds": seconds},
        (*cure_for(outage.fault), DO_NOT_PROMOTE),
    )
