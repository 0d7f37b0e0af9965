"""Whether something keeps happening."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from redismon.facts.events import Event

WINDOW_TIMES = 6  # the window for a fault that comes and goes, as a multiple of its `for`
SPELLS_COUNTED = 3
ONE_LOSS_WITHIN = 30.0  # a failover can lose writes in several steps


def comes_and_goes(spells: Sequence[float], window: float) -> bool:
    """Whether a fault has filled a third of the window, in several spells of these lengths."""
    return len(spells) >= SPELLS_COUNTED and sum(spells) >= window / 3


def quiet_needed(run: Sequence[Event], quiet: float) -> float:
    """How long a pause must be to end the run: its slowest recent cycle, twice over."""
    recent = run[-4:]
    gaps = [later.time - earlier.time for earlier, later in pairwise(recent)]
    return max(quiet, 2 * max(gaps, default=0.0))


def latest_run(events: Sequence[Event], count: int, max_gap: float, quiet: float) -> list[Event]:
    """The last events that belong together. A run that reached `count` and paused is over."""
    run: list[Event] = []
    for event in events:
        if run:
            allowed = max_gap if len(run) < count else min(max_gap, quiet_needed(run, quiet))
            if event.time - run[-1].time > allowed:
                run = []
        run.append(event)
    return run


def happened_again_at(times: Iterable[float], lasts: float) -> float | None:
    """A second loss pages again. Further ones join it, so that a crash loop pages only twice."""
    again_at = None
    for before, after in pairwise(sorted(times)):
        if after - before > lasts:
            again_at = None
        elif again_at is None and after - before > ONE_LOSS_WITHIN:
            again_at = after
    return again_at
