"""Things that happened at one moment, whether a poll or a log line showed them."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from redismon.facts.text import printable

AT_A_RESTART = "restart"
CHANGES_MATTER_FOR = 600.0  # an incident shows the changes of so many seconds before it


class EventKind(StrEnum):
    RESTARTED = "restarted"
    PROMOTED = "promoted"
    DEMOTED = "demoted"
    FULL_SYNC_STARTED = "full_sync_started"
    FULL_SYNC_FINISHED = "full_sync_finished"
    PARTIAL_SYNC = "partial_sync"
    DISCONNECTED = "disconnected"
    CONNECTED = "connected"
    SETTING_CHANGED = "setting_changed"
    FSYNC_DELAYED = "fsync_delayed"
    SAVE_FINISHED = "save_finished"
    FORKED = "forked"
    BLOCKED = "blocked"
    MAINTENANCE_STARTED = "maintenance_started"
    MAINTENANCE_ENDED = "maintenance_ended"
    FORGOTTEN = "forgotten"
    ENDPOINT_MOVED = "endpoint_moved"
    ID_CHANGED = "id_changed"


class Event(Struct, frozen=True, gc=False, omit_defaults=True):
    kind: EventKind
    time: float
    node: str  # for a link, the upstream; empty for the whole deployment
    replica: str | None = None
    # How long the sync, save or fork took; for a disconnect, how long the connection had lasted.
    seconds: float | None = None
    # For a disconnect, the buffer last seen; for a promotion, the offset; for a restart, memory.
    bytes: int | None = None
    # What was going on: the save behind a delayed fsync, the phase that a disconnect or a restart
    # cut short, the command that blocked, the reason for maintenance, a restart that changed a
    # setting.
    during: str | None = None
    # A sync that a new replica, a restart or a failover made necessary, and that succeeded.
    expected: bool = False
    # A long log is kept in bounded memory, so one event can stand for several since `first_time`.
    count: int = 1
    first_time: float | None = None
    # The name of a changed setting or id, and its values; or the servers that an endpoint led to.
    setting: str | None = None
    old: str | None = None
    new: str | None = None

    def describe(self) -> str:
        node, replica = self.node, self.replica or "a replica"
        work = f"maintenance of {node or 'the deployment'}"
        reason = f": {self.during}" if self.during else ""
        return {
            EventKind.RESTARTED: f"{node} restarted",
            EventKind.PROMOTED: f"{node} became a master",
            EventKind.DEMOTED: f"{node} became a replica",
            EventKind.FULL_SYNC_STARTED: f"{replica} began a full sync from {node}",
            EventKind.FULL_SYNC_FINISHED: f"{replica} finished a full sync from {node}",
            EventKind.PARTIAL_SYNC: f"{replica} resumed from the backlog of {node}",
            EventKind.DISCONNECTED: f"{replica} lost its link to {node}",
            EventKind.CONNECTED: f"{replica} has a working link to {node}",
            EventKind.SETTING_CHANGED: (
                f'{self.setting} on {node} changed from "{self.old}" to "{self.new}"'
                + " at a restart" * (self.during == AT_A_RESTART)
            ),
            EventKind.ID_CHANGED: (
                f"the {self.setting} of {node} changed from {self.old} to {self.new}"
            ),
            EventKind.FSYNC_DELAYED: f"{node} delayed an AOF fsync",
            EventKind.SAVE_FINISHED: f"{node} finished a background save",
            EventKind.FORKED: f"{node} forked",
            EventKind.BLOCKED: f"{node} was blocked by a command",
            EventKind.MAINTENANCE_STARTED: f"{work} began{reason}",
            EventKind.MAINTENANCE_ENDED: f"{work} ended",
            EventKind.FORGOTTEN: f"an operator marked {node} as removed on purpose",
            EventKind.ENDPOINT_MOVED: (
                f"{node} now leads to {self.new or 'another server'}"
                + (f" instead of {self.old}" if self.old else "")
            ),
        }[self.kind]


def id_change(name: str, address: str, old: str, new: str, time: float) -> Event:
    old, new = printable(old, 64), printable(new, 64)
    return Event(EventKind.ID_CHANGED, time, address, setting=name, old=old, new=new)


def notable(events: Sequence[Event]) -> list[Event]:
    """Those for the log and the history. A slow disk delays an fsync every few seconds."""
    return [event for event in events if event.kind is not EventKind.FSYNC_DELAYED]


def count_of(events: Sequence[Event]) -> int:
    return sum(event.count for event in events)


def span_of(events: Sequence[Event]) -> float:
    first = events[0]
    return events[-1].time - (first.time if first.first_time is None else first.first_time)
