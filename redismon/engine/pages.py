"""What an incident says: the worst effect on users, then the cause."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from redismon.engine.incidents import Grouping, Incident
from redismon.facts.cluster import SLOTS
from redismon.facts.text import printable
from redismon.report.result import Finding, Page, Severity
from redismon.report.units import plural
from redismon.rules import cluster_degraded, node_down, sentinel_quorum, writes_refused
from redismon.rules.shared_cause_text import describe_shared
from redismon.rules.shared_causes import Shared, SharedCauses, Tie, is_silent

RECOVERING = "The fault has ended. The incident stays open until its nodes have recovered."
# The rules whose critical findings users notice at once, the worst first.
_FELT_BY_USERS = (cluster_degraded.RULE.id, writes_refused.RULE.id, sentinel_quorum.RULE.id)


def page_of(
    incident: Incident,
    deployment: str,
    findings: Mapping[str, Finding],
    grouping: Grouping,
    causes: SharedCauses,
) -> Page:
    rule, node, replica = incident.key
    head = Finding(
        id=incident.id,
        rule=rule,
        severity=incident.severity,
        state="firing",
        deployment=deployment,
        node=node,
        replica=replica,
        summary=RECOVERING,
        started_at=incident.started_at,
        incident=incident.id,
    )
    members = [each for each in findings.values() if each.id in incident.members]
    if not members:
        return Page(head, incident.severity, repeat=incident.repeat)
    roots = [each for each in members if each.caused_by not in incident.members]
    # The one with the most advice has the warnings that the others lack.
    roots.sort(key=lambda each: (-each.severity.rank, -len(each.advice), each.started_at))
    lead = roots[0]
    felt = _felt_most(members)
    slots = _unserved_slots(members, causes)
    effect = slots or (felt.summary if felt else None)
    sentences = [effect, lead.summary] if felt is not lead else [lead.summary]
    advice = (*lead.advice, *(felt.advice if felt and felt is not lead else ()))
    cause = None
    if shared := _shared_by_most(incident, lead, grouping):
        tie, nodes = shared
        cause, check = describe_shared(tie, nodes, causes)
        if tie.shared is Shared.NOTHING_ANSWERS:
            # What the findings advise assumes that the servers are at fault.
            sentences, advice = [], ()
        leads_with_harm = effect is not None or lead.severity is Severity.CRITICAL
        sentences.insert(1 if leads_with_harm else 0, printable(cause))
        advice = (*map(printable, check), *advice)
        cause = f"{slots} {cause}" if slots else cause
    elif len(roots) > 1:
        sentences.append(f"Also: {roots[1].summary}")
    head = replace(
        head,
        severity=lead.severity,
        summary=" ".join(filter(None, sentences)),
        evidence=lead.evidence,
        advice=advice,
        size=lead.size,
        loss=lead.loss,
    )
    others = tuple(each for each in members if each is not lead)
    return Page(head, incident.severity, others, lead.id, cause, incident.repeat)


def _felt_most(members: Sequence[Finding]) -> Finding | None:
    felt = [f for f in members if f.rule in _FELT_BY_USERS and f.severity is Severity.CRITICAL]
    return min(felt, key=lambda each: _FELT_BY_USERS.index(each.rule), default=None)


def _unserved_slots(members: Sequence[Finding], causes: SharedCauses) -> str | None:
    """It does not wait for the cluster, which takes 15 s to agree that a master has failed."""
    snapshot = causes.snapshot
    down = (f for f in members if f.rule == node_down.RULE.id and f.severity is Severity.CRITICAL)
    nodes = filter(None, (snapshot.nodes.get(each.node or "") for each in down))
    cluster = next((node.membership.cluster for node in nodes if node.membership), None)
    if cluster is None:
        return None
    slots = [
        member.slots
        for member_id, address in cluster.addresses.items()
        if (member := cluster.members.get(member_id)) and member.slots
        if member_id in cluster.failed or is_silent(snapshot.nodes[address])
    ]
    if not slots:
        return None
    return (
        f"{sum(slots):,} of the cluster's {SLOTS:,} slots are not served, on "
        f"{plural(len(slots), 'master')}."
    )


def _shared_by_most(
    incident: Incident, lead: Finding, grouping: Grouping
) -> tuple[Tie, list[str]] | None:
    """The lead's widest tie to other nodes. Those about to join count: a page is sent once."""
    joining = (each for each in grouping.unplaced_roots() if grouping.belongs(each, incident))
    alerts = [*(grouping.alerts[each] for each in incident.members), *joining]
    for tie in sorted(grouping.ties[lead.id], key=lambda tie: tie.shared.value):
        nodes = {
            alert.replica or alert.node
            for alert in alerts
            if alert.rule == lead.rule or tie.shared in (Shared.UPSTREAM, Shared.DISK)
            if any(each.name == tie.name and each.draws_others for each in grouping.ties[alert.id])
        }
        if len(nodes) > 1:
            return tie, sorted(nodes)
    return None
