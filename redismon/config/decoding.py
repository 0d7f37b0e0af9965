"""Turns a document's nodes into msgspec Structs, guided by their annotations.

Beside the usual types, `Meta(extra=...)` may hold:

    unit    "duration", "size" or "ratio"
    parse   a function from a scalar's text to the value, which raises ValueError
    path    true: `parse` gets a Path, resolved against the file's directory
    secret  true: refuse text that YAML may have cut short
    decode  a function from the YamlNode to the value

A key without a value counts as absent, except with `secret` or `decode`.
A YamlNode field is passed through. A ValueError from `__post_init__` is shown at the mapping.
"""

import os
import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, inspect, structs

from redismon.config import quantities
from redismon.config.document import YamlNode

StructT = TypeVar("StructT", bound=Struct)

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
_UNITS: dict[str, Callable[[str], Any]] = {
    "duration": quantities.parse_duration,
    "size": quantities.parse_size,
    "ratio": quantities.parse_ratio,
}
_SCALARS: dict[type, Callable[[str], Any]] = {
    inspect.StrType: str,
    inspect.BoolType: quantities.parse_boolean,
    inspect.IntType: quantities.parse_integer,
    inspect.FloatType: quantities.parse_number,
}


def decode(node: YamlNode, cls: type[StructT], base: StructT | None = None) -> StructT:
    """The Struct. Keys that the node leaves out come from `base`, else from the defaults."""
    fields = fields_of(cls)
    values = {}
    for key, child in known_entries(node, fields).items():
        field = fields[key]
        extra = unwrap(field.type)[1]
        if not child.is_null or "secret" in extra or "decode" in extra:
            values[field.name] = _value(child, field.type)
    try:
        if base is not None:
            return cls(**structs.asdict(base) | values)
        for key, field in fields.items():
            if field.required and field.name not in values:
                raise ValueError(f"the key `{key}` is required")
        return cls(**values)
    except ValueError as error:
        raise node.error(str(error)) from None


@cache
def fields_of(cls: type[Struct]) -> dict[str, inspect.Field]:
    """Those that a user can write."""
    info = inspect.type_info(cls)
    assert isinstance(info, inspect.StructType)
    written = (field for field in info.fields if not _is_derived(field.type))
    return {field.encode_name: field for field in written}


def _is_derived(info: inspect.Type) -> bool:
    return isinstance(info, inspect.Metadata) and "is_derived" in (info.extra or {})


def unwrap(info: inspect.Type) -> tuple[inspect.Type, Mapping[str, Any]]:
    """The type without `| None` and `Annotated`, and its extras."""
    if isinstance(info, inspect.UnionType):
        (info,) = (member for member in info.types if not isinstance(member, inspect.NoneType))
    if isinstance(info, inspect.Metadata):
        return info.type, info.extra or {}
    return info, {}


def entries_of(node: YamlNode) -> dict[str, YamlNode]:
    if node.is_null:
        return {}
    if isinstance(node.value, list):
        raise node.error("expected `key: value` entries, not a list")
    if isinstance(node.value, str):
        raise node.error("expected `key: value` entries, with a space after each colon")
    return node.value


def known_entries(node: YamlNode, known: Collection[str], noun: str = "key") -> dict[str, YamlNode]:
    entries = entries_of(node)
    for key, child in entries.items():
        if key in known:
            continue
        if key[:1].isspace():
            raise child.error("the line is indented with non-breaking spaces; use ordinary spaces")
        if nearest := get_close_matches(key[:100].lower(), known, n=1):
            raise child.error(f"unknown {noun}; did you mean `{nearest[0]}`?")
        raise child.error(f"unknown {noun}; expected one of {', '.join(known)}")
    return entries


def items_of(node: YamlNode) -> list[YamlNode]:
    """A single item may stand for a list."""
    return node.value if isinstance(node.value, list) else [] if node.is_null else [node]


def text_of(node: YamlNode, *, secret: bool = False) -> str:
    """A scalar's text, with variables expanded."""
    if not isinstance(node.value, str):
        raise node.error("expected a single value; if this is text, put it in single quotes")
    if secret and node.hazard and not _VARIABLE.fullmatch(node.value):
        raise node.error(node.hazard)
    if node.is_null:
        raise node.error("the key has no value; remove it, or put the value in single quotes")
    if re.fullmatch("[\u2018\u201c].*[\u2019\u201d]", node.value) and node.plain:
        raise node.error("the value is in typographic quotes; use straight quotes")

    def expand(match: re.Match[str]) -> str:
        if match[0] == "$${":
            return "${"
        if not match[1]:
            raise node.error("expected ${NAME} after ${; write $${ for a literal ${")
        if match[1] not in os.environ:
            raise node.error(f"the environment variable {match[1]} is not set")
        return os.environ[match[1]]

    text = _VARIABLE.sub(expand, node.value)
    if re.search("[\0\ud800-\udfff]", text):
        raise node.error("the value contains a NUL character, or bytes that are not UTF-8")
    return text


def _value(node: YamlNode, annotated: inspect.Type) -> Any:
    info, extra = unwrap(annotated)
    try:
        if "decode" in extra:
            return extra["decode"](node)
        if "parse" in extra:
            text = text_of(node, secret=extra.get("secret", False))
            return extra["parse"](_path(text, node) if extra.get("path") else text)
        match info:
            case inspect.CustomType() if info.cls is YamlNode:
                return node
            case inspect.StructType():
                return decode(node, info.cls)
            case inspect.VarTupleType():
                return tuple(_value(item, info.item_type) for item in items_of(node))
            case inspect.DictType():
                return _mapping(node, info)
            case inspect.LiteralType():
                return _choice(text_of(node), info.values)
            case inspect.EnumType():
                return _choice(text_of(node), tuple(info.cls))
        parse = _UNITS[extra["unit"]] if "unit" in extra else _SCALARS[type(info)]
        return _within_bounds(parse(text_of(node)), info)
    except ValueError as error:
        raise node.error(str(error)) from None


def _mapping(node: YamlNode, info: inspect.DictType) -> dict[str, Any]:
    parse_key = unwrap(info.key_type)[1].get("parse", str)
    mapping = {}
    for text, child in entries_of(node).items():
        try:
            key = parse_key(text)
        except ValueError as error:
            raise child.error(str(error)) from None
        if key in mapping:
            raise child.error("this is a duplicate key; it is given above in another spelling")
        mapping[key] = _value(child, info.value_type)
    return mapping


def _path(text: str, node: YamlNode) -> Path:
    if not text:
        raise ValueError("the path is empty")
    if "\n" in text.strip():
        raise ValueError("expected the path of a file, not its content")
    if re.match(r"\s*\w+://", text):
        raise ValueError("expected a path, not the URL")
    return node.file.absolute().parent / os.path.expanduser(text.strip())


def _choice(text: str, choices: tuple[Any, ...]) -> Any:
    for choice in choices:
        if str(choice).lower() == text.strip().lower():
            return choice
    raise ValueError(f"expected one of {', '.join(map(str, choices))}")


def _within_bounds(value: Any, info: inspect.Type) -> Any:
    if isinstance(info, inspect.IntType | inspect.FloatType):
        if info.ge is not None and value < info.ge:
            raise ValueError(f"the value must be at least {info.ge}")
        if info.gt is not None and value <= info.gt:
            raise ValueError(f"the value must be more than {info.gt}")
        if info.le is not None and value > info.le:
            raise ValueError(f"the value must be at most {info.le}")
        if info.lt is not None and value >= info.lt:
            raise ValueError(f"the value must be less than {info.lt}")
    return value
