"""What the daemon's outputs may read. None of it touches a server."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from redismon.config.schema import Config
from redismon.facts.planned import StopQuestion
from redismon.report.history import IncidentSummary
from redismon.report.result import DeploymentReport, Report, StopVerdict


class Distribution(Protocol):
    @property
    def bounds(self) -> Sequence[float]: ...

    @property
    def counts(self) -> Sequence[int]: ...

    @property
    def total(self) -> float: ...


class DeliveryStats(NamedTuple):
    """How the pages for one receiver fare."""

    receiver: str
    up: bool | None  # None before the first attempt
    sent: int
    failed: int
    dropped: int
    waiting: int
    knows_degraded: bool = False  # it is up, and has the page about the daemon's own faults


class HistoryStats(NamedTuple):
    ok: bool = True
    failures: int = 0
    dropped: int = 0


class Source(Protocol):
    def report(self) -> Report:
        """With the figures of the latest polls, which have to be parsed for it."""

    def evaluated(self) -> Report:
        """As each deployment was last evaluated. Its report is the same object until the next."""

    def with_latest_figures(self, evaluated: DeploymentReport) -> DeploymentReport:
        """The rates and lags of its latest poll, and that poll's time. It may lack the INFO."""

    @property
    def polled_at(self) -> float | None:
        """The oldest of the deployments' latest rounds, in Unix time."""

    async def can_stop(self, question: StopQuestion) -> StopVerdict: ...

    @property
    def config(self) -> Config: ...

    @property
    def public_url(self) -> str | None: ...

    @property
    def ready(self) -> bool: ...

    @property
    def stalled(self) -> bool: ...

    @property
    def lateness(self) -> Distribution: ...

    @property
    def evaluations(self) -> int: ...

    @property
    def polls_skipped(self) -> int: ...

    @property
    def config_reload_ok(self) -> bool: ...

    @property
    def recordings(self) -> int: ...

    @property
    def recorder_failures(self) -> int: ...

    @property
    def log_lines_dropped(self) -> int: ...

    def history_stats(self) -> HistoryStats: ...

    def deliveries(self) -> Sequence[DeliveryStats]: ...

    def recent_incidents(self) -> Sequence[IncidentSummary]:
        """Open and ended, newest first, at most 100. It never waits for the disk."""
