"""The daemon's own history, kept in memory, so that the demo can end with a post-mortem."""

from collections.abc import Sequence

from redismon.config.schema import Retention
from redismon.facts.events import Event, notable
from redismon.output.post_mortem import story_of
from redismon.output.post_mortem_report import Terminal, post_mortem
from redismon.output.trends import Trends
from redismon.report.result import DeploymentReport
from redismon.service.history.archive import Archive
from redismon.service.history.disk import Disk
from redismon.service.history.history import IncidentHistory

INTRODUCTION = "The daemon keeps a post-mortem of each incident. `redismon history ID` prints it:"


class Aftermath:
    def __init__(self) -> None:
        self._trends = Trends()
        self._history = IncidentHistory(Archive(Disk(None), Retention()), self._trends)

    def note(self, report: DeploymentReport, happened: Sequence[Event]) -> None:
        self._history.note(report, notable(happened))
        self._trends.note(report)

    async def show(self) -> None:
        for incident in reversed(self._history.recent()):
            if record := await self._history.incident(incident.id):
                print(f"\n{post_mortem(story_of(record), Terminal())}", flush=True)
