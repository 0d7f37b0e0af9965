"""How clients have fared at a server's door, and what a new connection met there."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from redismon.facts.streaks import Streak

DAY = 86400.0
NEARLY_FULL = 0.9  # of maxclients
# Monitors, replicas and the handshakes of client libraries send these, and go on if refused.
HOUSEKEEPING = frozenset(
    {"acl", "client", "command", "commandlog", "config", "info", "latency", "memory", "module"}
    | {"psync", "pubsub", "replconf", "role", "slowlog", "sync", "cluster|info", "cluster|nodes"}
)


def is_housekeeping(command: str) -> bool:
    return command in HOUSEKEEPING or command.partition("|")[0] in HOUSEKEEPING


class Fate(StrEnum):
    """What can happen to an application's client."""

    CONNECTED = "connected"
    LOGIN_REFUSED = "login_refused"
    LOGIN_NOT_EXPECTED = "login_not_expected"  # AUTH, where there is no password
    NOT_LOGGED_IN = "not_logged_in"
    DENIED = "denied"
    EVICTED = "evicted"
    OVER_QUERY_LIMIT = "over_query_limit"
    OVER_OUTPUT_LIMIT = "over_output_limit"
    KILLED = "killed"


CANNOT_CONNECT = "cannot_connect"  # which no counter shows
IN_THE_ACL_LOG = (Fate.LOGIN_REFUSED, Fate.DENIED)
LOGIN = "auth"
REASONS = (LOGIN, "command", "key", "channel", "database")


def count_since(slices: Sequence[Streak], time: float) -> int:
    return sum(each.count for each in slices if each.last > time)


class Denial(Struct, frozen=True, gc=False):
    """An entry of the ACL log."""

    reason: str
    command: str  # each of these is empty if it is not known, or must not be shown
    host: str
    user: str


def denials_in(answer: Mapping[str, str]) -> list[Denial]:
    """The commonest first."""
    rows = (name.split(" ", 3) for name in answer)
    return [Denial(*words) for words in rows if len(words) == 4 and words[0] in REASONS]


class Certificate(Struct, frozen=True, gc=False):
    """A server's TLS certificate, as one handshake showed it."""

    ends_at: float  # Unix time
    seen_at: float  # on the steady clock
    seconds_left_then: float

    def seconds_left(self, now: float) -> float:
        return self.seconds_left_then - (now - self.seen_at)
