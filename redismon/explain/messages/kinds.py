"""What a message can mean."""

from enum import Enum, auto

from msgspec import Struct

from redismon.explain.diagnoses.row import LoggedCause


class LogMessageKind(Enum):
    # The process
    STARTED = auto()
    STOPPING = auto()
    REPOINTED = auto()
    PROMOTED = auto()
    ROUTINE = auto()
    HARMLESS = auto()  # it may be logged as a warning, and shows neither a fault nor health
    LISTENING = auto()
    LOADING = auto()
    UNREADABLE = auto()  # a snapshot: its own at the start, or its master's
    # A replica, of its master
    CONNECTING = auto()
    MASTER_LOST = auto()
    READ_FAILED = auto()  # of any client: the next line shows whether it was the master
    LINK_ERROR = auto()
    RECEIVING = auto()
    STILL_RECEIVING = auto()
    RECEIVE_FAILED = auto()
    RECEIVED = auto()
    RESUMED = auto()
    STREAMING = auto()
    REJECTED = auto()
    # A master, of its replicas
    ASKED = auto()
    NEEDS_ALL = auto()
    OUTRAN_BACKLOG = auto()
    SECOND_CHANNEL = auto()
    SERVED = auto()
    CONTINUED = auto()
    TIMED_OUT = auto()
    REPLICA_LOST = auto()
    TRANSFER_DROPPED = auto()  # the replica that was just lost was in a full sync
    OVERFLOWED = auto()
    UNSAVED = auto()
    LEFT_BEHIND = auto()
    BACKLOG_FREED = auto()
    # The disk
    SAVING = auto()
    REWRITING = auto()
    CHILD_ENDED = auto()
    CHILD_KILLED = auto()
    FSYNC_DELAYED = auto()
    # A condition that holds until a later line ends it
    BROKE = auto()
    MENDED = auto()
    # A cluster
    IDENTIFIED = auto()
    MOVED = auto()
    # Sentinel
    EVENT = auto()
    VOTE = auto()
    UNRESOLVED = auto()


class Message(Struct, frozen=True):
    kind: LogMessageKind
    # How it begins: little enough that a truncated line matches. A group is whom it is about.
    pattern: str
    # For a fault of a link, the id of its cause; for a condition, a `FaultKind`.
    topic: str = ""
    cause: LoggedCause | None = None


OFFSET_REFUSED = "offset refused"
MASTER = "(?:MASTER|PRIMARY|[Mm]aster|[Pp]rimary)"
REPLICA = "(?:REPLICA|SLAVE|[Rr]eplica|[Ss]lave)"
WHO = r"(\S{1,300})"
