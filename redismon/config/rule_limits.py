"""Thresholds with which a rule would never fire. Only a config file is held to these limits:
a recording carries the settings that it was made with, and must still open.
"""

from collections.abc import Iterator

from redismon.config.quantities import write_duration
from redismon.rules.base import RuleSettings
from redismon.tracking.history import EVENTS_OF_A_KIND

# The time in which a rule looks for its evidence.
_SPANS = ("window", "max_gap", "lasts")
# Shares that a server never quite reaches, since it also answers redismon.
_SHARES = ("min_share", "max_busy_ratio", "max_blocked_ratio")
# They count a replica's reconnections or a server's restarts, which come about a second apart.
_GAPS = {"link_flapping": "window", "full_resync_loop": "max_gap", "restart_loop": "max_gap"}
SHORTEST_GAP = 1.0


def mistakes(rule_id: str, settings: RuleSettings) -> Iterator[tuple[tuple[str, ...], str]]:
    """The keys that are involved in each, and what they must be."""
    if not settings.enabled:
        return
    for key in _SPANS:
        if getattr(settings, key, None) == 0:
            yield (key,), f"`{key}` must be longer than 0"
    if (gap := _GAPS.get(rule_id)) and getattr(settings, gap) < SHORTEST_GAP:
        yield (gap,), f"`{gap}` must be at least {write_duration(SHORTEST_GAP)}"
    for share in _SHARES:
        if getattr(settings, share, 0) >= 1:
            yield (share,), f"`{share}` must be less than 100% (a plain 1 means 100%)"
    if getattr(settings, "count", 0) > EVENTS_OF_A_KIND:
        yield ("count",), f"`count` must be at most {EVENTS_OF_A_KIND}, as no more events are kept"
    if (lasts := getattr(settings, "lasts", None)) and lasts <= settings.for_:
        waits = write_duration(settings.for_)
        yield (
            ("lasts", "for"),
            f"`lasts` ({write_duration(lasts)}) must be longer than `for` ({waits})",
        )
