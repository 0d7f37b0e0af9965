"""The messages of a crash, and of what starts and kills a server: systemd, an image, the kernel."""

from redismon.explain.diagnoses.host import UNIT
from redismon.explain.diagnoses.start import SETTING
from redismon.explain.messages.kinds import LogMessageKind, Message

_NAME = r"(?:redis|valkey|keydb)"

# Tried on a server's own warning that no message matches.
FILE_ERROR = Message(
    LogMessageKind.BROKE,
    r"(?i:.{0,200}\b(?:file|dir|directory|rdb|aof)\b.{0,200}?)"
    r"(?:Permission denied|Read-only file system|Input/output error|No space left|quota exceeded)",
    "file",
)
# For the line that follows a refused line of the configuration.
CONFIG_ERROR = Message(LogMessageKind.BROKE, "", "start", SETTING)

MESSAGES = (
    Message(
        LogMessageKind.BROKE,
        r"=== \w{1,10} BUG REPORT START|\w{1,10} \S{1,20} crashed by sig"
        r"|Guru Meditation|--- (?:ABORT|EXCEPTION_)|Suspect RAM error\?"
        r"|=== \w{1,10} BUG REPORT END",
        "crash",
    ),
    # Only a child has these in its stack while it writes data.
    Message(LogMessageKind.BROKE, r"r(?:dbSave|ewriteAppendOnlyFile)Background[+(]", "child_crash"),
    Message(LogMessageKind.BROKE, r"find: .?(?:\.|/data)\S{0,200}: Permission denied", "start"),
    Message(LogMessageKind.BROKE, r"No space left on device", "full_disk"),
    Message(LogMessageKind.BROKE, rf"{UNIT}Main process exited, code=killed, status=9/", "sigkill"),
    Message(
        LogMessageKind.BROKE,
        rf"Failed to start (?:{_NAME}|Redis|Valkey|Advanced key-value)|Job for {_NAME}\S{{0,60}} fa"
        rf"|{UNIT}Start request repeated",
        "start",
    ),
    Message(LogMessageKind.BROKE, r"Received shutdown signal during loading", "load_cut"),
)
