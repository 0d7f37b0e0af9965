"""The messages of the disk, of starting, of a cluster and of Sentinel."""

from redismon.explain.diagnoses.host import PAGING_FILE
from redismon.explain.messages.kinds import MASTER, LogMessageKind, Message

_CANNOT_START = (
    r"Fatal error loading the DB|Can't open (?:the|or create) append-only (?:file|dir)"
    r"|(?:Unrecoverable e|E)rror reading the append only"
    r"|Error reading the RDB (?:base file|preamble)"
    r"|Fatal(?: error)?[:,] can't (?:open|update)|Sentinel config file \S{1,300} is not writable"
    r"|Could not create [Ss]erver TCP listening|Creating Server TCP listening|Failed listening on"
    r"|Can't chdir to|Can't open the log file|Can't open \S{1,300} in order to acquire a lock"
    r"|(?:Failed o|O)pening Unix socket|Can't open the AOF manifest|Failed creating the event loop"
    r"|Error trying to move the old AOF file|Error truncating the AOF file"
    r"|Loading the cluster node config from|Impossible to lock "
)
_EVENTS = (
    r"[+-](?:[so]down|tilt|monitor|sentinel[a-z-]{0,20}|slave|reboot|switch-master|reset-master"
    r"|try-failover|vote-for-leader|elected-leader|promoted-slave|convert-to-slave|dup-sentinel"
    r"|fix-slave-config|failover-abort-[a-z-]{1,20})"
)

MESSAGES = (
    Message(LogMessageKind.SAVING, r"Background saving started by pid (\d{1,7})"),
    # The Windows port need not log the child.
    Message(LogMessageKind.SAVING, r"\d{1,9} changes in \d{1,9} seconds\. Saving"),
    Message(
        LogMessageKind.REWRITING, r"Background append only file rewriting started by pid (\d{1,7})"
    ),
    Message(
        LogMessageKind.CHILD_KILLED,
        r"There is a child (?:saving|rewriting)|Killing running AOF rewrite",
    ),
    # SIGUSR1 is how a child is stopped on purpose.
    Message(
        LogMessageKind.CHILD_ENDED,
        r"Background (?:saving|AOF rewrite|(?:RDB )?transfer) terminated by signal [13]0\b",
    ),
    Message(LogMessageKind.FSYNC_DELAYED, r"Asynchronous AOF fsync"),
    Message(
        LogMessageKind.BROKE, r"fork operation failed|BeginForkOperation: sys", "save", PAGING_FILE
    ),
    Message(
        LogMessageKind.BROKE,
        r"Can't save in background|Background saving (?:error|terminated by)"
        r"|[Ff]ailed opening (?:the (?:temp )?RDB file|\.rdb)|Write error (?:while )?saving DB"
        r"|Error moving temp DB file|Error trying to save the DB"
        r"|Background (?:RDB )?transfer terminated by signal 9"
        r"|MISCONF \w{1,10} is configured to save|Failed to fsync directory while saving",
        "save",
    ),
    Message(
        LogMessageKind.MENDED, r"Background saving terminated with succ|DB saved on disk", "save"
    ),
    Message(
        LogMessageKind.BROKE,
        r"Can't rewrite append only file|Background AOF rewrite (?:terminated (?:with err|by)|has "
        r"repeatedly)|Write error writing append only file|Opening the temp file for AOF rewrite"
        r"|Error (?:trying to (?:rename|write) the temporary AOF|moving temp append only)"
        r"|\w{1,10}(?: server)? needs to enable the AOF but|Unable to open the temporary AOF"
        r"|Error trying to (?:flush|fsync) the parent diff|Error opening /setting AOF rewrite"
        r"|Error trying to rename the existing AOF"
        r"|FATAL: this \w{1,10} instance finished the sync|Failed enabling the AOF after"
        r"|Fail to fsync (?:the temp AOF|AOF directory)",
        "rewrite",
    ),
    Message(
        LogMessageKind.MENDED,
        r"Background AOF rewrite (?:terminated with|finished) succ",
        "rewrite",
    ),
    Message(
        LogMessageKind.BROKE,
        r"(?:Errors?|Short write while) writing to the AOF file|Fail to fsync the AOF file"
        r"|Could not remove short write|\w{1,10} is applying a command even though it is unable"
        r"|Can't (?:persist AOF for fsync|recover from AOF write) error",
        "aof",
    ),
    Message(LogMessageKind.MENDED, r"AOF write error looks solved", "aof"),
    Message(
        LogMessageKind.BROKE,
        r"AOF (?:\S{1,200} )?loaded anyway because|Truncating the AOF|Revert incomplete MULTI",
        "aof_cut",
    ),
    Message(
        LogMessageKind.BROKE,
        r"SIGTERM received but errors trying|Errors trying to shut down|Writing initial AOF, can't",
        "cannot_stop",
    ),
    Message(
        LogMessageKind.BROKE,
        r"(?:WARNING: )?Sentinel was not able to save|CONFIG REWRITE failed"
        r"|Could not (?:create|rename|sync|open) te?mp (?:cluster )?config file"
        r"|Failed after writing \(\d{1,20}\) bytes to tmp|Could not chmod config file",
        "config",
    ),
    Message(
        LogMessageKind.MENDED, r"Sentinel new configuration saved|CONFIG REWRITE executed", "config"
    ),
    Message(LogMessageKind.BACKLOG_FREED, r"Replication backlog freed after(?: (\d{1,9}) s)?"),
    Message(
        LogMessageKind.BROKE,
        r"Could not connect to (?:Redis|Valkey) at (\S{1,300}:\d{1,5}): ",
        "unanswered",
    ),
    # A host without IPv6 is no reason not to start.
    Message(LogMessageKind.HARMLESS, r"(?:Warning: )?C[\w ]{10,40} TCP listening socket ::"),
    Message(LogMessageKind.BROKE, r"Warning: Could not create server TCP listening", "start"),
    Message(LogMessageKind.BROKE, _CANNOT_START, "start"),
    Message(
        LogMessageKind.MENDED,
        r"(?:The server is now r|R)eady to accept conn|Sentinel ID is",
        "start",
    ),
    # A cluster's log, and what redis-cli says of a cluster
    Message(
        LogMessageKind.BROKE, r"CLUSTERDOWN Hash slot not served|\[ERR\] Not all 16384", "uncovered"
    ),
    Message(LogMessageKind.MENDED, r"\[OK\] All 16384 slots", "uncovered"),
    Message(
        LogMessageKind.BROKE,
        r"Cluster (?:state changed: fail|is currently down)|CLUSTERDOWN ",
        "cluster",
    ),
    Message(LogMessageKind.MENDED, r"Cluster state changed: ok", "cluster"),
    Message(LogMessageKind.BROKE, r"Marking node (\w{1,40})", "member"),
    Message(
        LogMessageKind.BROKE, r"FAIL message received from .{1,200} about (\w{1,40})", "member"
    ),
    Message(LogMessageKind.MENDED, r"Clear FAIL state for node (\w{1,40})", "member"),
    Message(LogMessageKind.BROKE, r"\[ERR\] Nodes don't agree", "disagreement"),
    Message(LogMessageKind.MENDED, r"\[OK\] All nodes agree", "disagreement"),
    Message(LogMessageKind.BROKE, r"Waiting for the cluster to join", "joining"),
    Message(LogMessageKind.MENDED, r"Performing Cluster Check", "joining"),
    Message(LogMessageKind.BROKE, r"Failover election for epoch \d{1,20} cannot reach", "election"),
    Message(
        LogMessageKind.BROKE,
        r"Failover auth denied to (\w{1,40}).{0,100}: "
        f"(?:its {MASTER} is up|I don't know its|it is a {MASTER} node|slot \\d)",
        "vote_denied",
    ),
    Message(LogMessageKind.MENDED, r"Failover auth granted to (\w{1,40})", "vote_denied"),
    Message(
        LogMessageKind.BROKE,
        r"I have keys for slot \d{1,5}, but the slot is assigned",
        "stray_keys",
    ),
    Message(
        LogMessageKind.BROKE,
        r"Received (?:gossip about a node with invalid|invalid \w{1,20} packet)",
        "bus_garbage",
    ),
    Message(LogMessageKind.BROKE, r"Manual failover timed out", "manual_failover"),
    Message(
        LogMessageKind.BROKE,
        r"Address updated for node .{1,200} now (127\.[\d.:]{1,20})",
        "bus_loopback",
    ),
    Message(LogMessageKind.BROKE, r"Address updated for node .{1,200} now \?:", "bus_unknown"),
    Message(LogMessageKind.BROKE, "I have keys for unassigned slot", "unowned_keys"),
    Message(LogMessageKind.MOVED, "Address updated for node"),
    Message(LogMessageKind.IDENTIFIED, "Node configuration loaded, I"),
    Message(LogMessageKind.BROKE, r"Bad message length or signature received", "bus_garbage"),
    Message(
        LogMessageKind.BROKE, r"Freeing cluster link.{0,200}exceeding send buffer", "bus_buffer"
    ),
    Message(LogMessageKind.BROKE, r"\[ERR\] Node (\S{1,300}) is not empty", "not_empty"),
    # Sentinel
    Message(LogMessageKind.BROKE, r"\+failover-end-for-timeout \w{1,10} (\S{1,200})", "unfinished"),
    Message(LogMessageKind.EVENT, rf"({_EVENTS}(?: [^\"]{{1,450}}|$))"),
    Message(LogMessageKind.VOTE, r"((?:\w{6,40}|\S{1,300}:\d{1,5}) voted for \w{6,40}) \d"),
    Message(LogMessageKind.UNRESOLVED, r"Failed to resolve hostname(?: '([^'\s]{1,255}))?"),
    Message(LogMessageKind.BROKE, r"NOQUORUM ", "no_quorum"),
    Message(LogMessageKind.BROKE, r"NOGOODSLAVE ", "no_candidate"),
)
