"""A fault that the text reports, and whose end it may report too."""

from typing import Literal

from msgspec import Struct

from redismon.explain.diagnoses.row import LoggedCause
from redismon.explain.faults.row import FaultKind
from redismon.explain.provenance import Lines, Speaker
from redismon.facts.info import Info
from redismon.facts.sample import Role

Recovery = Literal["recovered", "restarted"]


class LoggedFault(Struct, frozen=True):
    kind: FaultKind
    about: str | None = None  # the member, group, address or name that it concerns
    cause: LoggedCause | None = None
    lines: Lines = Lines()
    speaker: Speaker = Speaker()
    recovery: Recovery | None = None
    count: int | None = None  # of votes, lost peers or slots
    bytes: int | None = None
    target: str | None = None  # the address of the node that is down
    group: str | None = None  # its name alone, where `about` says more
    is_a_reply: bool = False  # a client reports it, and may not say from which server
    role: Role | None = None
    info: Info | None = None  # if it is from a reply to INFO
