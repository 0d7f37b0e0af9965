"""One target list. Faults raise ValueError, and repeat no target, which may hold a password."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from redismon.config.document import YamlNode
from redismon.config.loading import MAX_TARGETS
from redismon.errors import UserError
from redismon.facts.quantities import MIB
from redismon.inventory.json_lines import line_of_syntax_error, line_of_value

LARGEST_LIST = 16 * MIB
MOST_JSON_OBJECTS = 1_000_000  # each takes far more memory than its two bytes

_SHAPE = "expected a list of groups, each with `targets` and optional `labels`"


class TargetGroup(Struct, frozen=True):
    targets: tuple[str | None, ...] | None = None
    labels: dict[str, str | int | float | bool | None] | None = None


def parse_list(text: str, path: Path | None = None) -> tuple[TargetGroup, ...]:
    """It is JSON, unless the file's name says that it is YAML."""
    if not text.strip():
        raise ValueError("is empty; write [] for a list with no targets")
    if path is None or path.suffix.lower() == ".json":
        groups = _parse_json(text)
    else:
        groups = _parse_yaml(text, path)
    if sum(len(group.targets or ()) for group in groups) > MAX_TARGETS:
        raise ValueError(f"has more than {MAX_TARGETS:,} targets, which is the limit")
    return groups


def _parse_json(text: str) -> tuple[TargetGroup, ...]:
    if text.count("{") > MOST_JSON_OBJECTS:
        raise ValueError(f"is not a target list: it has more than {MOST_JSON_OBJECTS:,} objects")
    decode = partial(msgspec.json.decode, text)
    try:
        return _groups(decode, list[dict[str, Raw]], partial(line_of_value, text))
    except msgspec.DecodeError as error:
        line = line_of_syntax_error(text, str(error))
        said = re.search(r"malformed: (.*) \(byte", str(error))
        cause = said[1] if said else "it ends too soon"
        if re.match(r"\s*(//|/\*|#|```)", text.split("\n", line)[line - 1]):
            cause = "JSON allows no comment or Markdown fence"
        raise ValueError(f"is not valid JSON, or is incomplete, at line {line}: {cause}") from None
    except RecursionError:
        raise ValueError("is not a target list: its values are nested too deeply") from None


def _parse_yaml(text: str, path: Path) -> tuple[TargetGroup, ...]:
    """With the config's parser, for its limits on nesting and on what aliases expand to."""
    from redismon.config.syntax import parse_document

    try:
        root = parse_document(text, Path(path.name))
    except UserError as error:
        raise ValueError(f"is not valid YAML, or is incomplete ({error})") from None
    # The parser gives {} for a file without a value too.
    if root.value == {} and not re.search(r"(?m)^[^#\n]*\{", text):
        return ()
    convert = partial(msgspec.convert, _plain(root))
    return _groups(convert, list[dict[str, object]], partial(_line_of_node, root))


def _groups(
    decode: Callable[..., Any], only_keys: type, line_of: Callable[[Sequence[int | str]], int]
) -> tuple[TargetGroup, ...]:
    def wrong_shape(path: Sequence[int | str]) -> ValueError:
        return ValueError(
            f"is not a target list, or is incomplete, at line {line_of(path)}: {_SHAPE}"
        )

    try:
        groups: tuple[TargetGroup, ...] = decode(type=tuple[TargetGroup, ...] | None) or ()
    except msgspec.ValidationError as error:
        steps = re.findall(r"\[(\d+)\]|\.(\w+)", str(error).partition(" - at ")[2])
        raise wrong_shape([key or int(index) for index, key in steps]) from None
    if any(group.targets is None for group in groups):
        # A misspelt `targets` must not pass for a group without any.
        for index, keys in enumerate(decode(type=only_keys)):
            if "targets" not in keys and keys.keys() - {"labels"}:
                raise wrong_shape([index])
    return groups


def _plain(node: YamlNode) -> object:
    if isinstance(node.value, list):
        return [_plain(item) for item in node.value]
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return None if node.is_null else node.value


def _line_of_node(root: YamlNode, path: Sequence[int | str]) -> int:
    node: Any = root
    for step in path:
        node = node.value[step]
    return int(node.line)
