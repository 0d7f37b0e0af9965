"""Parts of sentences that several rules use."""

from redismon.report.units import format_bytes, format_seconds
from redismon.snapshot.memory import Limit
from redismon.snapshot.node import Node

DO_NOT_PROMOTE = "Do not promote it: it does not have the writes made since then."
BUS_PORT = "bus port, which is the client port plus 10000 unless cluster-port sets it"
INSTANT = 0.05  # log lines without a time all seem to be of one moment


def opening(name: str) -> str:
    """A node's name at the start of a sentence. An address keeps its spelling."""
    return name[0].upper() + name[1:] if " " in name else name


def over(seconds: float | None, node: Node) -> str:
    """The time that a series of the node's events took."""
    if node.events_within is not None:
        return f" within {format_seconds(node.events_within)}"
    return f" in {format_seconds(seconds)}" if seconds and seconds >= INSTANT else ""


def describe_memory_limit(limit: Limit) -> str:
    size = format_bytes(limit.size)
    if limit.kind == "host":
        return f"the host's memory of {size}"
    return f"its {limit.kind.replace('_', ' ')} of {size}"


def command_name(name: str) -> str:
    """As INFO COMMANDSTATS spells it: `cluster|slots`."""
    return name.replace("|", " ").upper()
