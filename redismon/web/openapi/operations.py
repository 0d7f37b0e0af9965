"""What each route takes and gives. A test holds this against the router and the real replies."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from redismon.output.post_mortem_types import IncidentStory
from redismon.output.targets import ScrapeTarget
from redismon.report.review import Review
from redismon.web.admin import Place, StartRequest, StopRequest
from redismon.web.openapi import replies
from redismon.web.openapi.replies import ERROR, NO_VERDICT, RESERVATION, VERDICT
from redismon.web.post_mortem.query import LARGEST_LIMIT

HTML, TEXT = "text/html", "text/plain"
Parameters = Mapping[str, tuple[object, str]]  # the type and the meaning of each


class Operation(Struct, frozen=True):
    path: str
    summary: str
    # By status: a JSON reply's type, a tuple of such types, or the media type of a text.
    replies: Mapping[int, Any]
    query: Parameters = {}
    body: type | None = None  # with one, it is a POST that needs the admin token


def _each(*statuses: int, kind: object = ERROR) -> dict[int, object]:
    return dict.fromkeys(statuses, kind)


_DEPLOYMENTS: Parameters = {"deployment": (list[str], "Only these deployments.")}
_SINCE: Parameters = {"since": (str, "A duration such as 24h, or an ISO 8601 time.")}
_PERIOD: Parameters = {**_SINCE, **_DEPLOYMENTS}
_PAGING: Parameters = {
    **_SINCE,
    "deployment": (str, "Only this deployment."),
    "limit": (Annotated[int, Meta(ge=1, le=LARGEST_LIMIT)], "The most entries in one answer."),
    "cursor": (str, "The next_cursor of the previous answer."),
}
_SEARCH: Parameters = {**_PAGING, "q": (str, "Words to search for.")}
_STOP: Parameters = {
    "node": (list[str], "Nodes, by address."),
    "run_id": (list[str], "Nodes, by run id."),
    "host": (list[str], "Every node on these hosts."),
    "zone": (list[str], "Every node in these zones."),
    "for_good": (bool, "The nodes will not start again."),
}
_REFUSED_CHANGE = _each(400, 404, 409, 503)

OPERATIONS = (
    Operation(
        "/api/v1/report", "The present report", {200: replies.REPORT, 404: ERROR}, _DEPLOYMENTS
    ),
    Operation(
        "/api/v1/check",
        "The report for `check --url`. Its form may change in any release",
        {200: dict[str, Any], **_each(404, 503)},
        _DEPLOYMENTS,
    ),
    Operation(
        "/api/v1/targets",
        "The nodes and their roles, for Prometheus's HTTP service discovery",
        {200: list[ScrapeTarget], **_each(404, 503)},
        _DEPLOYMENTS,
    ),
    Operation(
        "/api/v1/can-stop",
        "Whether these nodes can be stopped together. Only 200 is a yes",
        {200: VERDICT, 400: NO_VERDICT, 404: VERDICT, 503: (VERDICT, NO_VERDICT)},
        _STOP,
    ),
    Operation(
        "/api/v1/stops",
        "Ask whether nodes can be stopped, and on a yes reserve the stop",
        {200: RESERVATION, **_REFUSED_CHANGE, **_each(404, 503, kind=(RESERVATION, ERROR))},
        body=StopRequest,
    ),
    Operation("/api/v1/maintenance", "The open maintenance windows", {200: replies.WINDOWS}),
    Operation(
        "/api/v1/maintenance/start",
        "Open a maintenance window",
        {200: replies.CHANGED_WINDOWS, **_REFUSED_CHANGE},
        body=StartRequest,
    ),
    Operation(
        "/api/v1/maintenance/end",
        "End maintenance windows",
        {200: replies.CHANGED_WINDOWS, **_REFUSED_CHANGE},
        body=Place,
    ),
    Operation(
        "/api/v1/forget",
        "Forget a node that has left",
        {200: replies.FORGOTTEN, **_REFUSED_CHANGE},
        body=Place,
    ),
    Operation(
        "/api/v1/incidents",
        "Incidents, newest first",
        {200: replies.INCIDENTS, **_each(400, 404, 503)},
        _SEARCH,
    ),
    Operation("/api/v1/incidents/{id}", "One incident", {200: IncidentStory, **_each(404, 503)}),
    Operation(
        "/api/v1/events",
        "Events, newest first",
        {200: replies.EVENTS, **_each(400, 404, 503)},
        _PAGING,
    ),
    Operation(
        "/api/v1/review",
        "What replication delivered in a period, and what to fix first",
        {200: Review, **_each(400, 404)},
        _PERIOD,
    ),
    Operation("/api/v1/openapi.json", "This document", {200: dict[str, Any]}),
    Operation("/metrics", "The metrics, in Prometheus's text format", {200: TEXT}),
    Operation("/healthz", "Whether polling makes progress", {200: TEXT, 503: TEXT}),
    Operation("/readyz", "Whether the first polls are done", {200: TEXT, 503: TEXT}),
    Operation("/", "The status page", {200: HTML}),
    Operation("/incidents", "The list of incidents", _each(200, 400, 404, kind=HTML), _SEARCH),
    Operation("/incidents/{id}.md", "An incident as Markdown", _each(200, 404, 503, kind=TEXT)),
    Operation("/incidents/{id}", "An incident's post-mortem", _each(200, 404, 503, kind=HTML)),
    Operation("/review", "The review as HTML", _each(200, 400, 404, kind=HTML), _PERIOD),
    Operation("/runbook", "The list of rules", {200: HTML}),
    Operation("/runbook/{rule}", "A rule's entry in the runbook", {200: HTML, 404: HTML}),
)
