"""A time limit that is set for every poll, and nearly never reached."""

import asyncio
from types import TracebackType


class TimeLimit:
    """Like `asyncio.timeout`, but one timer serves many polls, which makes each a tenth cheaper."""

    def __init__(self) -> None:
        self.has_expired = False
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[object] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0

    def of(self, seconds: float) -> "TimeLimit":
        self._due = self._loop.time() + seconds
        return self

    def __enter__(self) -> None:
        self._task, self.has_expired = asyncio.current_task(self._loop), False
        if self._timer is not None and self._timer.when() > self._due:
            self._timer.cancel()
            self._timer = None
        self._timer = self._timer or self._loop.call_at(self._due, self._check, self._due)

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        task, self._task = self._task, None
        if self.has_expired and task and not task.uncancel() and kind is asyncio.CancelledError:
            raise TimeoutError

    def _check(self, was_due: float) -> None:
        self._timer = None
        if self._task is not None and self._due > was_due:
            self._timer = self._loop.call_at(self._due, self._check, self._due)
        elif self._task is not None:
            self.has_expired = True
            self._task.cancel()
