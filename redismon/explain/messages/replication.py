"""The messages of a process's life, and of the two ends of a link."""

from redismon.explain.messages.signs import MASTER as _M
from redismon.explain.messages.signs import OFFSET_REFUSED, WHO, Message, Sign
from redismon.explain.messages.signs import REPLICA as _R
from redismon.facts.logged import LinkFault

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
_SOCKET_ERRORS: dict[LinkFault, str] = {
    # Only a TLS connection can fail without an error text.
    "tls_closed": r"\(null\)|unexpected eof",
    "tls": "SSL|certificate|tlsv1|sslv3",
    "unreachable": "No route to host|is unreachable|Host is down",
    "no_listener": "Connection refused|actively refused",
    "no_answer": "timed out",
    "hangup": "reset|Broken pipe|forcibly|(?:server|master): (?:Success|No error|Operation now)",
    "late": "(?<=server): Resource temporarily unavailable",
    "network": "",
}
_REPLIES: dict[LinkFault, str] = {
    "upstream_has_no_master": "NOMASTER|Can't SYNC|MASTERDOWN",
    "master_loading": "LOADING",
    "needless_masterauth": "without any password|no password is set",
    "missing_masterauth": "NOAUTH",
    "replica_not_permitted": "NOPERM",
    "protected": "DENIED",
    "wrong_masterauth": "WRONGPASS|not permitted|invalid password",
    "master_busy": "BUSY",
    "max_clients": "max number of clients",
    "master_cannot_save": "MISCONF|BGSAVE|background save",
    "no_sync": r"unknown command .?P?SYNC",
}
_WRITING = (
    r"Opening the temp file needed for|Write error or short write writing to the DB dump"
    r"|Failed trying to (?:rename|sync) (?:the temp DB|DB dir)|Error truncating the RDB file rec"
)


def _by_ending(beginning: str, endings: dict[LinkFault, str]) -> list[Message]:
    return [
        Message(Sign.LINK_ERROR, f"(?:{beginning}).{{0,120}}?(?:{ending})", fault)
        for fault, ending in endings.items()
    ]


MESSAGES = (
    Message(Sign.STARTED, r"oO0OoO0OoO0Oo \w{1,10} is starting|Server (?:started,|initialized)"),
    Message(Sign.LISTENING, r"Running mode=\w{1,12}, port=(\d{1,5})"),
    Message(Sign.LOADING, r"Loading RDB produced by|Reading RDB (?:base file|preamble)"),
    Message(Sign.STOPPING, r"User requested shutdown|Received SIG(?:TERM|INT)"),
    Message(Sign.STOPPING, r"(?:Redis|Valkey|KeyDB|Sentinel) is now ready to exit"),
    Message(Sign.REPOINTED, rf"(?:REPLICA|SLAVE) ?OF {WHO} enabled|Before turning into a "),
    Message(Sign.REPOINTED, r"Configuration change detected|Failover target \S{1,300} is synced"),
    Message(Sign.PROMOTED, f"{_M} MODE enabled|Failover election won|Taking over the {_M}"),
    Message(Sign.CONNECTING, f"(?:Connecting|Reconnecting) to {_M}{_MAYBE_WHO}"),
    Message(Sign.MASTER_LOST, f"Connection with {_M} lost"),
    Message(Sign.MASTER_LOST, f"Caching the disconnected {_M}"),
    Message(Sign.MASTER_LOST, f"{_M} time ?out: no data", "silence"),
    Message(
        Sign.READ_FAILED,
        r"Reading from client: |Error writing to client: |Client closed connection",
        "closed",
    ),
    Message(
        Sign.LINK_ERROR,
        f"Protocol error .{{0,80}}from (?:{_M}|client: .{{0,300}} flags=M )",
        "protocol",
    ),
    Message(Sign.MASTER_LOST, f"WARNING: Receiving inline protocol from {_M}", "protocol"),
    # On Windows, a connection that was never made shows only when the first write fails.
    Message(
        Sign.LINK_ERROR,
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
    # The second is the answer to a PSYNC that it had stopped waiting for.
    *_by_ending(_REPLY, {"late": r"Reading from .{0,40}timed out|we received '\+FULLRESYNC"}),
    *_by_ending(_REPLY, _REPLIES),
    Message(Sign.LINK_ERROR, f"Unable to AUTH to {_M}", "wrong_masterauth"),
    Message(Sign.LINK_ERROR, _REPLY, "refusal"),
    Message(
        Sign.LINK_ERROR,
        f"{_M} does not understand REPLCONF [a-z-]{{1,20}}: -NOAUTH",
        "missing_masterauth",
    ),
    Message(Sign.LINK_ERROR, f"Timeout connecting to the {_M}", "no_answer"),
    Message(Sign.LINK_ERROR, f"{_M} did not respond to", "hangup"),
    Message(Sign.LINK_ERROR, f"{_M} did not reply to PSYNC", "network"),
    Message(Sign.RECEIVING, f"Full resync from {_M}|PSYNC is not possible, initialize RDB"),
    Message(Sign.STILL_RECEIVING, f"{_SYNC}: (?:receiving|Loading DB|Flushing old)"),
    Message(Sign.UNREADABLE, r"Can't handle RDB format version", "rdb_too_new", "format"),
    Message(
        Sign.UNREADABLE,
        r"Error loading data from RDB .{0,60}by module"
        r"|The RDB file contains module data for .{0,60}is not (?:able to load|terminated)",
        "load",
        "module_data",
    ),
    Message(
        Sign.UNREADABLE,
        r"The RDB file contains (?:AUX )?module",
        "replica_without_module",
        "module",
    ),
    Message(
        Sign.UNREADABLE,
        r"Wrong (?:signature trying|RDB checksum)|Short read or OOM loading|RDB ERROR DETECTED"
        r"|RDB has duplicated key"
        r"|Internal error in RDB reading|Terminating server after rdb|RDB CRC error",
        "load",
        "damaged_rdb",
    ),
    Message(Sign.RECEIVE_FAILED, f"{_SYNC}: RDB version or signature incompatible", "load"),
    Message(Sign.RECEIVE_FAILED, r"Timeout receiving bulk data", "timeout"),
    Message(Sign.RECEIVE_FAILED, r"I/O error (?:trying to sync|reading bulk count)", "cut"),
    Message(Sign.RECEIVE_FAILED, f"Error (?:downloading RDB|reading (?:sync |from {_M}))", "cut"),
    Message(Sign.RECEIVE_FAILED, r"Replication stream EOF marker is broken", "load"),
    Message(Sign.LINK_ERROR, r"Aborting dual channel sync|Dual channel sync failed"),
    Message(Sign.LINK_ERROR, f"{_M} replied with wrong \\+FULLRESYNC", "refusal"),
    Message(Sign.RECEIVE_FAILED, f"Failed trying to load the {_M} sync", "load"),
    Message(
        Sign.RECEIVE_FAILED, f"(?:{_WRITING}).{{0,120}}(?:No space|quota)", "replica_disk_full"
    ),
    Message(Sign.RECEIVE_FAILED, _WRITING, "replica_cannot_save"),
    Message(Sign.RECEIVED, f"{_SYNC}: Finished with succ"),
    Message(Sign.RESUMED, r"Successful partial resynchronization"),
    Message(Sign.STREAMING, f"{_SYNC}: {_M} accepted a Partial"),
    Message(Sign.REJECTED, f"(?:== CRITICAL == )?This {_R} is sending an error to its {_M}"),
    Message(Sign.ASKED, f"{_R}{_MAYBE_WHO} asks? for sync"),
    Message(Sign.NEEDS_ALL, f"Full resync requested by {_R}{_MAYBE_WHO}"),
    Message(Sign.NEEDS_ALL, r"Partial resynchronization not accepted", OFFSET_REFUSED),
    Message(Sign.NEEDS_ALL, r"Starting BGSAVE for SYNC"),
    Message(
        Sign.OUTRAN_BACKLOG, f"Unable to partial resync with (?:the )?{_R}{_MAYBE_WHO}", "backlog"
    ),
    Message(Sign.SECOND_CHANNEL, f"{_R} {WHO} is capable of (?:rdb|dual) channel"),
    Message(Sign.SERVED, f"Synchronization with {_R}{_MAYBE_WHO} succ"),
    Message(Sign.SERVED, f"Streamed RDB transfer with {_R} {WHO} succ"),
    Message(Sign.CONTINUED, f"Partial resynchronization request(?: from {WHO})? accepted"),
    Message(
        Sign.TIMED_OUT,
        f"Disconnecting timedout {_R}(?: \\([a-z ]{{1,20}}\\))?:?{_MAYBE_WHO}",
        "timeout",
    ),
    Message(Sign.REPLICA_LOST, f"Connection with {_R}{_MAYBE_WHO}(?: #\\d{{1,20}})? lost"),
    Message(
        Sign.REPLICA_LOST,
        f"(?:Diskless rdb transfer, w|W)rite error sending (?:DB|RDB preamble) to {_R}"
        f"|Closing {_R} {WHO}: child->|{_R} main channel failed to establish PSYNC",
    ),
    Message(
        Sign.OVERFLOWED,
        r"scheduled to be closed ASAP|(?:closed )?for overcoming of output buf",
        "buffer",
    ),
    Message(Sign.TRANSFER_DROPPED, r"Diskless rdb transfer, last replica dropped", "dropped"),
    Message(Sign.UNSAVED, r"BGSAVE for replication failed|SYNC failed\. ", "master_cannot_save"),
    Message(Sign.UNSAVED, f"Read error sending DB to {_R}", "master_cannot_save"),
    Message(Sign.LEFT_BEHIND, rf"Lagging {_R} (\S{{1,300}} reported offset \d{{1,18}}) behind"),
    Message(Sign.ROUTINE, f"{_SYNC} started|Trying a partial resync"),
    Message(Sign.BROKE, r"FAILOVER to .{1,300} aborted: (?!.{0,20}manually)", "handover"),
    Message(Sign.BROKE, r"FAILOVER to (\S{1,300}) time out exceeded, failing over", "forced"),
)
