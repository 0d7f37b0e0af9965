"""What someone can do to a deployment. Nodes are named by their addresses."""

from collections.abc import Collection

from msgspec import Struct


class Action(Struct, frozen=True):
    node: str


class Die(Action, frozen=True):
    """A master crashes, and stays down."""


class Stop(Action, frozen=True):
    """It stays down for as long as Sentinel or the cluster takes to react."""


class StopAndStart(Stop, frozen=True):
    """A clean shutdown. It may be back at any time, before a failover or after it."""

    along_with: Collection[str] = ()  # the stopped nodes that may be back sooner


class Start(Action, frozen=True):
    pass


class Restart(Action, frozen=True):
    """A clean shutdown. It is back before any failover."""


class Promote(Action, frozen=True):
    pass


class TakeOver(Promote, frozen=True):
    """In a cluster, without a vote."""


class HandOver(Action, frozen=True):
    """A planned failover to this replica."""


class Connect(Action, frozen=True):
    """Its link to this master comes up."""

    master: str


class Follow(Connect, frozen=True):
    """It is told to replicate from this master."""

    in_file: bool = False


class Resync(Connect, frozen=True):
    """It is restarted without its files, and so gets a full sync."""


class Set(Action, frozen=True):
    """In its file, if the server takes no CONFIG."""

    name: str
    value: str
    memory: float = 0  # bytes more that it may then use
    size: int = 0  # the value in bytes, if it is one


class Run(Action, frozen=True):
    """A command that changes no role and no setting."""

    command: str
    forks: bool = False


class ResetSentinel(Action, frozen=True):
    group: str
    retired: frozenset[str]  # the nodes that it is meant to forget


class Expel(Action, frozen=True):
    """The other members of its cluster forget it."""
