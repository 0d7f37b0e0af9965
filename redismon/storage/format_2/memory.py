"""The whole, and its alerts."""

from typing import Any

from msgspec import field

from redismon.report.result import Evidence, Severity
from redismon.report.units import on_calendar
from redismon.storage.format_2.links import StoredGroups, StoredLink
from redismon.storage.format_2.nodes import (
    Stored,
    StoredAbsences,
    StoredEndpoint,
    StoredEvent,
    StoredPresence,
    StoredUnwatched,
)
from redismon.storage.format_2.timelines import (
    StoredFailovers,
    StoredLosses,
    StoredSplits,
    StoredTimelines,
)

_NOT_SERVED, _MASTER_DOWN = 2, 3


class StoredLostWrites(Stored):
    old_master: str
    is_recoverable: bool


class StoredGroupKey(Stored):
    cause: str
    place: str
    joins: Any


class StoredOutlook(Stored):
    words: str
    later: str = ""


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
    groups: tuple[StoredGroupKey, ...] = ()
    harm: int = 0
    is_of_a_group: bool = False
    size: float = 0.0
    loss: StoredLostWrites | None = None
    seen_at: float | None = None
    is_current: bool = False
    outlooks: tuple[StoredOutlook, ...] | None = None

    def __post_init__(self) -> None:
        if self.outlooks is None:  # older files do not say which words count down
            self.outlooks = (StoredOutlook(words=self.summary),)


class StoredIncident(Stored):
    id: str
    key: tuple[str, str, str | None]  # rule, node, replica
    severity: Severity
    started_at: float
    paged_at: float
    members: set[str]
    repeat: int = 0
    groups: dict[str, float] = field(default_factory=dict, name="ties")
    active_at: float = 0.0
    harm: int | None = None
    foretold: dict[str, int] = field(default_factory=dict)
    held_for: float = 0.0


class StoredWindow(Stored):
    id: str
    node: str | None
    reason: str
    started_at: float
    ends_at: float
    via: str | None = None
    is_reserved: bool = False
    run_id: str | None = None


class StoredMaintenance(Stored):
    windows: list[StoredWindow] = field(default_factory=list)
    covered_at: dict[str, float] = field(default_factory=dict)


class StoredTracked(Stored):
    endpoints: dict[str, StoredEndpoint]
    pools: dict[str, tuple[str, ...]]
    presences: dict[str, StoredPresence]
    groups: StoredGroups
    links: list[StoredLink]
    timelines: StoredTimelines
    losses: StoredLosses
    splits: StoredSplits
    unwatched: StoredUnwatched = field(default_factory=StoredUnwatched)
    absences: StoredAbsences | None = None
    failovers: StoredFailovers = field(default_factory=StoredFailovers)
    untold: tuple[StoredEvent, ...] = ()

    def __post_init__(self) -> None:
        # In an older file, a node that is down is no news.
        if self.absences is None:
            failing = {a: each.contact.failing_since for a, each in self.endpoints.items()}
            self.absences = StoredAbsences({a: t for a, t in failing.items() if t is not None})


class StoredMemory(Stored):
    evaluated_at: float | None = field(name="judged_at")
    tracked: StoredTracked
    alerts: list[StoredAlert]
    caused_by: dict[str, str]
    incidents: list[StoredIncident]
    maintenance: StoredMaintenance
    events: list[StoredEvent]
    ended_incidents: list[StoredIncident] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Older files do not say what harm a page has told. Only a later death pages again.
        deaths = {a.id for a in self.alerts if (a.rule, a.severity) == ("node_down", "critical")}
        for incident in self.incidents:
            if incident.harm is None:
                incident.harm = _MASTER_DOWN if deaths & incident.members else _NOT_SERVED

    def check(self) -> None:
        """Raises ValueError for what a file can hold, and no core could have left behind."""
        if any(address != each.address for address, each in self.tracked.endpoints.items()):
            raise ValueError("a node is kept under another address")
        times = [event.time for event in self.events] + [alert.started_at for alert in self.alerts]
        times += [each.started_at for each in self.incidents]
        times += [t for each in self.maintenance.windows for t in (each.started_at, each.ends_at)]
        if any(time != on_calendar(time) for time in times):
            raise ValueError("a time is outside the calendar")
