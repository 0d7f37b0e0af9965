"""A log line for each failover, restart, sync, changed link or setting, and planned work."""

import logging
from collections.abc import Iterable

from redismon.facts.events import Event
from redismon.output.wording import describe_event

log = logging.getLogger(__name__)


def log_events(deployment: str, events: Iterable[Event]) -> None:
    for event in events:
        fields = {
            "event": event.kind.value,
            "deployment": deployment,
            "node": event.node or None,
            "replica": event.replica,
            "setting": event.setting,
            "old": event.old,
            "new": event.new,
        }
        known = {key: value for key, value in fields.items() if value is not None}
        text = describe_event(event)
        log.info(
            "event %s deployment=%s: %s", event.kind, deployment, text, extra={"fields": known}
        )
