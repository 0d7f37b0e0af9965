"""All arithmetic on a server's counters, across restarts, resets and saves."""

from redismon.facts.sample import Sample
from redismon.facts.timeline import PING
from redismon.facts.unknown import above, below, difference, known
from redismon.tracking.hellos import NO_HELLOS, Hellos

# Besides pings, these move a replication offset without being writes.
MESSAGE = 512  # allowed for a PUBLISH of unknown size
HELLO_BYTES_A_SECOND = 4096  # assumed where the server does not count its PUBLISH calls
UPTIME_SLACK = 5.0
ROUNDING = 1.5  # a server counts its uptime in whole seconds


def has_restarted(before: Sample, after: Sample) -> bool:
    if before.info.run_id and after.info.run_id:
        return before.info.run_id != after.info.run_id
    return _fell(before.info.uptime_in_seconds, after.info.uptime_in_seconds)


def is_another_server(before: Sample, after: Sample) -> bool:
    """A new process that is older than the last sample is no restart: the address has moved."""
    was_running = above(after.info.uptime_in_seconds, after.time - before.time + UPTIME_SLACK)
    return was_running and has_restarted(before, after)


def ran_side_by_side(before: Sample, after: Sample) -> bool:
    """For two processes behind one target: whether the second was running beside the first."""
    was_running = above(after.info.uptime_in_seconds, after.time - before.time + ROUNDING)
    return was_running or _feeds(before, after) or _feeds(after, before)


def _feeds(master: Sample, replica: Sample) -> bool:
    """A replication id ends with the process that made it, so this is no restart."""
    is_same_stream = master.stream is not None and master.stream == replica.stream
    return master.role == "master" and replica.link_up and is_same_stream


def _fell(old: int | None, new: int | None) -> bool:
    return old is not None and below(new, old)


class Interval:
    """Two samples of one server. For a first sample, both are the same."""

    __slots__ = ("after", "before", "reset", "restarted")

    def __init__(self, before: Sample, after: Sample) -> None:
        self.before, self.after = before, after
        old, new = before.info, after.info
        self.restarted = has_restarted(before, after)
        self.reset = (
            self.restarted
            or _fell(old.total_commands_processed, new.total_commands_processed)
            or _fell(old.total_connections_received, new.total_connections_received)
        )

    def rise(self, old: int | None, new: int | None) -> int:
        """The events that a counter shows. One that is not given shows none."""
        if old is None or new is None:
            return 0
        return new if self.reset or new < old else new - old

    @property
    def _has_saved(self) -> bool:
        """A save lowers the count of changes. CONFIG RESETSTAT does not."""
        old, new = self.before.info, self.after.info
        fell = _fell(old.rdb_changes_since_last_save, new.rdb_changes_since_last_save)
        return fell or old.rdb_last_save_time != new.rdb_last_save_time

    def changes(self) -> int | None:
        """Changes to the data: one command can make many. None unless the figure is exact."""
        old = self.before.info.rdb_changes_since_last_save
        new = self.after.info.rdb_changes_since_last_save
        if old is None or new is None or self.restarted or self._has_saved:
            return None
        return new - old

    def fewest_changes(self) -> int:
        exact = self.changes()
        return max(self._new_unsaved(), self._hidden_by_save()) if exact is None else exact

    def _new_unsaved(self) -> int:
        """The count can also have what an AOF replayed, or what was seen while the save ran."""
        unsaved = self.after.info.rdb_changes_since_last_save
        if self.restarted:
            has_old_changes = self.after.info.aof_enabled
        else:
            has_old_changes = self.before.info.rdb_bgsave_in_progress
        calls = self._write_calls() if has_old_changes else unsaved
        return 0 if unsaved is None or calls is None else min(unsaved, calls)

    def _hidden_by_save(self) -> int:
        """What its keys and offset show. Write calls do not count: many change nothing."""
        before, after = self.before, self.after
        was_written_to = before.role == "master" or (before.link_up and after.role == "replica")
        is_same_stream = was_written_to and before.stream == after.stream
        if self.restarted or not is_same_stream or self._write_calls() == 0:
            return 0
        moved = difference(after.info.master_repl_offset, before.info.master_repl_offset)
        added = difference(after.lasting_keys, before.lasting_keys)
        return max(known(added, int(above(moved, self.chatter()))))

    def fewest_writes(self) -> int:
        """Commands that changed the data. Changes by commands that are not known count as one."""
        changes, calls = self.fewest_changes(), self._write_calls()
        return min(known(changes, None if calls is None else max(calls, 1)))

    def may_hide_writes(self) -> bool:
        return self.changes() is None and self._write_calls() != 0

    def _write_calls(self) -> int | None:
        old, new = self.before.stats, self.after.stats
        if new is not None and self.restarted:
            return new.write_calls
        return self.rise(old.write_calls, new.write_calls) if old and new else None

    def chatter(self, hellos: Hellos = NO_HELLOS) -> int:
        """The most bytes of the stream that can be other than writes."""
        old, new = self.before.stats, self.after.stats
        seconds = self.after.time - self.before.time
        if old is None or new is None:
            published = HELLO_BYTES_A_SECOND * seconds
        else:
            messages = self.rise(old.publish_calls, new.publish_calls)
            greetings = min(messages, hellos.sent_in(seconds))
            published = greetings * hellos.size + (messages - greetings) * MESSAGE
        return int(PING * (seconds + 1) + published)  # pings come a second apart at most
