"""A YAML file as a tree of source text with line numbers."""

import re
from collections.abc import Container
from copy import copy
from pathlib import Path

from redismon.errors import UserError
from redismon.facts.text import printable


class YamlNode:
    """A scalar's text, a list or a mapping."""

    __slots__ = ("file", "hazard", "key", "line", "parent", "plain", "value", "weight")

    def __init__(
        self, file: Path, line: int, value: "str | list[YamlNode] | dict[str, YamlNode]"
    ) -> None:
        self.file = file
        self.line = line
        self.value = value
        self.parent: YamlNode | None = None
        self.key: str | int | None = None
        self.plain = False  # a scalar without quotes
        self.hazard: str | None = None  # why YAML may have dropped a part of what was typed
        self.weight = 1  # values in it, with aliases expanded

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in ("", "~", "null", "Null", "NULL")

    @property
    def path(self) -> str:
        above = self.parent.path if self.parent else ""
        if isinstance(self.key, int):
            return f"{above}[{self.key}]"
        return above if self.key is None else f"{above}.{_shown(self.key)}".removeprefix(".")

    def without(self, keys: Container[str]) -> "YamlNode":
        node = copy(self)
        if isinstance(self.value, dict):
            node.value = {key: child for key, child in self.value.items() if key not in keys}
        return node

    def error(self, message: str) -> UserError:
        parts = (f"{self.file}:{self.line}", self.path, message)
        return UserError(printable(": ".join(part for part in parts if part)))


def _shown(key: str) -> str:
    """A slip such as `password:secret` or a URL can put a secret into a key."""
    if "@" in key or "://" in key:
        return "..."
    return printable(
        re.sub(r"(?is)((?:pass|pw|auth|token|secret|key(?=:))\w*)\W.*", r"\1...", key[:100]), 60
    )
