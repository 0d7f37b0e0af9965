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

    def now(self) -> float:
        return time.clock_gettime(_SOURCE) + self._offset

    def lost(self, now: float) -> float:
        """Total seconds for which the event loop has stood still."""
        return self._lost + max(now - self._beat_at - 2 * BEAT, 0.0)

    async def beat(self) -> None:
        while True:
            now = self.now()
            self._lost, self._beat_at = self.lost(now), now
            await asyncio.sleep(BEAT)
