"""One deployment's observations, ends of rounds and other work, waiting in order for a turn."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator

from redismon.collect.work_scheduler import WorkScheduler
from redismon.engine.quiet_filter import RoundEnd
from redismon.facts.observations import Observation
from redismon.slicing import take_slice

Stages = Iterator[None]  # work that may be paused wherever it yields
Item = Observation | RoundEnd | Stages


def finish(stages: Stages) -> None:
    for _ in stages:
        pass


class Backlog:
    def __init__(
        self,
        scheduler: WorkScheduler,
        take: Callable[[Observation], Stages],
        end_round: Callable[[RoundEnd], Stages],
    ) -> None:
        self._scheduler, self._take, self._end_round = scheduler, take, end_round
        self._items: deque[Item] = deque()
        self._paused: Stages | None = None
        self._latest_end: RoundEnd | None = None
        self.rounds = 0  # that have ended, and wait
        self.has_caught_up = asyncio.Event()  # with the latest end of a round
        self.has_caught_up.set()

    def __bool__(self) -> bool:
        return bool(self._items or self._paused)

    def add(self, item: Item) -> None:
        if isinstance(item, RoundEnd):
            self._latest_end, self.rounds = item, self.rounds + 1
            self.has_caught_up.clear()
        self._items.append(item)
        self._scheduler.do(self._work)

    def finish_item(self) -> None:
        """The one that is half done, if there is one."""
        stages, self._paused = self._paused, None
        if stages is not None:
            finish(stages)

    def work_off(self) -> None:
        self._work(float("inf"))

    def flush(self) -> None:
        """Hands over every observation now, for a caller that evaluates them itself."""
        self._latest_end = None
        self.work_off()
        self.has_caught_up.set()

    def clear(self) -> None:
        self._items.clear()
        self._paused = None

    def _work(self, until: float) -> bool:
        while self:
            stages, self._paused = self._paused or self._begin(self._items.popleft()), None
            _, has_finished = take_slice(stages, until)
            if not has_finished:
                self._paused = stages
                return False
            if time.monotonic() >= until:
                break
        return not self

    def _begin(self, item: Item) -> Stages:
        if isinstance(item, RoundEnd):
            return self._close(item)
        return item if isinstance(item, Iterator) else self._take(item)

    def _close(self, end: RoundEnd) -> Stages:
        yield from self._end_round(end)
        self.rounds -= 1
        if end is self._latest_end:
            self.has_caught_up.set()
