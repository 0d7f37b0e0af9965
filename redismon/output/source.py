"""What the daemon's outputs may read. None of it touches a server."""

from collections.abc import Sequence
from typing import Protocol

from redismon.model.report import Report


class Distribution(Protocol):
    @property
    def bounds(self) -> Sequence[float]: ...

    @property
    def counts(self) -> Sequence[int]: ...

    @property
    def total(self) -> float: ...


class Source(Protocol):
    def report(self) -> Report: ...

    @property
    def ready(self) -> bool: ...

    @property
    def stalled(self) -> bool: ...

    @property
    def lateness(self) -> Distribution: ...

    @property
    def polls_skipped(self) -> int: ...
