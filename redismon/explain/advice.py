"""The causes that a log can name for a broken link, and their cures."""

from msgspec import Struct

from redismon.rules.advice.cures import SLOW_THE_WRITES

DO_NOT_PROMOTE = "Do not promote it: it lacks the writes made since."
READ_BOTH_LOGS = "Paste the other end's log of the same minutes too; it may name the cause."
BUFFER_CURE = (
    "If the link is slower than the writes, no buffer size helps: compress it or give it more "
    "bandwidth. If it fills only in a burst or a full sync, raise client-output-buffer-limit for "
    "replicas to hold the writes of a whole sync, memory permitting.",
    "`redismon check` on the master measures both rates and computes the sizes.",
    SLOW_THE_WRITES,
)


class Cause(Struct, frozen=True):
    reason: str
    advice: tuple[str, ...]
    # Follows from other faults, so it gives way to any that the log also names.
    vague: bool = False


CAUSES = {
    "network": Cause(
        "the master cannot be reached",
        ("Check that the master runs, then the network, firewall, TLS or tunnel on the way.",),
    ),
    "silence": Cause(
        "nothing came from the master within repl-timeout",
        ("Look for a blocked master, or a firewall or NAT that drops the connection's packets.",),
    ),
    "orphan": Cause(
        "the upstream is a replica that has itself lost its master",
        ("Mend the upstream's own link, or point this replica at the real master.",),
    ),
    "loading": Cause(
        "the master is still loading its data", ("It connects by itself once loading ends.",)
    ),
    "auth": Cause(
        "the master refuses its credentials",
        ("Check masterauth and masteruser on the replica, and that user's ACL on the master.",),
    ),
    "refusal": Cause(
        "the master answers with an error", ("The quoted reply says what it objects to.",)
    ),
    "format": Cause(
        "the replica cannot read the master's RDB format, so it is too old for that master",
        ("Upgrade the replica to at least the master's version.",),
    ),
    "timeout": Cause(
        "one end gave up after repl-timeout",
        (
            "If a full sync takes longer than repl-timeout, raise it on both ends; it costs no "
            "memory. Otherwise look for a blocked server or lost packets.",
        ),
    ),
    "cut": Cause(
        "the connection was closed during the transfer",
        ("Look in the master's log for 'output buffer limits' or 'timedout'.",),
        vague=True,
    ),
    "load": Cause(
        "the snapshot could not be loaded",
        ("Check the replica's memory and version, and whether the master cut the transfer.",),
        vague=True,
    ),
    "disk": Cause(
        "the replica cannot write the snapshot to its disk",
        ("Check the free space and permissions of the replica's `dir`.",),
    ),
    "crash": Cause(
        "the replica keeps restarting",
        (
            "Find out why it dies. Too little memory for the snapshot, and a liveness probe that "
            "fails while it loads, are the usual causes.",
        ),
    ),
    "buffer": Cause("its output buffer passed the limit", BUFFER_CURE),
    "backlog": Cause(
        "the backlog no longer held what it had missed",
        ("Raise repl-backlog-size to cover a minute of writes, and find what breaks the link.",),
        vague=True,
    ),
}
