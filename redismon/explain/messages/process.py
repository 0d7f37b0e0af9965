"""The messages of a crash, and of what starts and kills a server: systemd, an image, the kernel."""

from redismon.explain.messages.signs import Message, Sign

_NAME = r"(?:redis|valkey|keydb)"
_UNIT = rf"{_NAME}[\w@.-]{{0,60}}\.service: "
_EXEC = rf"ExecStart=\S{{0,100}}{_NAME}.{{0,200}}"

# Tried on a server's own warning that no message matches.
FILE_ERROR = Message(
    Sign.BROKE,
    r"(?i:.{0,200}\b(?:file|dir|directory|rdb|aof)\b.{0,200}?)"
    r"(?:Permission denied|Read-only file system|Input/output error|No space left|quota exceeded)",
    "file",
)

MESSAGES = (
    Message(Sign.BROKE, r"\w{1,10} \S{1,20} crashed by signal: 4\b", "crash", "instruction"),
    Message(Sign.BROKE, r"\w{1,10} \S{1,20} crashed by signal: 7\b", "crash", "bus_error"),
    Message(Sign.BROKE, r"Guru Meditation: Error loading data from RDB", "crash", "module_data"),
    Message(Sign.BROKE, r"=== ASSERTION FAILED", "crash", "assertion"),
    Message(
        Sign.BROKE,
        r"Out Of Memory allocating|OOMKilled|Guru Meditation: .{0,30}OUT OF MEMORY"
        r"|redis-server\S{0,200}zmalloc_default_oom"
        rf"|[Oo]ut of memory: Kill(?:ed)? process \d{{1,7}} \({_NAME}"
        rf"|{_UNIT}(?:Failed with result 'oom-kill|A process .{{0,40}}OOM killer)",
        "crash",
        "out_of_memory",
    ),
    Message(
        Sign.BROKE,
        r"=== \w{1,10} BUG REPORT START|\w{1,10} \S{1,20} crashed by sig"
        r"|Guru Meditation|--- (?:ABORT|EXCEPTION_)|Suspect RAM error\?"
        r"|=== \w{1,10} BUG REPORT END",
        "crash",
    ),
    # Only a child has these in its stack while it writes data.
    Message(Sign.BROKE, r"r(?:dbSave|ewriteAppendOnlyFile)Background[+(]", "child_crash"),
    Message(
        Sign.BROKE,
        r""">>> '(?:sentinel monitor \S{1,200}|replicaof|slaveof)[ "]{0,9}\d{0,5}[ "\d]{0,9}'""",
        "start",
        "no_master_address",
    ),
    Message(
        Sign.BROKE,
        r"chown: (?:changing ownership of )?'?(?:\.|/data)\S{0,200}: "
        r"(?:Operation not|Permission d|Read-only)",
        "start",
        "chown",
    ),
    Message(
        Sign.BROKE, rf"exec \S{{0,100}}{_NAME}\S{{0,60}}: exec format error", "start", "wrong_cpu"
    ),
    Message(Sign.BROKE, r">>> 'tls-port \"?\d{1,5}\"?'", "start", "no_tls"),
    Message(Sign.BROKE, r"Bad directive or wrong number of arg", "start", "directive"),
    Message(Sign.BROKE, r"find: .?(?:\.|/data)\S{0,200}: Permission denied", "start"),
    Message(Sign.BROKE, r"No space left on device", "full_disk"),
    Message(Sign.BROKE, rf"{_UNIT}Main process exited, code=killed, status=9/", "sigkill"),
    Message(Sign.BROKE, rf"(?:{_UNIT}.{{0,60}}|{_EXEC})status=226/NAMESPACE", "start", "sandbox"),
    Message(
        Sign.BROKE,
        rf"{_UNIT}(?:[Ss]tart(?:-post)? operation timed out|Failed with result 'protocol)",
        "start",
        "supervisor",
    ),
    Message(
        Sign.BROKE,
        rf"Failed to start (?:{_NAME}|Redis|Valkey|Advanced key-value)|Job for {_NAME}\S{{0,60}} fa"
        rf"|{_UNIT}Start request repeated",
        "start",
    ),
    Message(Sign.BROKE, r"<jemalloc>: Unsupported system page size", "start", "page_size"),
    Message(Sign.BROKE, r"Received shutdown signal during loading", "load_cut"),
)
