"""The log messages that mean something, as Redis 2.4 to 8 and Valkey word them."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import islice

from msgspec import Struct


class Sign(Enum):
    # The process
    STARTED = auto()
    STOPPING = auto()
    REPOINTED = auto()
    PROMOTED = auto()
    ROUTINE = auto()
    # A replica, of its master
    CONNECTING = auto()
    MASTER_LOST = auto()
    LINK_ERROR = auto()
    RECEIVING = auto()
    STILL_RECEIVING = auto()
    RECEIVE_FAILED = auto()
    RECEIVED = auto()
    RESUMED = auto()
    STREAMING = auto()
    # A master, of its replicas
    ASKED = auto()
    NEEDS_ALL = auto()
    OUTRAN_BACKLOG = auto()
    SECOND_CHANNEL = auto()
    SERVED = auto()
    CONTINUED = auto()
    TIMED_OUT = auto()
    REPLICA_LOST = auto()
    OVERFLOWED = auto()
    # The disk
    SAVING = auto()
    REWRITING = auto()
    CHILD_ENDED = auto()
    CHILD_KILLED = auto()
    FSYNC_DELAYED = auto()
    # A condition that holds until a later line ends it
    BROKE = auto()
    MENDED = auto()


class Message(Struct, frozen=True):
    sign: Sign
    # How it begins: little enough that a truncated line matches. A group is whom it is about.
    pattern: str
    # For a fault of a link, a `LinkFault`; for a condition, a `TroubleKind`.
    topic: str = ""


OFFSET_REFUSED = "offset refused"
_M = "(?:MASTER|PRIMARY|[Mm]aster|[Pp]rimary)"
_R = "(?:REPLICA|SLAVE|[Rr]eplica|[Ss]lave)"
_SYNC = f"{_M} ?(?:<->|<>|↔)? ?{_R} sync"
_WHO = r"(\S{1,300})"
_MAYBE_WHO = r"(?: (\S{0,300}:\S{1,30}|client id))?"
_GROUP = r"(?:master|primary) (\S{1,100})"

# The first that matches wins.
MESSAGES = (
    Message(Sign.STARTED, r"oO0OoO0OoO0Oo \w{1,10} is starting|Server (?:started,|initialized)"),
    Message(Sign.STOPPING, r"User requested shutdown|Received SIG(?:TERM|INT)"),
    Message(Sign.STOPPING, r"(?:Redis|Valkey|KeyDB) is now ready to exit"),
    Message(Sign.REPOINTED, r"(?:REPLICA|SLAVE) ?OF \S{1,300} enabled|Before turning into a "),
    Message(Sign.REPOINTED, r"Configuration change detected|Failover target \S{1,300} is synced"),
    Message(Sign.PROMOTED, f"{_M} MODE enabled|Failover election won"),
    Message(Sign.CONNECTING, f"(?:Connecting|Reconnecting) to {_M}{_MAYBE_WHO}"),
    Message(Sign.MASTER_LOST, f"Connection with {_M} lost|Caching the disconnected {_M}"),
    Message(Sign.MASTER_LOST, f"{_M} time ?out: no data", "silence"),
    Message(Sign.LINK_ERROR, f"{_M} is currently unable to PSYNC.{{0,40}}NOMASTER", "orphan"),
    Message(Sign.LINK_ERROR, f"{_M} is currently unable to PSYNC.{{0,40}}LOADING", "loading"),
    Message(Sign.LINK_ERROR, f"{_M} is currently unable to PSYNC", "refusal"),
    Message(Sign.LINK_ERROR, f"Unable to AUTH to {_M}", "auth"),
    Message(
        Sign.LINK_ERROR,
        f"(?:Unexpected reply to PSYNC from {_M}|Error reply to PING from {_M}|{_M} aborted "
        "replication).{0,30}(?:NOAUTH|NOPERM|WRONGPASS|DENIED|not permitted)",
        "auth",
    ),
    Message(Sign.LINK_ERROR, f"{_M} aborted replication.{{0,30}}(?:NOMASTER|Can't SYNC)", "orphan"),
    Message(Sign.LINK_ERROR, f"Error reply to PING from {_M}|{_M} aborted replication", "refusal"),
    Message(Sign.LINK_ERROR, f"Unexpected reply to PSYNC|Bad protocol from {_M}", "refusal"),
    Message(
        Sign.LINK_ERROR, f"Error condition on socket for |Unable to connect to {_M}", "network"
    ),
    Message(
        Sign.LINK_ERROR, f"Timeout connecting to the {_M}|I/O error writing to {_M}", "network"
    ),
    Message(Sign.LINK_ERROR, f"{_M} did not (?:respond to|reply to PSYNC)", "network"),
    Message(Sign.LINK_ERROR, r"Failed to read response from the server", "network"),
    Message(Sign.RECEIVING, f"Full resync from {_M}|PSYNC is not possible, initialize RDB"),
    Message(Sign.STILL_RECEIVING, f"{_SYNC}: (?:receiving|Loading DB|Flushing old)"),
    Message(Sign.RECEIVE_FAILED, r"Can't handle RDB format version", "format"),
    Message(Sign.RECEIVE_FAILED, r"Timeout receiving bulk data", "timeout"),
    Message(Sign.RECEIVE_FAILED, r"I/O error (?:trying to sync|reading bulk count)", "cut"),
    Message(Sign.RECEIVE_FAILED, f"Failed trying to load the {_M} sync", "load"),
    Message(
        Sign.RECEIVE_FAILED,
        r"Opening the temp file needed for|Write error or short write writing to the DB dump"
        r"|Failed trying to (?:rename|sync) the temp DB",
        "disk",
    ),
    Message(Sign.RECEIVED, f"{_SYNC}: Finished with succ"),
    Message(Sign.RESUMED, r"Successful partial resynchronization"),
    Message(Sign.STREAMING, f"{_SYNC}: {_M} accepted a Partial"),
    Message(Sign.ASKED, f"{_R}{_MAYBE_WHO} asks? for sync"),
    Message(Sign.NEEDS_ALL, f"Full resync requested by {_R}{_MAYBE_WHO}"),
    Message(Sign.NEEDS_ALL, r"Partial resynchronization not accepted", OFFSET_REFUSED),
    Message(Sign.NEEDS_ALL, r"Starting BGSAVE for SYNC"),
    Message(
        Sign.OUTRAN_BACKLOG, f"Unable to partial resync with (?:the )?{_R}{_MAYBE_WHO}", "backlog"
    ),
    Message(Sign.SECOND_CHANNEL, f"{_R} {_WHO} is capable of (?:rdb|dual) channel"),
    Message(Sign.SERVED, f"Synchronization with {_R}{_MAYBE_WHO} succ"),
    Message(Sign.SERVED, f"Streamed RDB transfer with {_R} {_WHO} succ"),
    Message(Sign.CONTINUED, f"Partial resynchronization request(?: from {_WHO})? accepted"),
    Message(
        Sign.TIMED_OUT,
        f"Disconnecting timedout {_R}(?: \\([a-z ]{{1,20}}\\))?:?{_MAYBE_WHO}",
        "timeout",
    ),
    Message(Sign.REPLICA_LOST, f"Connection with {_R}{_MAYBE_WHO}(?: #\\d{{1,20}})? lost"),
    Message(
        Sign.OVERFLOWED,
        r"scheduled to be closed ASAP|(?:closed )?for overcoming of output buf",
        "buffer",
    ),
    Message(Sign.SAVING, r"Background saving started by pid (\d{1,7})"),
    Message(Sign.REWRITING, r"Background append only file rewriting started by pid (\d{1,7})"),
    Message(
        Sign.CHILD_KILLED, r"There is a child (?:saving|rewriting)|Killing running AOF rewrite"
    ),
    # SIGUSR1 is how a child is stopped on purpose.
    Message(Sign.CHILD_ENDED, r"Background (?:saving|AOF rewrite) terminated by signal [13]0\b"),
    Message(Sign.FSYNC_DELAYED, r"Asynchronous AOF fsync"),
    Message(
        Sign.BROKE, r"Can't save in background|Background saving (?:error|terminated by)", "save"
    ),
    Message(
        Sign.BROKE,
        r"Failed opening (?:the (?:temp )?RDB file|\.rdb)|Write error (?:while )?saving DB"
        r"|Error moving temp DB file|Error trying to save the DB",
        "save",
    ),
    Message(Sign.MENDED, r"Background saving terminated with succ|DB saved on disk", "save"),
    Message(
        Sign.BROKE,
        r"Can't rewrite append only file|Background AOF rewrite (?:terminated (?:with err|by)|has "
        r"repeatedly)|Write error writing append only file|Opening the temp file for AOF rewrite",
        "rewrite",
    ),
    Message(Sign.MENDED, r"Background AOF rewrite (?:terminated with|finished) succ", "rewrite"),
    Message(
        Sign.BROKE,
        r"(?:Error|Short write while) writing to the AOF file|Fail to fsync the AOF file"
        r"|Can't (?:persist AOF for fsync|recover from AOF write) error",
        "aof",
    ),
    Message(Sign.MENDED, r"AOF write error looks solved", "aof"),
    Message(Sign.BROKE, r"Cluster (?:state changed: fail|is currently down)", "cluster"),
    Message(Sign.MENDED, r"Cluster state changed: ok", "cluster"),
    Message(Sign.BROKE, r"Marking node (\w{1,40})", "member"),
    Message(Sign.BROKE, r"FAIL message received from .{1,200} about (\w{1,40})", "member"),
    Message(Sign.MENDED, r"Clear FAIL state for node (\w{1,40})", "member"),
    Message(Sign.BROKE, rf"\+[so]down {_GROUP}", "master"),
    Message(Sign.BROKE, rf"-failover-abort-no-good-{_R} {_GROUP}", "master"),
    Message(Sign.MENDED, rf"-sdown {_GROUP}", "master"),
    Message(Sign.MENDED, r"\+switch-master (\S{1,100})", "master"),
    Message(Sign.BROKE, rf"\+sdown {_R} {_WHO}", "replica"),
    Message(Sign.MENDED, rf"-sdown {_R} {_WHO}", "replica"),
    Message(Sign.BROKE, r"=== \w{1,10} BUG REPORT START|\w{1,10} \S{1,20} crashed by sig", "crash"),
    Message(Sign.BROKE, r"Out Of Memory allocating", "crash"),
    Message(
        Sign.BROKE,
        r"Fatal error loading the DB|RDB ERROR DETECTED|Can't open the append-only file"
        r"|(?:Bad file format|Unexpected end of file|Unrecoverable error) reading the append only",
        "start",
    ),
    Message(Sign.MENDED, r"(?:The server is now r|R)eady to accept connections", "start"),
    Message(Sign.ROUTINE, f"{_SYNC} started|Trying a partial resync"),
)

_PATTERNS = [re.compile(message.pattern) for message in MESSAGES]
# The empty group that closes each branch says which one matched.
_ANY = re.compile("|".join(f"(?:{m.pattern})(?P<m{i}>)" for i, m in enumerate(MESSAGES)))
# Trying every message at every place would be slow. Each begins like one of these.
_BEGINNING = re.compile(
    r"[A-Z](?<![A-Za-z].)[A-Za-z/]|oO0|scheduled to|closed for|for overc"
    r"|[+-](?:[so]down|switch|failover)|=== "
)
LONGEST_MESSAGE = 400
MOST_TRIES = 40


def message_at(line: str, start: int) -> tuple[Message, str | None] | None:
    """The message that begins here, and whom it is about."""
    return _read(line[start : start + LONGEST_MESSAGE])


def message_in(line: str, start: int = 0) -> tuple[int, Message, str | None] | None:
    for beginning in islice(_BEGINNING.finditer(line, start), MOST_TRIES):
        if known := message_at(line, beginning.start()):
            return beginning.start(), *known
    return None


@lru_cache(maxsize=1024)
def _read(text: str) -> tuple[Message, str | None] | None:
    found = _ANY.match(text)
    if found is None:
        return None
    index = int((found.lastgroup or "")[1:])
    own = _PATTERNS[index].match(text)
    return MESSAGES[index], own[1] if own and own.lastindex else None
