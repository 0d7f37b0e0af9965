"""Connections that keep growing toward maxclients. It is the first stage of writes_refused."""

from itertools import pairwise

from redismon.facts.acl import DEFAULT_USER, user_of
from redismon.facts.clients import NEARLY_FULL
from redismon.facts.events import EventKind
from redismon.facts.sample import Sample
from redismon.facts.series import Series
from redismon.facts.unknown import at_least
from redismon.report.result import Outlook, Severity
from redismon.report.units import format_seconds
from redismon.rules.base import GraceReason, Problem, only_if
from redismon.rules.wording import opening
from redismon.snapshot.node import Node

# Leaks are fast or slow. The seconds of one step, and how many steps must each set a record.
PACES = ((4.0, 3), (30.0, 4), (300.0, 4))
STEPS_AHEAD = 20
STEPS_BACK = 10
POOL_FILLS_WITHIN = 10.0
STAYS_NEWS_FOR = 600.0
HIGH_LIMIT = 4000
ADVICE = (
    "Find the client that leaks connections: count the addresses in CLIENT LIST.",
    "If they are all needed, raise maxclients, and the server's limit on open files.",
)
PROTECTED_MODE = (
    "protected-mode is on and it has no password, so it accepts only clients on its own host",
    ("Set a password and give it to the clients. Turn protected-mode off only behind a firewall.",),
)


def nearing_the_limit(node: Node, sample: Sample) -> Problem | None:
    limit, level, levels = sample.info.maxclients, sample.connections, node.history.connections
    if not limit or level is None or level < NEARLY_FULL * limit or levels.last is None:
        return None
    room = max(limit - level, 0)
    rate = _growth(levels, room)
    has_risen = level - levels.ago(STAYS_NEWS_FOR) > room
    if rate is None and not has_risen:
        return None
    summary = f"{opening(node.address)} has {level:,} connections, and its maxclients is {limit:,}."
    outlook = None
    if rate and room:
        outlook = Outlook(f": in about {format_seconds(room / rate)} it will reject new clients")
        summary += f" They keep growing{outlook.words}."
    return Problem(
        Severity.WARNING,
        summary,
        {"connections": level, "maxclients": limit, "full_in_seconds": rate and room / rate},
        ADVICE,
        only_if(rate is None, GraceReason.FADING),
        lasts_first=POOL_FILLS_WITHIN,
        outlook=outlook,
        momentary=("full_in_seconds",),
    )


def _growth(levels: Series, room: int) -> float | None:
    """Connections a second. A level that only wavers does not set one record after another."""
    for step, steps in PACES:
        if levels.span <= step * (steps - 1):
            break
        peaks = [_peak(levels, step * back, step * STEPS_BACK) for back in range(steps, -1, -1)]
        gains = [later - earlier for earlier, later in pairwise(peaks)]
        is_rising_throughout = min(gains) > 0 and min(gains) * STEPS_AHEAD >= room
        if is_rising_throughout and levels.ago(0) - levels.ago(step * STEPS_BACK) > room:
            return gains[-1] / step
    return None


def _peak(levels: Series, until_ago: float, since_ago: float) -> float:
    now = levels.times[-1]
    points = zip(levels.times, levels.values, strict=True)
    earlier = (level for time, level in points if until_ago <= now - time <= since_ago)
    return max([levels.ago(until_ago), *earlier])


def is_in_protected_mode(node: Node) -> bool:
    """It counts those refusals together with the ones at maxclients."""
    sample, settings = node.sample, node.profile.settings
    if sample is None or settings.get("protected-mode") != "yes":
        return False
    rules = (node.profile.users or {}).get(DEFAULT_USER)
    is_exempt = sample.major < 7 and bool(settings.get("bind"))
    is_crowded = node.history.connections.last is not None
    if is_exempt or is_crowded or (rules and not user_of(rules).needs_no_password):
        return False
    # A burst between two polls can reach a low limit unseen.
    has_much_room = bool(rules) and at_least(sample.info.maxclients, HIGH_LIMIT)
    changes = node.history.of_kind(EventKind.SETTING_CHANGED)
    return has_much_room or any(change.setting == "protected-mode" for change in changes)
