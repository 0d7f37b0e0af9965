"""Makes one fault of what several replies and a log say about one server."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from redismon.explain.faults import FAULTS
from redismon.explain.logged_fault import LoggedFault

MOST_JOINED = 500
_REASONS = {kind: row.is_reason_for for kind, row in FAULTS.items() if row.is_reason_for}
_JOINABLE = {*_REASONS, *_REASONS.values(), *(kind for kind in FAULTS if FAULTS[kind].info)}


def joined(faults: Iterable[LoggedFault]) -> list[LoggedFault]:
    parts: list[LoggedFault] = []
    others: list[LoggedFault] = []
    for fault in faults:
        may_join = fault.kind in _JOINABLE and not fault.recovery and len(parts) < MOST_JOINED
        (parts if may_join else others).append(fault)
    return [*_join(_join(parts, _is_echo), _is_reason), *others]


def _is_echo(part: LoggedFault, whole: LoggedFault) -> bool:
    """INFO, or a client's error, repeats that the server cannot save."""
    says_no_more = not (part.cause or part.lines.stated or part.speaker.log)
    is_alike = part.kind == whole.kind and FAULTS[part.kind].info is not None
    return is_alike and says_no_more and not (part.info and whole.info)


def _is_reason(part: LoggedFault, whole: LoggedFault) -> bool:
    agrees = whole.cause in (None, part.cause) and whole.about in (None, part.about)
    return _REASONS.get(part.kind) == whole.kind and agrees


def _join(
    faults: list[LoggedFault], belongs: Callable[[LoggedFault, LoggedFault], bool]
) -> list[LoggedFault]:
    kept = dict(enumerate(faults))
    for index in range(len(faults)):
        part = kept[index]
        wholes = [
            (at, whole)
            for at, whole in kept.items()
            if at != index
            and belongs(part, whole)
            and part.speaker.may_be(whole.speaker)
            and part.lines.period.is_near(whole.lines.period)
        ]
        wholes = [(at, whole) for at, whole in wholes if whole.speaker.log] or wholes
        # If it could be part of the faults of two servers, it is part of neither.
        if len({whole.speaker for _, whole in wholes}) == 1:
            at, whole = wholes[0]
            kept[at] = _merged(whole, kept.pop(index))
    return list(kept.values())


def _merged(whole: LoggedFault, part: LoggedFault) -> LoggedFault:
    lines, speaker = whole.lines, whole.speaker
    return replace(
        whole,
        about=whole.about or part.about,
        cause=whole.cause or part.cause,
        lines=replace(
            lines,
            quotes=[*lines.quotes, *part.lines.quotes],
            stated=lines.stated or part.lines.stated,
        ),
        speaker=replace(speaker, address=speaker.address or part.speaker.address),
        role=(part.info and part.role) or whole.role or part.role,
        info=whole.info or part.info,
    )
