"""Reads the gauges of a quiet node, and of its links, from the vitals of its last few polls."""

from collections import deque
from collections.abc import Iterable
from itertools import repeat
from math import inf
from operator import ge, lt
from typing import NamedTuple

from redismon.facts import commands
from redismon.facts.blocks import SLOW_CALL
from redismon.facts.gauges import Bound, Gauge, ScreenedPeaks
from redismon.facts.history import RATE_WINDOW
from redismon.facts.keyspace import FEWEST_LOST
from redismon.facts.link import PING_BYTES
from redismon.facts.observations import Scrape
from redismon.parse.info import parse_commandstats
from redismon.parse.screen import Vitals, read_vitals
from redismon.parse.view_screen import steady_part
from redismon.tracking.drift import BYTES_A_KEY
from redismon.tracking.progress import SAME_MOMENT

_WHOLE_WINDOW = RATE_WINDOW * 0.98  # polls come at slightly uneven times
_ZEROS = repeat(0.0)  # what a gauge reads if it is left out
Readings = dict[Gauge, float]


class LinkLag(NamedTuple):
    bytes: float
    seconds: float


class NodeScreen:
    def __init__(self, scrape: Scrape, vitals: Vitals, answers: dict[str, object]) -> None:
        """`answers` has the steady part of the last reply to each of the other commands."""
        self.scrape, self.answers = scrape, answers
        self.recent = deque([vitals])  # the oldest is about RATE_WINDOW old
        self.readings: Readings = {}
        self.is_saving = False  # as a master, since the poll before
        self.is_ahead = False  # of a replica, as tracking would measure it
        self._most_keys = vitals.databases
        self.peaks: tuple[float, ...] = ScreenedPeaks()
        self._floors: dict[Gauge, float] = {}
        self._ceilings: dict[Gauge, float] = {}

    def allow(self, bounds: Iterable[Bound]) -> None:
        floors: dict[Gauge, float] = {}
        ceilings: dict[Gauge, float] = {}
        for gauge, low, high in bounds:
            if low > floors.get(gauge, -inf):
                floors[gauge] = low
            if high <= ceilings.get(gauge, inf):
                ceilings[gauge] = high
        self._floors, self._ceilings = floors, ceilings

    def is_within_bounds(self) -> bool:
        read, floors, ceilings = self.readings.get, self._floors, self._ceilings
        is_low_enough = all(map(lt, map(read, ceilings, _ZEROS), ceilings.values()))
        return is_low_enough and all(map(ge, map(read, floors, _ZEROS), floors.values()))

    def take(self, scrape: Scrape) -> bool:
        """Whether all is as it was, but for the gauges."""
        recent = self.recent
        before = recent[-1]
        now = read_vitals(scrape, before.layout)
        if now is None or now.steady != before.steady or now.time <= before.time:
            return False
        now.steady = before.steady  # one copy is enough
        new, old = now.figures, before.figures
        has_reset = new.total_commands_processed < old.total_commands_processed
        if has_reset or new.master_repl_offset < old.master_repl_offset:
            return False
        unheard = 0.0
        for command, reply in scrape.replies.items():
            if command not in commands.EVERY_POLL:
                steady, age = steady_part(command, reply)
                if command not in self.answers or self.answers[command] != steady:
                    return False
                unheard = max(unheard, age)
        recent.append(now)
        if now.time - recent[1].time >= _WHOLE_WINDOW:
            recent.popleft()
        self.scrape, self.readings = scrape, self._read(now, before, unheard)
        return True

    def note_peaks(self, hops: int) -> None:
        """Of a poll that was no news. A rate over less than the whole window is no peak."""
        readings, (rate, memory, resident, connections, lag) = self.readings, self.peaks
        is_whole = self.recent[-1].time - self.recent[0].time >= _WHOLE_WINDOW
        self.peaks = (
            max(rate, readings["write_rate"]) if is_whole else rate,
            max(memory, readings["memory"]),
            max(resident, readings["resident"]),
            max(connections, readings["connections"]),
            max(lag, readings.get("lag_seconds", 0) / hops),
        )

    def rate(self, figure: str) -> float:
        first, last = self.recent[0], self.recent[-1]
        rise: float = getattr(last.figures, figure) - getattr(first.figures, figure)
        return rise / (last.time - first.time)

    def _read(self, now: Vitals, before: Vitals, unheard: float) -> Readings:
        new, old, elapsed = now.figures, before.figures, now.time - before.time
        work = (now.usec - before.usec) / 1e6
        changes = new.rdb_changes_since_last_save - old.rdb_changes_since_last_save
        own_calls = commands.CLUSTER_NODES in self.scrape.replies
        readings: Readings = {
            "time": now.time,
            "since_last_poll": elapsed,
            "poll_seconds": now.latency,
            "work_share": work / elapsed,
            "slowest_call": work if work < SLOW_CALL else _slowest_call(now, before),
            "cluster_calls": (now.cluster_calls - before.cluster_calls - own_calls) / elapsed,
            "write_rate": self.rate("master_repl_offset"),
            "change_rate": changes / elapsed,
            "memory": new.used_memory,
            "resident": max(new.used_memory, new.used_memory_rss),
            "toward_maxmemory": new.used_memory - new.mem_not_counted_for_evict,
            "copied": max(new.current_cow_size, new.rdb_last_cow_size),
            "client_buffer": new.client_recent_max_output_buffer,
            "replica_buffer": now.replica_buffer,
            "connections": new.connected_clients + new.connected_slaves + new.cluster_connections,
            "silence": new.master_last_io_seconds_ago,
            "unheard": unheard,
        }
        if new.latest_fork_usec != old.latest_fork_usec or new.rdb_bgsave_in_progress:
            readings["fork_seconds"] = new.latest_fork_usec / 1e6
            readings["save_seconds"] = new.rdb_current_bgsave_time_sec
        if old.rdb_current_bgsave_time_sec > new.rdb_current_bgsave_time_sec:
            readings["save_seconds"] = new.rdb_last_bgsave_time_sec
        self.is_saving = (changes < 0 or "save_seconds" in readings) and not now.layout.is_replica
        self.is_ahead = False
        if new.aof_pending_bio_fsync:
            readings["pending_fsyncs"] = old.aof_pending_bio_fsync
        if new.blocked_clients or old.blocked_clients:
            readings |= _of_blocked_clients(now, before, changes)
        if now.databases:
            readings |= self._of_keys(now, new.expired_keys - old.expired_keys)
        return readings

    def _of_keys(self, now: Vitals, expired: float) -> Readings:
        peaks, gone, total, total_lasting = {}, 0.0, 0, 0
        for name, (keys, lasting) in now.databases.items():
            most, most_lasting = self._most_keys[name]
            most, most_lasting = max(most - int(expired), keys), max(most_lasting, lasting)
            peaks[name] = most, most_lasting
            if (missing := max(most - keys, most_lasting - lasting)) >= FEWEST_LOST:
                gone = max(gone, missing / max(most, missing))
            total, total_lasting = total + keys, total_lasting + lasting
        self._most_keys = peaks
        return {"keys_gone": gone, "expiring_share": 1 - total_lasting / max(total, 1)}

    def gap(self, line: int | None, replica: "NodeScreen | None") -> LinkLag:
        """Of the replica that has this `slaveN` line, or this screen, or both."""
        now, before = self.recent[-1], self.recent[-2]
        offset = now.figures.master_repl_offset
        position: float = now.acks[line][0] if line is not None else 0
        if replica is not None:
            position = max(position, replica.recent[-1].figures.master_repl_offset)
        gap, written = max(offset - position, 0), offset - before.figures.master_repl_offset
        if gap <= PING_BYTES:
            return LinkLag(gap, 0.0)
        return LinkLag(gap, (now.time - before.time) * gap / written if gap <= written else inf)

    def read_link(self, line: int | None, replica: "NodeScreen | None", hops: int) -> None:
        now, readings = self.recent[-1], self.readings
        lag = self.gap(line, replica).seconds * hops
        readings["lag_seconds"] = max(readings.get("lag_seconds", 0), lag)
        self.is_ahead |= lag > 0
        if line is not None:
            acknowledged, age = now.acks[line]
            readings["ack_age"] = max(readings.get("ack_age", 0), age)
            # Tracking goes by the acknowledgement, if the replica was polled much later.
            if replica is not None and replica.recent[-1].time > now.time + SAME_MOMENT:
                self.is_ahead |= now.figures.master_repl_offset - acknowledged > PING_BYTES
        if replica is not None and replica.recent[-1].databases != now.databases:
            strays = _stray_keys(replica.recent[-1], now)
            readings["stray_keys"] = max(readings.get("stray_keys", 0), strays)


def _stray_keys(replica: Vitals, source: Vitals) -> float:
    """A replica keeps a key that has expired until its upstream says so, so it may have more."""
    differing = 0
    for name in replica.databases.keys() | source.databases.keys():
        ours, our_lasting = replica.databases.get(name, (0, 0))
        theirs, their_lasting = source.databases.get(name, (0, 0))
        differing += max(abs(our_lasting - their_lasting), theirs - ours)
    apart = abs(source.figures.master_repl_offset - replica.figures.master_repl_offset)
    return differing - apart // BYTES_A_KEY


def _of_blocked_clients(now: Vitals, before: Vitals, changes: float) -> Readings:
    blocked = now.figures.blocked_clients
    waits_in_vain = bool(now.waits) and now.waits == before.waits
    readings: Readings = {
        "blocked_clients": max(blocked, before.figures.blocked_clients),
        # A save lowers the count of changes. The next poll shows whether writes have stopped.
        "stalled_clients": blocked if waits_in_vain or changes == 0 else 0,
    }
    if (rise := blocked - before.figures.blocked_clients) > 0:
        calls = (count for name, count, _ in _rises(now, before) if commands.may_block(name))
        readings["blocked_unasked"] = rise - sum(calls)
    return readings


def _slowest_call(now: Vitals, before: Vitals) -> float:
    return max((usec / max(calls, 1) for _, calls, usec in _rises(now, before)), default=0) / 1e6


def _rises(now: Vitals, before: Vitals) -> Iterable[tuple[str, int, int]]:
    """Each command's calls, and at least its microseconds if they are many."""
    new, old = parse_commandstats(now.stats), parse_commandstats(before.stats)
    if new is None or old is None:
        return
    for name, calls in new.used.items():
        usec = (new.costly or {}).get(name, (0, 0))[1] - (old.costly or {}).get(name, (0, 0))[1]
        yield name, calls - old.used.get(name, 0), usec
