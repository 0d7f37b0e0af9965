"""What the core asks of the poller, and what the poller or a recording gives back."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from redismon.facts.clients import Certificate
from redismon.facts.planned import Retirement, Window


class FailureKind(StrEnum):
    REFUSED = "refused"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    DNS = "dns"
    CLOSED = "closed"
    BUSY = "busy"
    MAX_CLIENTS = "max_clients"
    AUTH = "auth"
    FORBIDDEN = "forbidden"
    TLS = "tls"
    PROTOCOL = "protocol"
    NOT_ALLOWED = "not_allowed"
    LOCAL = "local"  # the monitor's own fault, such as running out of file descriptors


_BLINDING = frozenset(
    {
        FailureKind.AUTH,
        FailureKind.FORBIDDEN,
        FailureKind.TLS,
        FailureKind.PROTOCOL,
        FailureKind.LOCAL,
    }
)


# Two of the reasons why a node is never polled.
NOT_A_TARGET = "not a target, and discovery is off"
BAD_ADDRESS = (
    "it announces an invalid address; fix its replica-announce-ip, cluster-announce-ip or "
    "`sentinel announce-ip`, or name it as a target"
)

PROTECTED_MODE = "protected mode refuses connections from this host"
_SHUTTING_OUT = frozenset(
    {
        FailureKind.REFUSED,
        FailureKind.TIMEOUT,
        FailureKind.UNREACHABLE,
        FailureKind.CLOSED,
        FailureKind.TLS,
    }
)

# A BUSY reply names the command that would end it.
BUSY_WITH = {
    "script": "busy running a script",
    "function": "busy running a function",
    "other": "busy running a script or module command",
}


class Failure(Struct, frozen=True):
    kind: FailureKind
    detail: str

    @property
    def blinds(self) -> bool:
        """The node may be well; it is the monitor that cannot read it."""
        return self.kind in _BLINDING

    @property
    def turns_clients_away(self) -> bool:
        """The server itself said that it cannot serve."""
        return self.kind in (FailureKind.BUSY, FailureKind.MAX_CLIENTS) or self == PAUSED

    @property
    def is_of_an_ended_certificate(self) -> bool:
        return self.kind is FailureKind.TLS and "its TLS certificate has expired" in self.detail


PAUSED = Failure(
    FailureKind.TIMEOUT, "it reads commands but runs none, as when paused by CLIENT PAUSE ALL"
)


class Trial(Struct, frozen=True):
    """A new connection that was tried beside the kept one."""

    time: float
    since: float  # when the first of the trials with this outcome was
    failure: Failure | None = None

    @property
    def is_shut_out(self) -> bool:
        """Whatever its password, so any client would be."""
        failure = self.failure
        return bool(failure and (failure.kind in _SHUTTING_OUT or failure.detail == PROTECTED_MODE))


class Scrape(Struct, frozen=True, omit_defaults=True):
    """One poll of one address. Times are on the steady clock."""

    address: str
    started: float
    finished: float
    # Text, whole numbers, None, and lists of them; or what parse/questions.py keeps of those.
    replies: dict[str, Any] = {}
    errors: dict[str, str] = {}
    failure: Failure | None = None
    new_connection: bool = False
    # What a host name resolved to, the address in use first.
    resolved: tuple[str, ...] = ()
    trial: Trial | None = None
    certificate: Certificate | None = None  # if there has just been a handshake
    # The polls since the last one that the core was given, which showed nothing new. It counts
    # this one too, if its round is not evaluated.
    skipped: int = 0
    skipped_views: int = 0

    def text(self, command: str) -> str | None:
        reply = self.replies.get(command)
        return reply if isinstance(reply, str) else None

    def has_sent(self, beginning: str | tuple[str, ...]) -> bool:
        return any(command.startswith(beginning) for command in (*self.replies, *self.errors))


class Waiting(Struct, frozen=True):
    """A poll that is still unanswered."""

    address: str
    started: float


class Resolution(Struct, frozen=True):
    """Every address behind a named target's host name."""

    address: str
    members: tuple[str, ...]


Observation = Scrape | Waiting | Resolution | Window | Retirement


class Origin(Struct, frozen=True):
    """How an address became known, which decides whether redismon may connect to it."""

    target: str | None = None  # the named target that it is, or that resolved to it
    mapped: bool = False
    loopback_ok: bool = False
    sentinel: bool = False
    server_name: str | None = None


class Poll(Struct, frozen=True, gc=False):
    address: str
    commands: tuple[str, ...]
    # The named target that this address stands for. Without one, the allow-list applies.
    target: str | None = None
    mapped: bool = False  # the user's address map gave it
    loopback_ok: bool = False
    sentinel: bool = False
    server_name: str | None = None
    # Worth a poll now rather than at the next interval: the node or a question about it is new.
    urgent: bool = False
    # Where the password may go: the address's host, or the IP addresses that its name must lead to.
    confirmed: tuple[str, ...] = ()
    awaits_confirmation: bool = False  # its upstream's next answer may bring one
    with_trial: bool = False
    known_users: frozenset[str] = frozenset()  # the names in the ACL log that may be kept
    # Something keeps coming back, and polls at a round interval might always hit it or miss it.
    off_beat: bool = False


Plan = dict[str, Poll]
