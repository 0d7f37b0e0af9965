"""What an incident says: the worst effect on users, then the cause."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from redismon.engine.alerts import State
from redismon.engine.incidents import Grouping, Incident
from redismon.facts.cluster import SLOTS
from redismon.facts.failovers import Failover
from redismon.facts.text import printable
from redismon.report.failovers import describe_failovers, failovers_of
from redismon.report.result import Finding, Page, Severity
from redismon.report.units import plural
from redismon.rules.base import GroupKey, Harm, Joins
from redismon.rules.diagnosis.row import Case
from redismon.rules.diagnosis.table import TABLE
from redismon.rules.registry import RULES
from redismon.snapshot.snapshot import Snapshot

RECOVERING = "The fault has ended. The incident stays open until its nodes have recovered."
HELD = "The fault has ended, but it has come back before. The incident stays open for a while."


def page_of(
    incident: Incident, deployment: str, findings: Mapping[str, Finding], grouping: Grouping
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
        summary="",
        started_at=incident.started_at,
        incident=incident.id,
    )
    members = [each for each in findings.values() if each.id in incident.members]
    if not members:
        summary = HELD if incident.held_for else RECOVERING
        head = replace(head, summary=summary, standing="held")
        return Page(head, incident.severity, repeat=incident.repeat)
    roots = [each for each in members if each.caused_by not in incident.members]
    # The one with the most advice has the warnings that the others lack.
    roots.sort(key=lambda f: (f.standing == "held", -f.severity.rank, -len(f.advice), f.started_at))
    lasting = [each for each in (*roots, *members) if each.standing != "held"]
    harms = _harms(lasting, incident, grouping)
    dead = [findings[each] for each, harm in harms.items() if harm is Harm.MASTER_DOWN]
    lead = next((each for each in dead if each in members), (lasting or roots)[0])
    others = {
        each: harm for each, harm in harms.items() if lead not in dead or harm < Harm.MASTER_DOWN
    }
    felt = findings[max(others, key=others.__getitem__)] if others else None
    slots = _unserved_slots(lasting, grouping.snapshot)
    effect = slots or (felt.summary if felt else None)
    sentences = [effect, lead.summary] if felt is not lead else [lead.summary]
    if lead in dead and not slots:
        sentences.reverse()
    advice = (*lead.advice, *(felt.advice if felt and felt is not lead else ()))
    cause: str | None = None
    nodes: list[str] = []
    if lasting and (shared := _shared_by_most(incident, lead, grouping)):
        key, nodes = shared
        row = TABLE.by_id[key.cause]
        case = Case((node, None), grouping.snapshot, key.place, members=nodes)
        cause, check = row.reason_for(case), row.advice_for(case)
        if row.overrules:
            sentences, advice = [], ()
        leads_with_harm = effect is not None or lead.severity is Severity.CRITICAL
        sentences.insert(1 if leads_with_harm else 0, printable(cause))
        advice = (*map(printable, check), *advice)
        cause = f"{slots} {cause}" if slots else cause
    elif also := next((f for f in roots if f in lasting and f not in (lead, felt)), None):
        sentences.append(f"Also: {also.summary}")
    head = replace(
        head,
        severity=lead.severity,
        summary=" ".join(filter(None, sentences)),
        evidence=lead.evidence,
        momentary=lead.momentary,
        advice=advice,
        size=lead.size,
        loss=lead.loss,
        standing=lead.standing,
        seen_at=lead.seen_at,
        outlooks=tuple(each for f in (*members, felt) if f for each in f.outlooks),
    )
    effects = tuple(each for each in members if each is not lead)
    outlasting = (each for each in members if _outlasts_its_cause(each, grouping))
    topics = _topics([*roots, *outlasting], harms)
    return Page(
        head, incident.severity, effects, lead.id, cause, incident.repeat, topics, tuple(nodes)
    )


def with_failovers(
    page: Page, findings: Mapping[str, Finding], failovers: Sequence[Failover]
) -> Page:
    """A new master updates the text that was sent. It changes no label, so it pages nobody."""
    members = [*page.effects, *([findings[page.lead]] if page.lead else ())]
    if not (own := failovers_of(page.for_each_node(members), failovers)):
        return page
    told = printable(describe_failovers(own))
    head = replace(page.finding, summary=f"{page.finding.summary} {told}")
    # If the fault has ended, its resolution tells of it.
    news = {each.id for each in own if head.standing != "held"}
    return replace(page, finding=head, failover=told, topics=page.topics | news)


def _outlasts_its_cause(finding: Finding, grouping: Grouping) -> bool:
    """A finding about a pause goes on after the node is back. What is still wrong is then news."""
    cause = grouping.alerts.get(finding.caused_by or "")
    if cause is None or cause.state is not State.FIRING or cause.replica is not None:
        return False
    node = grouping.snapshot.node_at(cause.node)
    return node.current is not None and not node.is_silent


def _topics(roots: Sequence[Finding], harms: Mapping[str, Harm]) -> frozenset[str]:
    """The nodes that have a fault of their own, and the worst harm. What is clearing is no news."""
    topics = {each.replica or each.node or "" for each in roots if each.standing != "held"}
    worst = max(harms.values(), default=Harm.NONE)
    return frozenset(topics | {worst.name} if worst >= Harm.NOT_SERVED else topics)


def _harms(members: Sequence[Finding], incident: Incident, grouping: Grouping) -> dict[str, Harm]:
    """What users feel, by finding. Harm that is about to join counts: a page is sent once."""
    alerts = [grouping.alerts[each.id] for each in members if each.severity is Severity.CRITICAL]
    alerts += (each for each in grouping.about_to_join(incident) if each.harm >= Harm.NOT_SERVED)
    return {alert.id: alert.harm for alert in alerts if alert.harm}


def _unserved_slots(members: Sequence[Finding], snapshot: Snapshot) -> str | None:
    """It does not wait for the cluster, which takes 15 s to agree that a master has failed."""
    down = (f for f in members if RULES[f.rule].stops_a_node and f.severity is Severity.CRITICAL)
    nodes = filter(None, (snapshot.nodes.get(each.node or "") for each in down))
    cluster = next((node.membership.cluster for node in nodes if node.membership), None)
    if cluster is None:
        return None
    slots = [
        member.slots
        for member_id, address in cluster.addresses.items()
        if (member := cluster.members.get(member_id)) and member.slots
        if member_id in cluster.failed or snapshot.nodes[address].is_silent
    ]
    if not slots:
        return None
    return (
        f"{sum(slots):,} of the cluster's {SLOTS:,} slots are not served, on "
        f"{plural(len(slots), 'master')}."
    )


def _shared_by_most(
    incident: Incident, lead: Finding, grouping: Grouping
) -> tuple[GroupKey, list[str]] | None:
    """The widest cause that the lead shares. Those about to join count: a page is sent once."""
    alerts = [*(grouping.alerts[each] for each in incident.members), *grouping.awaited_by(incident)]
    for key in grouping.alerts[lead.id].groups:
        nodes = {
            alert.replica or alert.node
            for alert in alerts
            if alert.rule == lead.rule or TABLE.by_id[key.cause].spans_rules
            if any(k.name == key.name and k.joins is not Joins.AS_AN_EFFECT for k in alert.groups)
        }
        if len(nodes) > 1:
            return key, sorted(nodes)
    return None
