"""What an operator has announced."""

from msgspec import Struct


class Window(Struct, frozen=True):
    """Planned work. Given again under its id, it replaces the earlier one."""

    id: str
    node: str | None  # None: the whole deployment
    reason: str
    started_at: float  # Unix time
    ends_at: float
    via: str | None = None  # the proxy or the name by which the operator gave the node


class Retirement(Struct, frozen=True):
    """A node is gone on purpose."""

    address: str
