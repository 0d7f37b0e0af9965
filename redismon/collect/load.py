"""Whether this process is short of CPU time, as it is when many deployments fail at once."""

import time

from redismon.collect.work_scheduler import WorkScheduler

HIGH_SHARE = 0.6  # of a core
MEASURED_OVER = 0.5
LONG_WAIT = 0.5  # for evaluation; under a CPU limit, the share may never be reached
LASTS = 10.0  # the work that is saved meanwhile must not end it at once


class CpuLoad:
    def __init__(self, scheduler: WorkScheduler) -> None:
        self._scheduler = scheduler
        self._since, self._cpu = time.monotonic(), time.process_time()
        self._high_until = 0.0

    def is_high(self) -> bool:
        now = time.monotonic()
        if now - self._since >= MEASURED_OVER:
            cpu = time.process_time()
            is_busy = cpu - self._cpu > HIGH_SHARE * (now - self._since)
            if is_busy or self._scheduler.longest_wait() > LONG_WAIT:
                self._high_until = now + LASTS
            self._since, self._cpu = now, cpu
        return now < self._high_until
