"""The latest events of many deployments, as one list."""

import heapq
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from redismon.facts.events import Event
from redismon.output.screen import Screen
from redismon.output.wording import ROUTINE_EVENTS, describe_event, format_clock
from redismon.report.result import DeploymentReport


class Happening(NamedTuple):
    deployment: str
    event: Event


class RecentEvents:
    def __init__(self, most: int) -> None:
        self._most = most
        self.newest_first: list[Happening] = []

    def add(
        self, deployment: DeploymentReport, wanted: Callable[[Event], bool] = lambda _: True
    ) -> None:
        if not deployment.events:
            return
        events = (e for e in reversed(deployment.events) if e.kind not in ROUTINE_EVENTS)
        latest = islice(filter(wanted, events), self._most)
        if found := [Happening(deployment.name, event) for event in latest]:
            self.newest_first = heapq.nlargest(
                self._most, self.newest_first + found, key=lambda each: each.event.time
            )


def show_events(screen: Screen, events: Sequence[Happening], now: float, *, several: bool) -> None:
    for deployment, event in events:
        text = f"{deployment}: " * several + describe_event(event)
        screen.paragraph(text, lead=(f"{format_clock(event.time, now)}  ", "dim"))
