"""Which failovers belong to a finding, and a failover in words."""

from collections.abc import Sequence

from redismon.facts.failovers import Failover, WriteOutage
from redismon.report.result import Finding
from redismon.report.units import format_seconds, plural

EFFECTS_BEGIN_WITHIN = 120.0
LEEWAY = 10.0  # a finding's own start is only known to a few polls
MOST_TOLD = 3

_PROMOTIONS = {
    "sentinel": "Sentinel promoted {new} in place of {old}",
    "cluster": "The cluster promoted {new} in place of {old}",
    "unknown": "{new} took over from {old}",
}


def failovers_of(findings: Sequence[Finding], failovers: Sequence[Failover]) -> list[Failover]:
    """Those that these findings led to, or that led to them."""
    lossy = [each for each in failovers if each.lost_writes]
    of_losses = [cause_of_loss(e.loss.old_master, e.node, lossy) for e in findings if e.loss]
    others = [each for each in findings if not each.loss]
    own: list[Failover] = []
    for failover in failovers:
        is_a_sequel = any(_replaces_the_heir(failover, earlier) for earlier in own)
        if is_a_sequel or any(_is_part_of(each, failover) for each in others):
            own.append(failover)
    return [each for each in failovers if each in own or each in of_losses]


def _replaces_the_heir(failover: Failover, earlier: Failover) -> bool:
    """Without it, the story would end with a master that no longer is one."""
    is_soon = failover.at - earlier.at <= EFFECTS_BEGIN_WITHIN
    return is_soon and failover.old_master == earlier.new_master


def cause_of_loss(
    old_master: str, master: str | None, lossy: Sequence[Failover]
) -> Failover | None:
    """The master that lacks the writes may have taken over only in a later failover."""
    own = [each for each in lossy if each.old_master == old_master]
    direct = [each for each in own if each.new_master == master]
    is_a_restart = old_master == master
    return next(reversed(direct if direct or is_a_restart else own), None)


def _is_part_of(finding: Finding, failover: Failover) -> bool:
    old, new = failover.old_master, failover.new_master
    if {old, new}.isdisjoint((finding.node, finding.replica)):
        return False
    if finding.started_at >= failover.began_at - LEEWAY:
        return finding.started_at <= failover.at + EFFECTS_BEGIN_WITHIN
    # An older fault counts if it was still there, on the old master or on its link to the new one.
    last_seen = finding.span[1] if finding.span else finding.seen_at or failover.at
    is_on_the_way = finding.node == old and finding.replica in (None, new)
    return is_on_the_way and last_seen >= failover.began_at - EFFECTS_BEGIN_WITHIN / 2


def describe_promotion(failover: Failover) -> str:
    if failover.old_master == failover.new_master:
        return f"Another server took over behind {failover.new_master}"
    by_command = f"A {failover.promoted_by} command promoted {{new}} in place of {{old}}"
    words = _PROMOTIONS.get(failover.promoted_by, by_command)
    return words.format(new=failover.new_master, old=failover.old_master)


def describe_outage(outage: WriteOutage | None, is_past: bool = False) -> str:
    """It `is_past` in the record of an ended incident, which may not have seen its end."""
    if outage is None:
        return "It is not known for how long no master took writes"
    least, most = format_seconds(outage.least), format_seconds(outage.most)
    if not outage.is_over:
        return f"No master {'took' if is_past else 'has taken'} writes for at least {least}"
    if outage.seconds is None:
        return f"No master took writes for between {least} and {most}; redismon was not watching"
    if outage.most < 1:
        return "No poll showed a pause in the writes"
    if not outage.least:
        return f"No master took writes for at most {most}"
    return f"No master took writes for about {format_seconds(round(outage.seconds))}"


def describe_failovers(failovers: Sequence[Failover], is_past: bool = False) -> str:
    """For the summary of an incident."""
    told = [
        f"{describe_promotion(e)}. {describe_outage(e.outage, is_past)}."
        for e in failovers[-MOST_TOLD:]
    ]
    if more := len(failovers) - len(told):
        told.append(f"The incident had {plural(more, 'more failover')}.")
    return " ".join(told)
