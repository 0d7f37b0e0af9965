"""What a healthy server logs as a warning, and lines that only accompany a known fault."""

from redismon.explain.messages.kinds import MASTER as _M
from redismon.explain.messages.kinds import REPLICA as _R
from redismon.explain.messages.kinds import LogMessageKind, Message

_PATTERNS = (
    # Starting and stopping
    r"\w{1,10} version=|Configuration loaded|Warning: [Nn]o config file|Reading config from stdin",
    r"WARNING:? (?:[Oo]vercommit_memory|Memory overcommit|[Yy]ou have Transparent|The TCP backlog)",
    r"WARNING:? (?:supervised by|Changing databases number|\w{1,10} does not require auth)",
    r"You requested maxclients|\w{1,10} can't set maximum open files|Current maximum open files",
    r"Warning: 32 bit instance|Not listening to IPv|Failed to write PID file",
    r"(?:systemd|upstart) supervision|Warning: Failed to configure LOCALE",
    r"There is a module fork child|fork operation complete",
    r"RDB file was saved with checksum disabled|Done loading RDB|Sentinel runid is",
    r"!!! Warning: short read while loading|AOF was enabled but",
    r"A key '__redis__compare_helper' was added",
    r"Supervised by systemd|Unable to (?:read|write) oom_score_adj|Error removing the unix socket",
    r"Unable to reclaim (?:page )?cache|AOF reopen, just ignore|IO thread\(tid:\d{1,20}\) termin",
    r"Warning, detected child with unmatched pid|Errorstats stopped adding|Current errors code",
    # The rest of a bug report
    r"-{20}|!!! Software Failure|--- STACK TRACE|Accessing address|\(forcing SIGSEGV",
    r"==> |Failed assertion: |Crashed running the instr",
    # Replication
    f"Setting secondary replication ID|{_M} replication ID changed|Failover request received",
    r"Diskless rdb transfer, done reading|Skipping diskless-load",
    f"{_R} \\S{{1,300}} correctly received|Latest backlog is|Next failover delay",
    r"\d{1,4} of \d{1,4} replicas are in sync",
    r"FAILOVER requested to|Background (?:RDB )?transfer terminated with succ",
    # A cluster
    r"Ignoring FAIL message from unknown node",
    r"configEpoch (?:set to|updated|collision)|New configEpoch set|IP address for this node",
    r"Start of election delayed|Starting a failover election",
    r"Failover auth (?:granted|denied)|Currently unable to failover: Waiting the delay",
    r"(?:Manual|Forced) failover (?:user request|requested)|Received replication offset for pau",
    f"All {_M} replication stream processed|{_R} rank updated|Migrating to orphaned",
    r"Discarding UPDATE message about myself|\[WARNING\] The following slots are open",
    # Sentinel
    r"(?:<lua> )?Unable to determine 'lua-enable-insecure-api'",
    r"\+(?:new-epoch|set|config-update-from|selected-slave|failover-(?:end|state-[a-z-]{1,30})) ",
    r"Executing user requested FAILOVER|wait(?:pid|3)\(\) returned a pid",
)

MESSAGES = tuple(Message(LogMessageKind.HARMLESS, pattern) for pattern in _PATTERNS)
