"""Counters that are normally still, and the runs of polls in which they have risen."""

from enum import StrEnum

from msgspec import Struct


class Tally(StrEnum):
    # Error replies, by their first word.
    ERR = "ERR"
    OOM = "OOM"
    NOREPLICAS = "NOREPLICAS"
    READONLY = "READONLY"
    NOAUTH = "NOAUTH"
    WRONGPASS = "WRONGPASS"
    NOPERM = "NOPERM"
    NOMASTERLINK = "NOMASTERLINK"
    CLUSTERDOWN = "CLUSTERDOWN"
    NOSCRIPT = "NOSCRIPT"

    REJECTED_CONNECTIONS = "rejected_connections"
    LOGINS = "logins"
    FAILED_LOGINS = "failed_logins"
    REFUSED_HANDSHAKES = "refused_handshakes"  # REPLCONF, which only replicas send
    REFUSED_PUBSUB = "refused_pubsub"  # PUBLISH and SUBSCRIBE
    MISSING_FUNCTION = "missing_function"


# Any break ends their streaks; see tracking/lasting_errors.py.
UNBROKEN = (Tally.ERR, Tally.CLUSTERDOWN, Tally.NOSCRIPT, Tally.MISSING_FUNCTION)


class Streak(Struct, frozen=True, gc=False):
    first: float  # the polls that first and last showed a rise
    last: float
    count: int
    breaks: float = 0.0  # the seconds between its bursts

    @property
    def seconds(self) -> float:
        return self.last - self.first
