"""The errors that clients get, and what a server logs about its clients."""

from redismon.explain.messages.kinds import MASTER, REPLICA, LogMessageKind, Message

MESSAGES = (
    Message(LogMessageKind.BROKE, r"OOM:? command not allowed", "oom"),
    Message(LogMessageKind.BROKE, r"WARNING: the new maxmemory value", "low_limit"),
    Message(
        LogMessageKind.BROKE, r"WARNING: You specified a maxmemory value that is less", "low_limit"
    ),
    Message(LogMessageKind.BROKE, r"Evicting client: |Over client maxmemory after", "evicted"),
    Message(LogMessageKind.BROKE, r"(?:READONLY )?You can.t write against a read.only", "readonly"),
    Message(
        LogMessageKind.BROKE, f"(?:NOREPLICAS )?Not enough good {REPLICA}s to write", "few_replicas"
    ),
    Message(
        LogMessageKind.BROKE,
        r"(?:ERR )?max number of clients (?:\+ cluster \w{11} )?reached",
        "full",
    ),
    Message(LogMessageKind.BROKE, r"Accepting client connection: .{0,20}open files", "full"),
    Message(LogMessageKind.BROKE, f"(?:MASTERDOWN )?Link with {MASTER} is down", "masterdown"),
    Message(
        LogMessageKind.BROKE,
        r"(?:LOADING )?(?:Redis|Valkey|KeyDB) is loading the dataset",
        "loading",
    ),
    Message(LogMessageKind.BROKE, r"DENIED \w{1,10} is running in protected mode", "protected"),
    Message(
        LogMessageKind.BROKE,
        r"(?:Lua s|S)low script detected|BUSY \w{1,10} is busy running a script",
        "script",
    ),
    Message(LogMessageKind.MENDED, r"(?:Lua s|S)cript killed by user", "script"),
    # Only the usual port shows that a client library's error is about this kind of server.
    Message(
        LogMessageKind.BROKE, r"tcp ([^\s>]{1,300}:2?6379): (?:connect|i/o timeout)", "unanswered"
    ),
    Message(
        LogMessageKind.BROKE,
        r"E(?:CONNREFUSED|TIMEDOUT|HOSTUNREACH) (\S{1,300}:2?6379)\b",
        "unanswered",
    ),
    Message(
        LogMessageKind.BROKE,
        r"(?:Error (?:-?\d{1,5} )?connecting to|Unable to connect to|Connection refused:)"
        r"(?: Redis(?: on| server:))? (\S{1,300}:2?6379)\b",
        "unanswered",
    ),
    # Not redis-cli's error: a person goes on to send AUTH.
    Message(
        LogMessageKind.BROKE,
        r"\w{0,40}(?:Error|Exception): (?:Ready check failed: )?(?:NOAUTH|WRONGPASS) ",
        "client_auth",
    ),
    Message(LogMessageKind.BROKE, r"Closing client that reached max query buffer", "query_buffer"),
    Message(LogMessageKind.BROKE, r"Possible SECURITY ATTACK detected", "http"),
    # Only TLS has a handshake that can fail after the connection was accepted.
    Message(
        LogMessageKind.BROKE,
        r"Error accepting (?:a client|cluster node) connection: "
        r"(?:.{0,60}(?:SSL|certificate)|\(null\)|Success|Broken pipe|Connection reset)",
        "handshake",
    ),
)
