"""Format 1's records, as docs/recordings.md describes them.

Every later release must open format 1. A field or a record type may be added, since readers skip
what they do not know. None may be renamed or change its meaning.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

FORMAT = 1

Time = Annotated[float, Meta(ge=0, le=1e11)]
Name = Annotated[str, Meta(max_length=4096)]


class _Record(Struct, tag_field="type", omit_defaults=True):
    pass


class Header(_Record, tag="redismon-recording"):
    format: int
    made_by: str = ""
    version: str = ""


class Start(_Record, tag="start"):
    deployment: Name
    interval: Annotated[float, Meta(gt=0, le=1e6)]
    targets: Annotated[list[Name], Meta(max_length=100_000)]
    tls: bool = False
    discover: bool = True
    labels: dict[str, str] = {}
    # Under the keys of the configuration file, in seconds and bytes.
    discovery: dict[str, Any] = {}
    declared: dict[str, Any] = {}
    rules: dict[str, dict[str, Any]] = {}
    state: bytes | None = None
    state_format: int = 1


class PollFailure(Struct):
    kind: str
    detail: str


class PollRecord(_Record, tag="poll"):
    deployment: Name
    address: Name
    started: Time
    finished: Time
    replies: dict[str, Any] = {}
    errors: dict[str, str] = {}
    failure: PollFailure | None = None
    new_connection: bool = False
    resolved: tuple[Name, ...] = ()


class Unanswered(_Record, tag="unanswered"):
    deployment: Name
    address: Name
    started: Time


class Lookup(_Record, tag="lookup"):
    deployment: Name
    address: Name
    members: tuple[Name, ...]


class WindowRecord(_Record, tag="maintenance"):
    deployment: Name
    id: Name
    started_at: Time
    ends_at: Time
    node: Name | None = None
    reason: Name = ""


class Forget(_Record, tag="forget"):
    deployment: Name
    address: Name


class Step(_Record, tag="step"):
    deployment: Name
    clock: Time
    time: Time


class End(_Record, tag="end"):
    pass


Observed = PollRecord | Unanswered | Lookup | WindowRecord | Forget
Record = Header | Start | Observed | Step | End


class _Kind(Struct):
    type: str
    format: int | None = None


_KNOWN = {kind.__struct_config__.tag for kind in _Record.__subclasses__()}
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def encode(*records: Record) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def decode(line: bytes) -> Record | None:
    """None for a type that a later release has added. Raises ValueError for damage."""
    try:
        try:
            return _decoder.decode(line)
        except msgspec.ValidationError:
            kind = msgspec.json.decode(line, type=_Kind)
            if kind.type == Header.__struct_config__.tag and kind.format is not None:
                return Header(kind.format)  # the rest of a later format's header may differ
            if kind.type in _KNOWN:
                raise
            return None
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(str(error)) from None
