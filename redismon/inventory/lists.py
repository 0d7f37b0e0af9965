"""One target list. Faults raise ValueError, and repeat no target, which may hold a password."""

from pathlib import Path

import msgspec
from msgspec import Struct

from redismon.config.document import YamlNode
from redismon.config.loading import MAX_TARGETS
from redismon.errors import UserError
from redismon.facts.quantities import MIB

LARGEST_LIST = 16 * MIB

_SHAPE = "expected a list of groups, each with `targets` and optional `labels`"


class TargetGroup(Struct, frozen=True):
    targets: tuple[str, ...]
    labels: dict[str, str | int | float | bool | None] | None = None


def parse_list(text: str, path: Path | None = None) -> tuple[TargetGroup, ...]:
    """It is JSON, unless the file's name says that it is YAML."""
    if not text.strip():
        raise ValueError("is empty; write [] for a list with no targets")
    try:
        if path is None or path.suffix.lower() == ".json":
            groups = msgspec.json.decode(text, type=tuple[TargetGroup, ...])
        else:
            groups = msgspec.convert(_load_yaml(text, path), tuple[TargetGroup, ...])
    except msgspec.ValidationError:
        raise ValueError(f"is not a target list, or is incomplete: {_SHAPE}") from None
    except (msgspec.DecodeError, RecursionError):
        raise ValueError("is not valid JSON, or is incomplete") from None
    if sum(len(group.targets) for group in groups) > MAX_TARGETS:
        raise ValueError(f"has more than {MAX_TARGETS:,} targets, which is the limit")
    return groups


def _load_yaml(text: str, path: Path) -> object:
    """With the config's parser, for its limits on nesting and on what aliases expand to."""
    from redismon.config.syntax import parse_document

    try:
        return _plain(parse_document(text, Path(path.name)))
    except UserError as error:
        raise ValueError(f"is not valid YAML, or is incomplete ({error})") from None


def _plain(node: YamlNode) -> object:
    if isinstance(node.value, list):
        return [_plain(item) for item in node.value]
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return None if node.is_null and not node.value else node.value
