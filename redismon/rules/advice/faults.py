"""The causes that a log can name for a broken link, and their cures."""

from redismon.facts.logged import LinkFault
from redismon.rules.advice.cures import SLOW_THE_WRITES

_READ_THE_LOGS = "Paste the logs of both ends, of the same minutes; one may name the cause."
BUFFER_CURE = (
    "If the link is slower than the writes, no buffer size helps: compress it or give it more "
    "bandwidth. If it fills only in a burst or a full sync, raise client-output-buffer-limit for "
    "replicas to hold the writes of a whole sync, memory permitting.",
    "`redismon check` on the master measures both rates and computes the sizes.",
    SLOW_THE_WRITES,
)
_FAULTS: dict[LinkFault, tuple[str, tuple[str, ...]]] = {
    "network": (
        "the master cannot be reached",
        ("Check that the master runs, then the network, firewall, TLS or tunnel on the way.",),
    ),
    "silence": (
        "nothing came from the master within repl-timeout",
        ("Look for a blocked master, or a firewall or NAT that drops the connection's packets.",),
    ),
    "orphan": (
        "the upstream is a replica that has itself lost its master",
        ("Fix the upstream's own link, or point this replica at the real master.",),
    ),
    "loading": (
        "the master is still loading its data",
        ("It connects by itself once loading ends.",),
    ),
    "auth": (
        "the master refuses its credentials",
        ("Check masterauth and masteruser on the replica, and that user's ACL on the master.",),
    ),
    "refusal": ("the master answers with an error", ("The quoted reply says what it objects to.",)),
    "format": (
        "the replica cannot read the master's RDB format, so it is too old for that master",
        ("Upgrade the replica to at least the master's version.",),
    ),
    "timeout": (
        "one end gave up after repl-timeout",
        (
            "If a full sync takes longer than repl-timeout, raise it on both ends; it costs no "
            "memory. Otherwise look for a blocked server or lost packets.",
        ),
    ),
    "cut": (
        "the connection was closed during the transfer",
        ("Look in the master's log for 'output buffer limits' or 'timedout'.",),
    ),
    "load": (
        "the snapshot could not be loaded",
        ("Check the replica's memory and version, and whether the master cut the transfer.",),
    ),
    "disk": (
        "the replica cannot write the snapshot to its disk",
        ("Check the free space and permissions of the replica's `dir`.",),
    ),
    "crash": (
        "the replica keeps restarting",
        (
            "Find out why it dies. Too little memory for the snapshot, and a liveness probe that "
            "fails while it loads, are the usual causes.",
        ),
    ),
    "buffer": ("its output buffer passed the limit", BUFFER_CURE),
    "backlog": (
        "the backlog no longer held what it had missed",
        ("Raise repl-backlog-size to cover a minute of writes, and find what breaks the link.",),
    ),
}


def reason_for(fault: LinkFault | None) -> str:
    """It ends a sentence."""
    return f": {_FAULTS[fault][0]}" if fault else ""


def cure_for(fault: LinkFault | None) -> tuple[str, ...]:
    return _FAULTS[fault][1] if fault else (_READ_THE_LOGS,)
