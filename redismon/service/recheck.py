"""After a long absence, an old page goes out again only once a poll has confirmed it.

Alertmanager has ended the alert by then, so repeating it would wake someone, perhaps for a fault
that is long gone. The notifier neither repeats nor resolves a restored page that it is not shown.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from redismon.engine.state import EngineState
from redismon.report.result import DeploymentReport, Finding

LONG_ABSENCE = 240.0  # Alertmanager ends an alert after 5 minutes without a repeat
# A page that can be neither confirmed nor cleared then goes out. The notifier waits for 60 s.
LONGEST_RECHECK = 45.0


@dataclass
class _Doubted:
    incidents: set[str]
    began: float | None = None  # the step before the first poll
    resolved: list[Finding] = field(default_factory=list)  # while their incident is open


class Recheck:
    def __init__(self, restored: dict[str, EngineState], now: float) -> None:
        """Call it before a core has used the states. `now` is on the steady clock."""
        self._doubted = {
            name: _Doubted({each.id for each in memory.incidents})
            for name, memory in restored.items()
            if memory.incidents and now - (memory.evaluated_at or now) > LONG_ABSENCE
        }

    def note(self, deployment: str, memory: EngineState, now: float) -> None:
        """After each step of a core."""
        if (doubted := self._doubted.get(deployment)) is None:
            return
        began = doubted.began = doubted.began or now
        confirmed = {each.id for each in memory.alerts if each.firing and each.confirmed_at > began}
        doubted.incidents &= {
            each.id
            for each in memory.incidents
            # One without members is only held open, and has no fault to tell of.
            if confirmed.isdisjoint(each.members)
            and (now - began < LONGEST_RECHECK or not each.members)
        }

    def screen(self, report: DeploymentReport) -> DeploymentReport:
        """The report as the notifier may see it."""
        if (doubted := self._doubted.get(report.name)) is None:
            return report
        hidden, resolved = doubted.incidents, [*doubted.resolved, *report.resolved]
        doubted.resolved = [each for each in resolved if each.incident in hidden]
        if not hidden:
            del self._doubted[report.name]
        return replace(
            report,
            pages=tuple(each for each in report.pages if each.finding.incident not in hidden),
            findings=tuple(each for each in report.findings if each.incident not in hidden),
            resolved=tuple(each for each in resolved if each.incident not in hidden),
        )
