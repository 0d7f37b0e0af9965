"""Things that happened at one moment, whether a poll or a log line showed them."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.text import printable

AT_A_RESTART = "restart"
ONE_POLL = 0.5  # the answers of one round come within so many seconds, in any order
CHANGES_MATTER_FOR = 600.0  # an incident shows the changes of so many seconds before it


class EventKind(StrEnum):
    WENT_DOWN = "went_down"
    STOPPED_ANSWERING = "stopped_answering"
    CAME_BACK = "came_back"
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
    # For a disconnect, the estimated buffer; for a promotion, the offset; for a restart, memory.
    bytes: int | None = None
    # What was going on: the save behind a delayed fsync, the phase that a disconnect or a restart
    # cut short, the command that blocked, the reason for maintenance, a restart that changed a
    # setting, how the poll of a node failed, the role in which it came back.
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
            EventKind.WENT_DOWN: f"{node} went down{reason}",
            EventKind.STOPPED_ANSWERING: f"{node} stopped answering redismon{reason}",
            EventKind.CAME_BACK: f"{node} answered again, as a {self.during or 'server'}",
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
                f"{node} began to lead to {self.new or 'another server'}"
                + (f" instead of {self.old}" if self.old else "")
            ),
        }[self.kind]


# Of those that one poll shows, each can have led to the later ones. Any other kind comes first.
_CAUSAL_ORDER = (
    EventKind.WENT_DOWN,
    EventKind.STOPPED_ANSWERING,
    EventKind.RESTARTED,
    EventKind.CAME_BACK,
    EventKind.DISCONNECTED,
    EventKind.PROMOTED,
    EventKind.ENDPOINT_MOVED,
    EventKind.DEMOTED,
    EventKind.PARTIAL_SYNC,
    EventKind.FULL_SYNC_STARTED,
    EventKind.FULL_SYNC_FINISHED,
    EventKind.CONNECTED,
)


def in_causal_order(events: Iterable[Event]) -> list[Event]:
    """Oldest first. The events of one poll all get the time of its first."""
    polls: list[list[Event]] = []
    for event in sorted(events, key=lambda event: event.time):
        if not polls or event.time - polls[-1][0].time > ONE_POLL:
            polls.append([])
        polls[-1].append(event)
    return [replace(e, time=poll[0].time) for poll in polls for e in _causes_first(poll)]


def _causes_first(poll: list[Event]) -> list[Event]:
    """A link or a node that several things happened to keeps them in the order they were seen."""
    ranks: dict[tuple[str, str | None], int] = {}
    ranked = []
    for event in poll:
        rank = _CAUSAL_ORDER.index(event.kind) if event.kind in _CAUSAL_ORDER else -1
        if event.replica is not None or event.kind is EventKind.SETTING_CHANGED:
            rank = max(rank, ranks.get((event.node, event.replica), rank))
        ranks[event.node, event.replica] = rank
        ranked.append((rank, event))
    return [event for _, event in sorted(ranked, key=lambda each: each[0])]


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
