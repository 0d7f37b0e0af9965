"""One target list. Faults raise ValueError, and repeat no target, which may hold a password."""

import msgspec
import yaml
from msgspec import Struct

from redismon.facts.quantities import MIB

LARGEST_LIST = 16 * MIB
DEEPEST = 8

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every value stays text
_SHAPE = "expected a list of groups, each with `targets` and optional `labels`"


class Group(Struct, frozen=True):
    targets: tuple[str, ...] | None = None
    labels: dict[str, str | int | float | bool | None] | None = None


def parse_list(text: str, is_json: bool) -> tuple[Group, ...]:
    if not text.strip():
        raise ValueError("is empty; write [] for a list with no targets")
    try:
        document = msgspec.json.decode(text) if is_json else _load_yaml(text)
    except (msgspec.DecodeError, yaml.YAMLError, RecursionError, UnicodeError):
        raise ValueError(f"is not valid {'JSON' if is_json else 'YAML'}, or is cut short") from None
    try:
        groups = msgspec.convert(document, tuple[Group, ...])
    except msgspec.ValidationError:
        raise ValueError(f"is not a target list: {_SHAPE}") from None
    if any(group.targets is None for group in groups):
        raise ValueError(f"is not a target list, or is cut short: {_SHAPE}")
    return groups


def _load_yaml(text: str) -> object:
    depth = 0
    # The loader recurses, and in C that ends in a crash rather than an error.
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise RecursionError
    return yaml.load(text, _Loader)
