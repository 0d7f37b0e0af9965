"""The types of the replies that are built as plain dictionaries. They only serve the schemas."""

from datetime import datetime
from typing import Any, Literal, get_type_hints

from msgspec import Struct, defstruct

from redismon.facts.events import Event
from redismon.facts.planned import Window
from redismon.output.post_mortem_types import ListedIncident
from redismon.report import result


def _part_of(kind: type[Struct], name: str, shared: str, **own: object) -> Any:
    """A type with the `shared` fields of `kind`, and those of its `own`."""
    hints = get_type_hints(kind)
    fields: dict[str, Any] = {field: hints[field] for field in shared.split()} | own
    return defstruct(name, list(fields.items()))


def _of(name: str, **fields: object) -> Any:
    return _part_of(Struct, name, "", **fields)


def _list(kind: Any) -> Any:
    return list[kind]


_NODE = _part_of(
    result.NodeReport,
    "Node",
    "deployment address role up version product condition ops_per_second write_bytes_per_second",
)
_LINK = _part_of(
    result.LinkReport,
    "Link",
    "deployment upstream replica state via lag_bytes lag_seconds buffer_bytes "
    "disconnect_in_seconds catch_up_in_seconds sync_done_in_seconds",
)
_FINDING = _part_of(
    result.Finding,
    "Finding",
    "id rule severity state standing deployment node replica summary evidence advice caused_by "
    "incident maintenance",
    started_at=datetime | None,
    ended_at=datetime | None,
    last_seen_at=datetime | None,
)
_WINDOW = _part_of(
    Window,
    "Window",
    "id node reason",
    deployment=str,
    started_at=datetime,
    ends_at=datetime,
    reserved=bool,
)
_EVENT = _part_of(
    Event,
    "Event",
    "kind replica setting old new",
    time=datetime,
    deployment=str,
    node=str | None,
    summary=str,
)

ERROR = _of("Error", error=str)
REPORT = _of(
    "Report",
    schema=Literal[1],
    status=result.Status,
    input_faults=list[str],
    nodes=_list(_NODE),
    links=_list(_LINK),
    failovers=list[result.Prediction],
    findings=_list(_FINDING),
    maintenance=_list(_WINDOW),
    unchecked=list[result.Unchecked],
    events=_list(_EVENT),
)
VERDICT = _part_of(
    result.StopVerdict,
    "Verdict",
    "safe reasons remedies notes unchecked successor",
    address=str | None,
    addresses=list[str],
    reason=str,
)
NO_VERDICT = _of("NoVerdict", safe=bool, reasons=list[str])
RESERVATION = _of("Reservation", **get_type_hints(VERDICT), maintenance=_list(_WINDOW), saved=bool)
WINDOWS = _of("Windows", maintenance=_list(_WINDOW))
CHANGED_WINDOWS = _of("ChangedWindows", maintenance=_list(_WINDOW), saved=bool)
FORGOTTEN = _of("Forgotten", deployment=str, node=str, saved=bool)
INCIDENTS = _of(
    "Incidents", incidents=list[ListedIncident], next_cursor=str | None, warning=str | None
)
EVENTS = _of("Events", events=_list(_EVENT), next_cursor=str | None)
