"""What fired, changed and resolved between two reports."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypeVar

from redismon.report.result import DeploymentReport, Finding

K = TypeVar("K")
T = TypeVar("T")
Transition = Literal["fired", "changed", "resolved"]


def firing_in(report: DeploymentReport) -> dict[str, Finding]:
    return {finding.id: finding for finding in report.findings if finding.state == "firing"}


def transitions(
    before: Mapping[K, T], now: Mapping[K, T], state: Callable[[T], object] = lambda _: None
) -> Iterator[tuple[Transition, K, T]]:
    """First what resolved, as it last stood. One has changed if its `state` has."""
    for key, old in before.items():
        if key not in now:
            yield "resolved", key, old
    for key, new in now.items():
        if key not in before:
            yield "fired", key, new
        elif state(before[key]) != state(new):
            yield "changed", key, new
