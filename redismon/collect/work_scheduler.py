"""Shares the event loop between evaluation and everything else.

When hundreds of deployments fail at once, their evaluation takes seconds. It is done a little in
each pass of the loop, so that polls, pages and HTTP requests go on meanwhile.
"""

import asyncio
import time
from collections.abc import Callable

TURN = 0.01
# HTTP clients must not crowd evaluation out, so a job that is overdue lengthens the turn.
OVERDUE_AFTER = 3.0
TURN_GROWS_BY = 0.005  # for each further second
LONGEST_TURN = 0.05
# One stage of a large deployment takes many turns, and a poll needs several passes to start.
MOST_TURNS_OWED = 6
MOST_IN_A_ROW = 0.25  # for one job; a backlog that is filled as fast as it is emptied never ends

# Works until the given `time.monotonic()`, and says whether it has finished.
Job = Callable[[float], bool]


class WorkScheduler:
    """Until it runs, every job is done at once."""

    def __init__(self) -> None:
        self._waiting_since: dict[Job, float] = {}
        self._left = float("inf")  # of this pass's turn
        self._first_has_had = 0.0
        self._was_used = asyncio.Event()

    def do(self, job: Job) -> None:
        """Now if the turn has time left, or else after the jobs that already wait."""
        if self._waiting_since or self._left <= 0 or not self._work_on(job):
            self._waiting_since.setdefault(job, time.monotonic())
        self._was_used.set()

    def longest_wait(self) -> float:
        now = time.monotonic()
        return now - min(self._waiting_since.values(), default=now)

    async def run(self) -> None:
        while True:
            self._begin_turn()
            if self._waiting_since or self._left <= 0:
                await asyncio.sleep(0)
            else:
                self._was_used.clear()
                await self._was_used.wait()

    def _begin_turn(self) -> None:
        if self._left < -TURN:
            self._left = max(self._left, -MOST_TURNS_OWED * TURN) + TURN
            return
        overdue = max(self.longest_wait() - OVERDUE_AFTER, 0)
        self._left = min(TURN + TURN_GROWS_BY * overdue, LONGEST_TURN)
        while self._waiting_since and self._left > 0:
            job, left = next(iter(self._waiting_since)), self._left
            has_finished = self._work_on(job)
            self._first_has_had += left - self._left
            if has_finished or self._first_has_had > MOST_IN_A_ROW:
                since, self._first_has_had = self._waiting_since.pop(job), 0.0
                if not has_finished:
                    self._waiting_since[job] = since

    def _work_on(self, job: Job) -> bool:
        began = time.monotonic()
        has_finished = job(began + self._left)
        self._left -= time.monotonic() - began
        return has_finished
