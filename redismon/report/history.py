"""What the history says about incidents, open or ended."""

from msgspec import Struct

from redismon.report.result import Severity

RECENT_INCIDENTS = 100


class IncidentSummary(Struct, frozen=True, gc=False):
    id: str
    deployment: str
    rule: str
    severity: Severity  # the worst that it reached
    summary: str
    started_at: float  # Unix time
    ended_at: float | None = None
