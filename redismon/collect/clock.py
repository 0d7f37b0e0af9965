"""The steady clock, and the time that this process loses to pauses."""

import asyncio
import time

BEAT = 0.25
# CLOCK_BOOTTIME also counts a suspended machine's sleep, as the servers' uptime does.
_SOURCE = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Clock:
    """Starts at Unix time, so that saved history stays comparable, and never jumps."""

    def __init__(self, not_before: float = 0.0) -> None:
        self._offset = max(time.time(), not_before) - time.clock_gettime(_SOURCE)
        self._beat_at = self.now()
        self._lost = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._spans = 0  # that have begun and not ended

    def now(self) -> float:
        return time.clock_gettime(_SOURCE) + self._offset

    def wall(self) -> float:
        return time.time()

    def begin_span(self) -> float:
        """What to give `end_span`. The clock beats only meanwhile, since each wake-up costs CPU."""
        self._spans += 1
        if self._timer is None:
            self._beat_at = self.now()
            self._timer = asyncio.get_running_loop().call_later(BEAT, self._beat)
        return self._lost_by(self.now())

    def end_span(self, begun: float) -> float:
        """The seconds of it for which the event loop stood still."""
        self._spans -= 1
        return self.lost_since(begun)

    def lost_since(self, begun: float) -> float:
        return self._lost_by(self.now()) - begun

    def _lost_by(self, now: float) -> float:
        late = now - self._beat_at - 2 * BEAT
        return self._lost + late if late > 0 else self._lost

    def _beat(self) -> None:
        now = self.now()
        self._lost, self._beat_at = self._lost_by(now), now
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(BEAT, self._beat) if self._spans else None
