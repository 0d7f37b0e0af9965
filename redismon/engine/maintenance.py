"""Windows of planned work, and the alerts that they keep from paging."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from redismon.engine.alerts import Alert
from redismon.engine.attribution import CausedBy, root_of
from redismon.engine.reservations import is_over, node_of
from redismon.facts.events import Event, EventKind
from redismon.facts.planned import Window
from redismon.facts.unknown import below
from redismon.rules.registry import RULES
from redismon.snapshot.snapshot import Snapshot

JUST_RESTARTED = 60.0


class Maintenance(Struct):
    windows: list[Window] = []
    covered_at: dict[str, float] = {}  # by alert id: when a window last covered it

    def announce(self, window: Window, wall: float) -> list[Event]:
        self.windows = [*(each for each in self.windows if each.id != window.id), window]
        if window.ends_at <= wall:
            return []
        kind, seconds = EventKind.MAINTENANCE_STARTED, window.ends_at - wall
        return [Event(kind, wall, window.node or "", seconds=seconds, during=window.reason or None)]

    def expire(self, wall: float, snapshot: Snapshot) -> list[Event]:
        ended = [w for w in self.windows if w.ends_at <= wall or is_over(w, snapshot, wall)]
        self.windows = [each for each in self.windows if each not in ended]
        return [Event(EventKind.MAINTENANCE_ENDED, wall, each.node or "") for each in ended]

    def planned(self, alerts: Iterable[Alert], snapshot: Snapshot) -> dict[str, str]:
        """The window of each alert that is about a node being worked on, by their ids."""
        return {
            alert.id: window.id
            for alert in alerts
            if not RULES[alert.rule].pages_alone
            for window in self.windows
            if window.node is None or self._is_about(alert, window, snapshot)
        }

    def _is_about(self, alert: Alert, window: Window, snapshot: Snapshot) -> bool:
        node = node_of(window, snapshot)
        address = node.address if node else window.node or ""
        if not alert.is_of_a_group and address == (alert.replica or alert.node):
            return True
        if RULES[alert.rule].is_never_planned:
            return False
        is_of_its_link = alert.replica is not None and address == alert.node
        if is_of_its_link and alert.id in self.covered_at:
            return True  # a replica's sync can outlast its master's restart
        depends_on_it = alert.replica is None and any(address in key[1:] for key in alert.causes)
        return (is_of_its_link or depends_on_it) and _is_disturbed(address, snapshot)

    def cover(
        self, alerts: Sequence[Alert], planned: Mapping[str, str], caused_by: CausedBy, now: float
    ) -> dict[str, str]:
        """The same with their effects, and without those that another fault explains.

        Harm that is never planned loses its cause in `caused_by`, and so pages for itself.
        """
        for alert in alerts:
            is_an_effect = alert.id not in planned and root_of(alert.id, caused_by) in planned
            if is_an_effect and RULES[alert.rule].is_never_planned:
                del caused_by[alert.id]
        roots = {alert.id: root_of(alert.id, caused_by) for alert in alerts}
        covered = {each: planned[root] for each, root in roots.items() if root in planned}
        self.covered_at = {each: at for each, at in self.covered_at.items() if each in roots}
        self.covered_at |= dict.fromkeys(covered, now)
        return covered

    def muted(self, since: float) -> set[str]:
        return {each for each, at in self.covered_at.items() if at >= since}


def _is_disturbed(address: str, snapshot: Snapshot) -> bool:
    node, link = snapshot.nodes.get(address), snapshot.above.get(address)
    if node is None or node.current is None:
        return True
    is_behind = link is not None and (not link.working or link.catching_up)
    return is_behind or below(node.current.info.uptime_in_seconds, JUST_RESTARTED)
