"""What an operator has announced, or asks about."""

from collections.abc import Mapping

from msgspec import Struct


class Window(Struct, frozen=True):
    """Planned work. Given again under its id, it replaces the earlier one."""

    id: str
    node: str | None  # None: the whole deployment
    reason: str
    started_at: float  # Unix time
    ends_at: float
    via: str | None = None  # the proxy or the name by which the operator gave the node
    # The gate has allowed the node's stop, and counts it as stopped while the window is open.
    is_reserved: bool = False
    run_id: str | None = None  # of the process that is to stop


class Retirement(Struct, frozen=True):
    """A node is gone on purpose."""

    address: str


class StopQuestion(Struct, frozen=True):
    """May all of these stop together?"""

    nodes: tuple[str, ...] = ()  # addresses, or the run ids of servers
    hosts: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    for_good: bool = False  # if not, they start again
    spellings: Mapping[str, tuple[str, ...]] = {}  # of its nodes and hosts, as far as looked up
