"""When a node is polled again."""

import pytest

from redismon.collect.slot import Slot
from redismon.facts.observations import Failure, FailureKind, Scrape

REFUSED = Failure(FailureKind.REFUSED, "connection refused")


@pytest.mark.parametrize(
    ("failure", "interval", "is_loaded", "polls"),
    [
        (REFUSED, 1, False, 8),
        (REFUSED, 1, True, 4),
        (REFUSED, 2, True, 4),
        (None, 1, True, 8),
    ],
)
def test_under_load_a_dead_node_is_polled_at_the_default_pace(failure, interval, is_loaded, polls):
    slot = Slot(session=None)
    for now in range(100, 108, interval):
        if not slot.is_resting(now, interval, lambda: is_loaded):
            slot.started = now + 0.1
            slot.note(Scrape("a:1", now + 0.1, now + 0.2, failure=failure), interval)
    assert slot.completed == polls
