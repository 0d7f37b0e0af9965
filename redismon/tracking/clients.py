"""What two samples show of applications' clients, apart from monitors, replicas and Sentinels."""

from collections.abc import Callable, Iterator, Mapping
from math import ceil
from operator import attrgetter

from msgspec import Struct

from redismon.facts.clients import Fate
from redismon.facts.sample import CommandStats, Sample
from redismon.facts.series import NO_POINTS, Series
from redismon.facts.streaks import Streak
from redismon.tracking.counters import Interval

SLICE = 3.9  # two polls at the default interval
SLICES_KEPT = 64
CONNECTION_SLICES_KEPT = 12  # every busy server has these
WORTH_A_SERIES = 0.5  # of maxclients
INFOS_OF_A_POLL = 2  # which redismon sends right behind its AUTH
HARMLESS_KILLS_A_SECOND = 2  # a client connects again, and is served
SENTINEL_COMMANDS_A_SECOND = 3  # PING, PUBLISH and SUBSCRIBE

Fates = Mapping[Fate, tuple[Streak, ...]]
_NO_STATS = CommandStats()
_ACL_DENIALS = ("acl_access_denied_cmd", "acl_access_denied_key", "acl_access_denied_channel")
_refusals = attrgetter(
    *("errorstat_WRONGPASS", "errorstat_NOAUTH", "errorstat_NOPERM", "acl_access_denied_auth"),
    *_ACL_DENIALS,
)


class Retrying(Struct, frozen=True, gc=False):
    """The peers that cannot reach a server. Each tries once a second, and has its own finding."""

    replicas: int = 0
    sentinels: int = 0


def fates_after(
    fates: Fates, interval: Interval, is_new_connection: bool, retrying: Callable[[], Retrying]
) -> Fates:
    counts = dict(_of_connections(interval, is_new_connection))
    before, after = interval.before, interval.after
    has_refused = _refusals(before.info) != _refusals(after.info)
    if has_refused or _stats_rise(interval, "failed_logins") or _denied_execs(interval):
        counts |= _of_logins(interval, is_new_connection, retrying())
    risen = {
        fate: _with_rise(fates.get(fate, ()), fate, interval, count)
        for fate, count in counts.items()
        if count > 0
    }
    return {**fates, **risen} if risen else fates


def _with_rise(
    slices: tuple[Streak, ...], fate: Fate, interval: Interval, count: int
) -> tuple[Streak, ...]:
    began, time = interval.before.time, interval.after.time
    if slices and began - slices[-1].first < SLICE:
        return (*slices[:-1], Streak(slices[-1].first, time, slices[-1].count + count))
    kept = CONNECTION_SLICES_KEPT if fate is Fate.CONNECTED else SLICES_KEPT
    return (*slices[1 - kept :], Streak(began, time, count))


def _info_rise(interval: Interval, name: str) -> int:
    """A server lists an error only once it has sent one."""
    old, new = getattr(interval.before.info, name), getattr(interval.after.info, name)
    if name.startswith("acl_") and interval.reset and not interval.restarted:
        return 0  # CONFIG RESETSTAT leaves these
    return interval.rise(old or 0, new)


def _stats_rise(interval: Interval, name: str) -> int:
    old, new = interval.before.stats, interval.after.stats
    return interval.rise(getattr(old, name), getattr(new, name)) if old and new else 0


def _of_connections(interval: Interval, is_new_connection: bool) -> Iterator[tuple[Fate, int]]:
    connections = _info_rise(interval, "total_connections_received")
    yield Fate.CONNECTED, connections - is_new_connection
    yield Fate.EVICTED, _info_rise(interval, "evicted_clients")
    yield Fate.OVER_QUERY_LIMIT, _info_rise(interval, "client_query_buffer_limit_disconnections")
    yield Fate.OVER_OUTPUT_LIMIT, _info_rise(interval, "client_output_buffer_limit_disconnections")
    # Nothing counts the clients that were killed, but those that were in use come back.
    seconds = interval.after.time - interval.before.time
    if _stats_rise(interval, "kills") > HARMLESS_KILLS_A_SECOND * max(seconds, 1):
        yield Fate.KILLED, connections - is_new_connection


def _of_logins(interval: Interval, is_new_connection: bool, peers: Retrying) -> dict[Fate, int]:
    tries = max(ceil(interval.after.time - interval.before.time - 0.1), 1)
    of_peers = tries * (peers.replicas + peers.sentinels)
    wrong = max(_info_rise(interval, n) for n in ("errorstat_WRONGPASS", "acl_access_denied_auth"))
    of_monitors = _stats_rise(interval, "refused_infos") // INFOS_OF_A_POLL
    needless = _stats_rise(interval, "failed_logins") - wrong

    anonymous = _info_rise(interval, "errorstat_NOAUTH")
    by_reason = sum(_info_rise(interval, name) for name in _ACL_DENIALS)  # also inside scripts
    denied = max(_info_rise(interval, "errorstat_NOPERM") + _denied_execs(interval), by_reason)
    harmless = _stats_rise(interval, "refused_housekeeping") + _harmless_pings(
        interval, peers, tries
    )
    harmless += tries * peers.sentinels * SENTINEL_COMMANDS_A_SECOND
    # The counters of commands do not say which of the two errors each got.
    commands = Fate.NOT_LOGGED_IN if anonymous > denied else Fate.DENIED
    return {
        Fate.LOGIN_REFUSED: wrong - of_monitors - of_peers,
        Fate.LOGIN_NOT_EXPECTED: needless - is_new_connection - of_peers,
        commands: anonymous + denied - harmless,
    }


def _denied_execs(interval: Interval) -> int:
    """A denied EXEC gets EXECABORT, not NOPERM, and no other counter has it before Redis 7.2.

    Whatever else keeps refusing EXEC also refuses the commands that were queued for it.
    """
    info = interval.after.info
    if not info.errorstat_EXECABORT or info.acl_access_denied_cmd is not None:
        return 0
    alone = _stats_rise(interval, "refused_execs") - _stats_rise(interval, "refused_others")
    return max(min(alone, _info_rise(interval, "errorstat_EXECABORT")), 0)


def _harmless_pings(interval: Interval, peers: Retrying, seconds: int) -> int:
    """Probes PING without a password, up to once a second. Of more, every second one counts."""
    old, new = (each.stats or _NO_STATS for each in (interval.before, interval.after))
    of_probes = max(interval.rise(old.refused_pings // 2, new.refused_pings // 2), seconds)
    # A replica sends a PING and then REPLCONF twice. Without masterauth, it retries at once.
    of_replicas = _stats_rise(interval, "refused_handshakes") // 2 if peers.replicas else 0
    return min(_stats_rise(interval, "refused_pings"), of_probes + of_replicas)


def levels_after(levels: Series, interval: Interval) -> Series:
    """The connections that count toward maxclients, while they are many."""
    before, after = interval.before, interval.after
    if not _has_many(after):
        return NO_POINTS
    if interval.restarted:
        levels = NO_POINTS
    elif levels.last is None and before.connections is not None:
        levels = levels.plus(before.time, before.connections)
    return levels.plus(after.time, after.connections or 0)


def _has_many(sample: Sample) -> bool:
    limit = sample.info.maxclients
    return bool(limit and (sample.connections or 0) >= WORTH_A_SERIES * limit)
