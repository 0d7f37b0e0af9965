"""The messages of a process's life, and of the two ends of a link."""

from redismon.explain.diagnoses import links, start
from redismon.explain.messages.kinds import MASTER as _M
from redismon.explain.messages.kinds import OFFSET_REFUSED, WHO, LogMessageKind, Message
from redismon.explain.messages.kinds import REPLICA as _R

_SYNC = f"{_M} ?(?:<->|<>|↔)? ?{_R} sync"
_MAYBE_WHO = r"(?: (\S{0,300}:\S{1,30}|client id))?"
# These go on with the master's reply.
_REPLY = (
    f"{_M} is currently unable to PSYNC|Unexpected reply to PSYNC|Error reply to PING from {_M}"
    f"|{_M} aborted replication|Bad protocol from {_M}|Unable to AUTH to {_M}"
    f"|{_M} does not support PSYNC(?=.{{0,40}}(?:BGSAVE|MISCONF|SYNC while))"
)
# These go on with an error of the socket.
_SOCKET = (
    f"Error condition on socket for |I/O error writing to {_M}|Unable to send PSYNC"
    f"|Failed to read response from the server|Sending command to {_M} in "
    f"|Error reply to PING from {_M}: '-(?:Reading from|Writing to) "
)
_SOCKET_ERRORS = {row.id: row.socket for row in links.ROWS if row.socket} | {"network": ""}
_REPLIES = {row.id: row.reply for row in links.ROWS if row.reply}
# Later versions put this before the reason.
_IN_RDB = r"(?:Internal error in RDB reading.{0,80}-> )?"


def _by_ending(beginning: str, endings: dict[str, str]) -> list[Message]:
    return [
        Message(LogMessageKind.LINK_ERROR, f"(?:{beginning}).{{0,120}}?(?:{ending})", fault)
        for fault, ending in endings.items()
    ]


MESSAGES = (
    Message(
        LogMessageKind.STARTED,
        r"oO0OoO0OoO0Oo \w{1,10} is starting|Server (?:started,|initialized)",
    ),
    Message(LogMessageKind.LISTENING, r"Running mode=\w{1,12}, port=(\d{1,5})"),
    Message(LogMessageKind.LOADING, r"Loading RDB produced by|Reading RDB (?:base file|preamble)"),
    Message(LogMessageKind.STOPPING, r"User requested shutdown|Received SIG(?:TERM|INT)"),
    Message(LogMessageKind.STOPPING, r"(?:Redis|Valkey|KeyDB|Sentinel) is now ready to exit"),
    Message(
        LogMessageKind.REPOINTED, rf"(?:REPLICA|SLAVE) ?OF {WHO} enabled|Before turning into a "
    ),
    Message(
        LogMessageKind.REPOINTED,
        r"Configuration change detected|Failover target \S{1,300} is synced",
    ),
    Message(
        LogMessageKind.PROMOTED, f"{_M} MODE enabled|Failover election won|Taking over the {_M}"
    ),
    Message(LogMessageKind.CONNECTING, f"(?:Connecting|Reconnecting) to {_M}{_MAYBE_WHO}"),
    Message(LogMessageKind.MASTER_LOST, f"Connection with {_M} lost"),
    Message(LogMessageKind.MASTER_LOST, f"Caching the disconnected {_M}"),
    Message(LogMessageKind.MASTER_LOST, f"{_M} time ?out: no data", "silence"),
    Message(
        LogMessageKind.READ_FAILED,
        r"Reading from client: |Error writing to client: |Client closed connection",
        "closed",
    ),
    Message(
        LogMessageKind.LINK_ERROR,
        f"Protocol error .{{0,80}}from (?:{_M}|client: .{{0,300}} flags=M )",
        "protocol",
    ),
    Message(
        LogMessageKind.MASTER_LOST, f"WARNING: Receiving inline protocol from {_M}", "protocol"
    ),
    # On Windows, a connection that was never made shows only when the first write fails.
    Message(
        LogMessageKind.LINK_ERROR,
        f"Sending command to {_M} in .{{0,40}}Writing to {_M}: (?:No error|Unknown error)",
        "network",
    ),
    *_by_ending(_SOCKET, _SOCKET_ERRORS),
    # A connection that fails at once. After a failed lookup, the error is a leftover one.
    *_by_ending(
        f"Unable to connect to {_M}",
        {
            "unreachable": _SOCKET_ERRORS["unreachable"],
            "no_listener": _SOCKET_ERRORS["no_listener"],
            "network": "open files|Cannot assign|Permission denied|not permitted",
            "name_not_resolved": "",
        },
    ),
    *_by_ending(_REPLY, _REPLIES),
    Message(LogMessageKind.LINK_ERROR, f"Unable to AUTH to {_M}", "wrong_masterauth"),
    Message(LogMessageKind.LINK_ERROR, _REPLY, "refusal"),
    Message(
        LogMessageKind.LINK_ERROR,
        f"{_M} does not understand REPLCONF [a-z-]{{1,20}}: -NOAUTH",
        "missing_masterauth",
    ),
    Message(LogMessageKind.LINK_ERROR, f"Timeout connecting to the {_M}", "no_answer"),
    Message(LogMessageKind.LINK_ERROR, f"{_M} did not respond to", "hangup"),
    Message(LogMessageKind.LINK_ERROR, f"{_M} did not reply to PSYNC", "network"),
    Message(
        LogMessageKind.RECEIVING, f"Full resync from {_M}|PSYNC is not possible, initialize RDB"
    ),
    Message(LogMessageKind.STILL_RECEIVING, f"{_SYNC}: (?:receiving|Loading DB|Flushing old)"),
    Message(
        LogMessageKind.UNREADABLE, r"Can't handle RDB format version", "rdb_too_new", start.FORMAT
    ),
    Message(
        LogMessageKind.UNREADABLE,
        r"Error loading data from RDB .{0,60}by module"
        f"|{_IN_RDB}The RDB file contains module data for .{{0,60}}is not (?:able to "
        "load|terminated)",
        "load",
        start.MODULE_DATA,
    ),
    Message(
        LogMessageKind.UNREADABLE,
        f"{_IN_RDB}The RDB file contains (?:AUX )?module",
        "replica_without_module",
        start.MODULE,
    ),
    Message(
        LogMessageKind.UNREADABLE,
        r"Wrong (?:signature trying|RDB checksum)|Short read or OOM loading|RDB ERROR DETECTED"
        r"|RDB has duplicated key"
        r"|Internal error in RDB reading|Terminating server after rdb|RDB CRC error",
        "load",
        start.DAMAGED_RDB,
    ),
    Message(
        LogMessageKind.RECEIVE_FAILED, f"{_SYNC}: RDB version or signature incompatible", "load"
    ),
    *(
        Message(LogMessageKind.RECEIVE_FAILED, row.transfer, row.id)
        for row in links.ROWS
        if row.transfer
    ),
    Message(LogMessageKind.LINK_ERROR, r"Aborting dual channel sync|Dual channel sync failed"),
    Message(LogMessageKind.LINK_ERROR, f"{_M} replied with wrong \\+FULLRESYNC", "refusal"),
    Message(LogMessageKind.RECEIVED, f"{_SYNC}: Finished with succ"),
    Message(LogMessageKind.RESUMED, r"Successful partial resynchronization"),
    Message(LogMessageKind.STREAMING, f"{_SYNC}: {_M} accepted a Partial"),
    Message(
        LogMessageKind.REJECTED, f"(?:== CRITICAL == )?This {_R} is sending an error to its {_M}"
    ),
    Message(LogMessageKind.ASKED, f"{_R}{_MAYBE_WHO} asks? for sync"),
    Message(LogMessageKind.NEEDS_ALL, f"Full resync requested by {_R}{_MAYBE_WHO}"),
    Message(LogMessageKind.NEEDS_ALL, r"Partial resynchronization not accepted", OFFSET_REFUSED),
    Message(LogMessageKind.NEEDS_ALL, r"Starting BGSAVE for SYNC"),
    Message(
        LogMessageKind.OUTRAN_BACKLOG,
        f"Unable to partial resync with (?:the )?{_R}{_MAYBE_WHO}",
        "backlog",
    ),
    Message(LogMessageKind.SECOND_CHANNEL, f"{_R} {WHO} is capable of (?:rdb|dual) channel"),
    Message(LogMessageKind.SERVED, f"Synchronization with {_R}{_MAYBE_WHO} succ"),
    Message(LogMessageKind.SERVED, f"Streamed RDB transfer with {_R} {WHO} succ"),
    Message(
        LogMessageKind.CONTINUED, f"Partial resynchronization request(?: from {WHO})? accepted"
    ),
    Message(
        LogMessageKind.TIMED_OUT,
        f"Disconnecting timedout {_R}(?: \\([a-z ]{{1,20}}\\))?:?{_MAYBE_WHO}",
        "timeout",
    ),
    Message(
        LogMessageKind.REPLICA_LOST, f"Connection with {_R}{_MAYBE_WHO}(?: #\\d{{1,20}})? lost"
    ),
    Message(
        LogMessageKind.REPLICA_LOST,
        f"(?:Diskless rdb transfer, w|W)rite error sending (?:DB|RDB preamble) to {_R}"
        f"|Closing {_R} {WHO}: child->|{_R} main channel failed to establish PSYNC",
    ),
    Message(
        LogMessageKind.OVERFLOWED,
        r"scheduled to be closed ASAP|(?:closed )?for overcoming of output buf",
        "buffer",
    ),
    Message(
        LogMessageKind.TRANSFER_DROPPED, r"Diskless rdb transfer, last replica dropped", "dropped"
    ),
    Message(
        LogMessageKind.UNSAVED,
        r"BGSAVE for replication failed|SYNC failed\. ",
        "master_cannot_save",
    ),
    Message(LogMessageKind.UNSAVED, f"Read error sending DB to {_R}", "master_cannot_save"),
    Message(
        LogMessageKind.LEFT_BEHIND, rf"Lagging {_R} (\S{{1,300}} reported offset \d{{1,18}}) behind"
    ),
    Message(LogMessageKind.ROUTINE, f"{_SYNC} started|Trying a partial resync"),
    Message(LogMessageKind.BROKE, r"FAILOVER to .{1,300} aborted: (?!.{0,20}manually)", "handover"),
    Message(
        LogMessageKind.BROKE, r"FAILOVER to (\S{1,300}) time out exceeded, failing over", "forced"
    ),
)
