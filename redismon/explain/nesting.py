"""Puts the findings that different parts of the text give for one fault under one of them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from redismon.explain.addresses import is_plain_ip
from redismon.explain.deployment import PastedDeployment, QuotedFinding, deployment_of
from redismon.explain.diagnoses import identity
from redismon.explain.faults import FAULTS
from redismon.explain.faults.row import FaultKind
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.provenance import Speaker, TimeCovered
from redismon.facts.logged import LinkFault
from redismon.report.result import Severity

MOST_NESTED = 1000
_OF_A_GROUP: set[FaultKind] = {"master", "not_elected", "no_candidate", "not_promoted"}
# The lines of systemd, and a bug report's heading, do not say which process they are about.
_TOLD_BY_OTHERS: set[FaultKind] = {"start", "crash"}
_NO_MASTER: LinkFault = "upstream_has_no_master"
_LOOPS: tuple[LinkFault, ...] = ("follows_itself", "ring")


class Told(Struct):
    quoted: QuotedFinding
    topic: str  # the kind of a logged fault, the cause of a broken link, or else the rule
    speaker: Speaker
    period: TimeCovered
    fault: LoggedFault | None = None
    subject: Hashable = None  # set if any server that says the same means the same fault
    target: str | None = None  # the address at which a node does not answer

    @property
    def is_explained(self) -> bool:
        return self.fault is not None and bool(self.fault.cause or self.fault.lines.stated)


def told_of(fault: LoggedFault) -> Iterator[Told]:
    for quoted in deployment_of(fault).findings():
        subject: Hashable = fault.group or fault.about
        if fault.cause in identity.ROWS:
            subject = fault.cause
        elif subject is None and quoted.finding.rule == "cluster_degraded":
            subject = "the cluster"
        elif subject is None and (fault.speaker.log is None or fault.kind == "start"):
            # Each attempt to start is another process.
            subject = replace(fault.speaker, log=None), fault.cause, fault.lines.stated
        yield Told(
            quoted, fault.kind, fault.speaker, fault.lines.period, fault, subject, fault.target
        )


def told_by(deployment: PastedDeployment, speaker: Speaker) -> Iterator[Told]:
    links = deployment.snapshot.links
    cause = next((link.outage.fault for link in links if link.outage), None)
    cause = cause or next((link.resync_fault for link in links), None)
    for quoted in deployment.findings():
        finding = quoted.finding
        told = Told(quoted, finding.rule, speaker, deployment.lines[finding.rule].period)
        if finding.node and (finding.replica or finding.rule in ("link_down", "cluster_degraded")):
            told.subject = finding.rule, finding.node, finding.replica
        if cause and finding.rule in ("link_down", "full_resync_loop", "replica_missing"):
            told.topic = cause
        if cause and finding.rule == "link_down":
            told.subject, told.target = (
                "the ring" if cause == "ring" else finding.node,
                finding.node,
            )
        yield told


def nested(everything: Iterable[Told]) -> list[QuotedFinding]:
    told = list({each.quoted.finding.id: each for each in everything}.values())
    # What has ended explains nothing that goes on.
    open_faults = [each for each in told if each.quoted.finding.severity is not Severity.INFO]
    del open_faults[MOST_NESTED:]
    for each in open_faults:
        finding = each.quoted.finding
        near = [other for other in open_faults if other.period.is_near(each.period)]
        if finding.caused_by is None and (cause := next(_causes_of(each, near), None)):
            finding = replace(finding, caused_by=cause.quoted.finding.id)
            each.quoted = replace(each.quoted, finding=finding)
    return [each.quoted for each in told]


def _causes_of(effect: Told, faults: list[Told]) -> Iterator[Told]:
    """The likeliest comes first."""
    for topic, is_own in _followed_by(effect):
        for other in faults:
            if other.topic == topic and _may_explain(other, effect, is_own):
                yield other
    if effect.topic in _TOLD_BY_OTHERS and not effect.is_explained:
        for other in faults:
            if other.topic == effect.topic and other.is_explained:
                yield from [other] * other.speaker.may_be(effect.speaker)
    if effect.topic == "link_down" and (master := effect.quoted.finding.node):
        # INFO shows that a link is down, and the log shows why.
        yield from (each for each in faults if not each.fault and each.target == master)
    if effect.subject is not None:
        first = next(e for e in faults if (e.topic, e.subject) == (effect.topic, effect.subject))
        yield from [first] * (first is not effect)


def _followed_by(effect: Told) -> Sequence[tuple[str, bool]]:
    """The topics that can explain it, and whether each must be of the same server."""
    if effect.fault is not None:
        row = FAULTS[effect.fault.kind]
        return [(kind, False) for kind in row.follows] + [(kind, True) for kind in row.follows_own]
    kinds = [kind for kind, row in FAULTS.items() if effect.topic in row.breaks]
    return [(topic, False) for topic in (*_LOOPS * (effect.topic == _NO_MASTER), *kinds)]


def _may_explain(cause: Told, effect: Told, is_own: bool) -> bool:
    if {cause.topic, effect.topic} <= _OF_A_GROUP and effect.subject not in (None, cause.subject):
        return False
    if is_plain_ip(cause.target) and is_plain_ip(effect.target) and cause.target != effect.target:
        return False
    return not is_own or cause.speaker.may_be(effect.speaker)
