"""Incidents: which alerts belong together, and when each group opens, pages again and ends.

The paging invariant. Each step derives the pages from the present alerts, so that:

1. Every firing alert that no window covers is in an open incident, at its severity or higher. An
   incident gets new labels for harm that is worse than what it has told.
2. An incident ends only when its alerts have, and an alert ends only on evidence, by an
   operator's word, or by a documented timer.
3. One fault is one incident. One that has returned is held open until it has stayed away.
4. When redismon cannot do its job, the rule monitor_degraded pages.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from hashlib import blake2s
from itertools import count

from msgspec import Struct

from redismon.engine.alerts import Alert, State
from redismon.engine.attribution import Alerts, CausedBy, root_of
from redismon.report.result import Severity
from redismon.rules.base import AlertKey, Harm, Joins
from redismon.rules.diagnosis.shared import is_recovering
from redismon.rules.registry import RULES
from redismon.snapshot.snapshot import Snapshot

WAITS_FOR_A_CAUSE = 15.0  # that is still pending
GROUP_KEY_LASTS = 60.0  # after that, the same fault again is a new one
LONGEST_RECOVERY = 600.0
RETURNS_WITHIN = 300.0
SHORTEST_HOLD = 60.0


class Incident(Struct, eq=False, kw_only=True):
    id: str
    key: AlertKey  # its labels, with the severity and `repeat`
    repeat: int = 0
    severity: Severity  # it never falls, since each change pages anew
    started_at: float  # Unix time
    paged_at: float  # Unix time
    members: set[str]  # the ids of its firing alerts
    groups: dict[str, float] = {}  # the names of its group keys, and when each last held
    active_at: float = 0.0  # when it last had a member
    harm: Harm = Harm.NONE  # the worst that it has told
    foretold: dict[str, Harm] = {}  # by the id of an alert that was still pending when it paged
    held_for: float = 0.0  # after its last member, since its fault comes and goes

    def hold(self, pause: float) -> None:
        self.held_for = min(max(self.held_for, SHORTEST_HOLD, 2 * pause), LONGEST_RECOVERY)

    def needs_new_labels_for(self, alert: Alert) -> bool:
        """For a critical member. If the incident is not critical yet, it pages again anyway."""
        told = max(self.harm, self.foretold.get(alert.id, Harm.NONE), Harm.NO_FAILOVER)
        is_another_death = alert.harm is Harm.MASTER_DOWN and alert.rule != self.key[0]
        return alert.harm > told and (is_another_death or self.severity is Severity.CRITICAL)


class Grouping:
    """One step of a deployment's incidents. Nothing else changes them."""

    def __init__(
        self,
        alerts: Alerts,
        caused_by: CausedBy,
        muted: Container[str],
        snapshot: Snapshot,
        wall: float,
        chosen_holds: Container[str] = (),
        resumed_at: float = 0.0,
    ) -> None:
        """`chosen_holds` are the rules whose `keep_firing_for` the user has set."""
        self._chosen_holds, self._resumed_at = chosen_holds, resumed_at
        self._all, self._caused_by, self._muted = alerts, caused_by, muted
        self.snapshot, self._now, self._wall = snapshot, snapshot.now, wall
        # Oldest first, so that a fault opens its incident before its consequences look for one.
        self.alerts = {
            alert.id: alert
            for alert in sorted(alerts.values(), key=lambda each: (each.started_at, each.id))
            if alert.severity is not Severity.INFO and alert.id not in muted
        }
        self.incident_of: dict[str, Incident] = {}
        self._effects: dict[str, list[str]] = defaultdict(list)
        for alert_id in self.alerts.keys() & caused_by.keys():
            self._effects[root_of(alert_id, caused_by)].append(alert_id)
        self._open: list[Incident] = []
        self._begun: list[Incident] = []
        self.ended: list[Incident] = []  # lately, so that their faults may still return

    def advance(
        self, incidents: Sequence[Incident], ended: Sequence[Incident], were_muted: Container[str]
    ) -> list[Incident]:
        """The incidents that are open after this step."""
        self.ended = [each for each in ended if self._now - each.active_at < RETURNS_WITHIN]
        self._open = [each for each in incidents if self._keep_members(each)]
        homeless = [a for a in self.alerts.values() if a.firing and a.id not in self.incident_of]
        roots = [alert for alert in homeless if alert.id not in self._caused_by]
        for alert in roots:
            incident = self._home_of(alert)
            if incident is None and self._is_due(alert):
                incident = self._begin(alert, is_reopened=alert.id in were_muted)
            self._join(alert, incident)
        # A root that was not yet due may belong to an incident that has just opened.
        for alert in homeless:
            if alert.id not in self.incident_of:
                root = root_of(alert.id, self._caused_by)
                is_root = root == alert.id
                self._join(alert, self._home_of(alert) if is_root else self.incident_of.get(root))
        self._move_to_their_causes()
        for incident in self._open:
            self._escalate(incident)
        still_open = [each for each in self._open if each.members or self._is_recovering(each)]
        self.ended += [each for each in self._open if each not in still_open]
        return still_open

    def _keep_members(self, incident: Incident) -> bool:
        """False if planned work has taken over all that was left of it."""
        # After a clock step backwards, a later fault must not look older than the page.
        incident.paged_at = min(incident.paged_at, self._wall)
        has_been_muted = any(member in self._muted for member in incident.members)
        members = [self.alerts[each] for each in incident.members if each in self.alerts]
        incident.members = set()
        for alert in members:
            self._join(alert, incident)
        for name, held_at in list(incident.groups.items()):
            if is_recovering(name, self.snapshot):
                incident.groups[name] = self._now
            elif self._now - held_at > max(GROUP_KEY_LASTS, incident.held_for):
                del incident.groups[name]
        return bool(members) or not has_been_muted

    def _join(self, alert: Alert, incident: Incident | None) -> None:
        if incident is None:
            return
        if incident.held_for:
            incident.hold(self._pause(alert, incident))
        self.incident_of[alert.id] = incident
        incident.members.add(alert.id)
        incident.active_at = self._now
        drawing = (key for key in alert.groups if key.joins is not Joins.AS_AN_EFFECT)
        incident.groups |= {key.name: self._now for key in drawing}

    def _pause(self, alert: Alert, incident: Incident) -> float:
        """For how long the fault was away."""
        return self._now - (self._wall - alert.started_at) - incident.active_at

    def _home_of(self, alert: Alert) -> Incident | None:
        return next((each for each in self._open if self._belongs(alert, each)), None)

    def _belongs(self, alert: Alert, incident: Incident) -> bool:
        if incident.held_for and alert.key == incident.key:
            return True
        opened_by = RULES.get(incident.key[0])  # saved state may name a rule of another release
        if RULES[alert.rule].pages_alone or (opened_by and opened_by.pages_alone):
            return False
        is_older = alert.started_at <= incident.paged_at
        explains_it = not incident.members.isdisjoint(self._effects.get(alert.id, ()))
        # A cause can take longer to prove than its effect. A node that stops later is news.
        is_news = RULES[alert.rule].stops_a_node or RULES[alert.rule].is_always_news
        if explains_it and (is_older or not is_news):
            return True
        may_join = {
            Joins.IF_OLDER_THAN_THE_PAGE: is_older,
            Joins.UNTIL_CRITICAL: is_older or incident.severity is not Severity.CRITICAL,
        }
        return any(
            may_join.get(key.joins, True) for key in alert.groups if key.name in incident.groups
        )

    def _is_due(self, alert: Alert) -> bool:
        causes = filter(None, map(self._all.get, alert.causes))
        awaits_a_cause = any(not cause.firing for cause in causes)
        # While nobody watched, the cause had no chance to fire.
        waits_since = alert.since
        if alert.harm is Harm.NOT_SERVED:
            # Its clients have suffered since the fault began, and not since the alert fired.
            waits_since = self._now - (self._wall - alert.started_at)
        has_waited = self._now - max(waits_since, self._resumed_at) > WAITS_FOR_A_CAUSE
        awaits_a_poll = alert.confirmed_at < self._resumed_at
        return alert.state is State.FIRING and (has_waited or not (awaits_a_cause or awaits_a_poll))

    def _begin(self, alert: Alert, is_reopened: bool) -> Incident:
        name = f"{alert.id} {self._wall}".encode()
        incident = Incident(
            id=blake2s(name, digest_size=6).hexdigest() if is_reopened else alert.id,
            key=alert.key,
            severity=alert.severity,
            started_at=alert.started_at,
            paged_at=self._wall,
            members=set(),
        )
        self._join(alert, incident)
        # The lowest address of those alike, so that two daemons choose the same labels.
        alike = (each.key for each in self.awaited_by(incident) if each.rule == alert.rule)
        self._label(incident, min([alert.key, *alike], key=lambda key: (key[1], key[2] or "")))
        self._open.append(incident)
        self._begun.append(incident)
        earlier = next((e for e in reversed(self.ended) if _is_return(e.key, incident.key)), None)
        # A second loss of writes is another event, and not the return of a fault.
        if earlier and alert.rule not in self._chosen_holds and alert.loss is None:
            incident.hold(self._pause(alert, earlier))
        return incident

    def _label(self, incident: Incident, key: AlertKey) -> None:
        """With labels that no open incident has, itself included."""
        taken = {each.repeat for each in self._open if each.key == key}
        incident.key, incident.repeat = key, next(n for n in count() if n not in taken)

    def about_to_join(self, incident: Incident) -> list[Alert]:
        """A page is sent once, so it tells of these too."""
        roots = {alert.id for alert in self.awaited_by(incident)}
        effects = (
            each for root in roots | incident.members for each in self._effects.get(root, ())
        )
        return [self.alerts[each] for each in (*roots, *effects) if each not in self.incident_of]

    def awaited_by(self, incident: Incident) -> list[Alert]:
        """The alerts that have no cause and no incident yet, and that would join this one."""
        unplaced = (each for each in self.alerts.values() if each.id not in self.incident_of)
        return [a for a in unplaced if a.id not in self._caused_by and self._belongs(a, incident)]

    def _move_to_their_causes(self) -> None:
        """If a later incident has made a member critical, that one pages for it."""
        for alert_id, incident in list(self.incident_of.items()):
            alert = self.alerts[alert_id]
            other = self.incident_of.get(root_of(alert_id, self._caused_by))
            if other and other is not incident and alert.severity.rank > incident.severity.rank:
                incident.members.remove(alert_id)
                self._join(alert, other)

    def _escalate(self, incident: Incident) -> None:
        """It pages when it opens, when it turns critical, and when it gets new labels."""
        pages_now = incident in self._begun
        members = sorted((self.alerts[each] for each in incident.members), key=lambda a: a.key[:2])
        if critical := [each for each in members if each.severity is Severity.CRITICAL]:
            worst = max(critical, key=lambda each: each.harm)
            if not pages_now and incident.needs_new_labels_for(worst):
                self._label(incident, worst.key)
                pages_now = True
            pages_now |= incident.severity is not Severity.CRITICAL
            incident.severity, incident.harm = Severity.CRITICAL, max(incident.harm, worst.harm)
        if pages_now:
            incident.foretold = {a.id: a.harm for a in self.about_to_join(incident) if a.harm}

    def _is_recovering(self, incident: Incident) -> bool:
        away_for = self._now - incident.active_at
        if away_for > LONGEST_RECOVERY:
            return False
        is_recovering_yet = any(is_recovering(name, self.snapshot) for name in incident.groups)
        return is_recovering_yet or away_for < incident.held_for or bool(self.awaited_by(incident))


def _is_return(earlier: AlertKey, later: AlertKey) -> bool:
    """A link that comes and goes shows as down, silent or flapping in turn."""
    return earlier == later or (later[2] is not None and earlier[1:] == later[1:])
