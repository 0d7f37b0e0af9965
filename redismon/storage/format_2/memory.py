"""The whole, and its alerts."""

from typing import Any

from redismon.report.result import Evidence, Severity
from redismon.report.units import on_calendar
from redismon.storage.format_2.links import StoredGroups, StoredLink
from redismon.storage.format_2.nodes import Stored, StoredEndpoint, StoredEvent, StoredPresence
from redismon.storage.format_2.timelines import StoredLosses, StoredSplits, StoredTimelines


class StoredAlert(Stored):
    id: str
    rule: str
    node: str
    replica: str | None
    started_at: float
    since: float
    state: Any  # "pending", "firing" or "clearing"
    severity: Severity
    summary: str
    evidence: Evidence
    advice: tuple[str, ...] = ()
    causes: tuple[tuple[str, str, str | None], ...] = ()
    confirmed_at: float = 0.0
    calmer_since: float | None = None


class StoredPaging(Stored):
    caused_by: dict[str, str]
    explained_at: dict[str, float]
    paged: set[str]


class StoredTracked(Stored):
    endpoints: dict[str, StoredEndpoint]
    pools: dict[str, tuple[str, ...]]
    presences: dict[str, StoredPresence]
    groups: StoredGroups
    links: list[StoredLink]
    timelines: StoredTimelines
    losses: StoredLosses
    splits: StoredSplits


class StoredMemory(Stored):
    judged_at: float | None
    tracked: StoredTracked
    alerts: list[StoredAlert]
    paging: StoredPaging
    events: list[StoredEvent]

    def check(self) -> None:
        """Raises ValueError for what a file can hold, and no core could have left behind."""
        if any(address != each.address for address, each in self.tracked.endpoints.items()):
            raise ValueError("a node is kept under another address")
        times = [event.time for event in self.events] + [alert.started_at for alert in self.alerts]
        if any(time != on_calendar(time) for time in times):
            raise ValueError("a time is outside the calendar")
