"""The steady clock, its alarms, and the time that this process loses to pauses."""

import asyncio
import math
import time
from typing import NamedTuple

BEAT = 0.25
# CLOCK_BOOTTIME also counts a suspended machine's sleep, as the servers' uptime does.
_SOURCE = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class _Alarm(NamedTuple):
    timer: asyncio.TimerHandle
    sleepers: dict[asyncio.Future[None], None]  # in the order in which they came


class Clock:
    """Starts at Unix time, so that saved history stays comparable, and never jumps."""

    def __init__(self, not_before: float = 0.0) -> None:
        self._offset = max(time.time(), not_before) - time.clock_gettime(_SOURCE)
        self._beat_at = self.now()
        self._lost = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._spans = 0  # that have begun and not ended
        self._alarms: dict[int, _Alarm] = {}

    def now(self) -> float:
        return time.clock_gettime(_SOURCE) + self._offset

    def wall(self) -> float:
        return time.time()

    async def wait(self, until: float, woken: asyncio.Future[None]) -> None:
        """Or until someone wakes it. Deployments wait for the same moments, and share a timer."""
        moment = math.ceil(until * 1000)
        if (alarm := self._alarms.get(moment)) is None:
            timer = woken.get_loop().call_later(moment / 1000 - self.now(), self._ring, moment)
            alarm = self._alarms[moment] = _Alarm(timer, {})
        timer, sleepers = alarm
        sleepers[woken] = None
        try:
            await woken
        finally:
            del sleepers[woken]
            if not sleepers and self._alarms.get(moment) is alarm:
                del self._alarms[moment]
                timer.cancel()

    def _ring(self, moment: int) -> None:
        for woken in self._alarms.pop(moment).sleepers:
            wake(woken)

    def begin_span(self, now: float) -> float:
        """What to give `end_span`. The clock beats only meanwhile, since each wake-up costs CPU."""
        self._spans += 1
        if self._timer is None:
            self._beat_at = now
            self._timer = asyncio.get_running_loop().call_later(BEAT, self._beat)
        return self._lost_by(now)

    def end_span(self, begun: float) -> float:
        """The seconds of it for which the event loop stood still."""
        self._spans -= 1
        if not self._spans and self._timer is not None:
            self._timer.cancel()
            self._timer = None
        return self._lost_by(self.now()) - begun

    def _lost_by(self, now: float) -> float:
        late = now - self._beat_at - 2 * BEAT
        return self._lost + late if late > 0 else self._lost

    def _beat(self) -> None:
        now = self.now()
        self._lost, self._beat_at = self._lost_by(now), now
        self._timer = asyncio.get_running_loop().call_later(BEAT, self._beat)


def wake(sleeper: asyncio.Future[None] | None) -> None:
    if sleeper is not None and not sleeper.done():
        sleeper.set_result(None)
