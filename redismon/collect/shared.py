"""What the watchers of one process have in common."""

from dataclasses import dataclass, field

from redismon.collect.clock import Clock
from redismon.collect.descriptors import PLENTY
from redismon.collect.histogram import Histogram
from redismon.collect.resolver import Resolver
from redismon.collect.work_scheduler import WorkScheduler

LATENESS_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)


@dataclass
class SharedResources:
    clock: Clock = field(default_factory=Clock)
    resolver: Resolver = field(default_factory=Resolver)
    lateness: Histogram = field(default_factory=lambda: Histogram(LATENESS_BOUNDS))
    scheduler: WorkScheduler = field(default_factory=WorkScheduler)
    polls_skipped: int = 0
    evaluations: int = 0
    room: int = PLENTY  # connections that the limit on file descriptors allows
    connections: int = 0
    # Whether rounds that show nothing new may go unevaluated, and the others may wait their turn.
    skips_quiet_rounds: bool = False
