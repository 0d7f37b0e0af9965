"""Format 1's records, as docs/recordings.md describes them.

Every later release must open format 1. A field or a record type may be added, since readers skip
what they do not know. None may be renamed or change its meaning.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

FORMAT = 1

Time = Annotated[float, Meta(ge=0, le=1e11)]
RecordedName = Annotated[str, Meta(max_length=4096)]


class _Record(Struct, tag_field="type", omit_defaults=True):
    pass


class Header(_Record, tag="redismon-recording"):
    format: int
    made_by: str = ""
    version: str = ""


class StartRecord(_Record, tag="start"):
    deployment: RecordedName
    interval: Annotated[float, Meta(gt=0, le=1e6)]
    targets: Annotated[list[RecordedName], Meta(max_length=100_000)]
    leaving: Annotated[list[RecordedName], Meta(max_length=100_000)] = []
    tls: bool = False
    discover: bool = True
    labels: dict[str, str] = {}
    purpose: RecordedName = "store"
    zones: dict[str, tuple[RecordedName, ...]] = {}
    target_zones: dict[str, RecordedName] = {}
    # Under the keys of the configuration file, in seconds and bytes.
    discovery: dict[str, Any] = {}
    declared: dict[str, Any] = {}
    rules: dict[str, dict[str, Any]] = {}
    state: bytes | None = None
    state_format: int = 1


class PollFailure(Struct):
    kind: str
    detail: str


class PollTrial(Struct):
    time: Time
    failure: PollFailure | None = None


class PollCertificate(Struct):
    ends_at: Annotated[float, Meta(ge=-1e12, le=1e12)]
    seen_at: Time
    seconds_left: Annotated[float, Meta(ge=-1e12, le=1e12)]


class PollRecord(_Record, tag="poll"):
    deployment: RecordedName
    address: RecordedName
    started: Time
    finished: Time
    replies: dict[str, Any] = {}
    errors: dict[str, str] = {}
    failure: PollFailure | None = None
    new_connection: bool = False
    resolved: tuple[RecordedName, ...] = ()
    trial: PollTrial | None = None
    certificate: PollCertificate | None = None
    skipped: Annotated[int, Meta(ge=0, le=2**31)] = 0
    skipped_views: Annotated[int, Meta(ge=0, le=2**31)] = 0


class Unanswered(_Record, tag="unanswered"):
    deployment: RecordedName
    address: RecordedName
    started: Time


class Lookup(_Record, tag="lookup"):
    deployment: RecordedName
    address: RecordedName
    members: tuple[RecordedName, ...]


class WindowRecord(_Record, tag="maintenance"):
    deployment: RecordedName
    id: RecordedName
    started_at: Time
    ends_at: Time
    node: RecordedName | None = None
    reason: RecordedName = ""
    reserved: bool = False
    run_id: RecordedName | None = None


class Forget(_Record, tag="forget"):
    deployment: RecordedName
    address: RecordedName


class StepRecord(_Record, tag="step"):
    deployment: RecordedName
    clock: Time
    time: Time


class End(_Record, tag="end"):
    pass


Observed = PollRecord | Unanswered | Lookup | WindowRecord | Forget
AnyRecord = Header | StartRecord | Observed | StepRecord | End


class _Kind(Struct):
    type: str
    format: int | None = None


_KNOWN = {kind.__struct_config__.tag for kind in _Record.__subclasses__()}
_decoder: msgspec.json.Decoder[AnyRecord] = msgspec.json.Decoder(AnyRecord)


def encode(*records: AnyRecord) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def decode(line: bytes) -> AnyRecord | None:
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
