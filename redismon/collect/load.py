"""Whether this process is short of CPU time, as it is when many deployments fail at once."""

import time

HIGH_SHARE = 0.6  # of a core
MEASURED_OVER = 0.5
LASTS = 10.0  # the work that is saved meanwhile must not end it at once


class Load:
    def __init__(self) -> None:
        self._since, self._cpu = time.monotonic(), time.process_time()
        self._high_until = 0.0

    def is_high(self) -> bool:
        now = time.monotonic()
        if now - self._since >= MEASURED_OVER:
            cpu = time.process_time()
            if cpu - self._cpu > HIGH_SHARE * (now - self._since):
                self._high_until = now + LASTS
            self._since, self._cpu = now, cpu
        return now < self._high_until
