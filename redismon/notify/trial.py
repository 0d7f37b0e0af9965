"""A test alert, sent the way a page is."""

import asyncio
import time
from functools import partial

from msgspec.structs import replace

from redismon.config.schema import Config
from redismon.notify.alertmanager import client_for
from redismon.notify.formats import Alertmanager, Webhook, format_for
from redismon.notify.notification import Batch, Notification
from redismon.notify.post import ReceiverClient, Undelivered, new_session
from redismon.report.result import Finding, Page, Severity

LIFETIME = 120.0  # well past Alertmanager's usual group_wait


async def send_test_alert(config: Config) -> dict[str, str | None]:
    """For each receiver, why the alert did not arrive, or None if it did."""
    endpoints = [client_for(receiver) for receiver in config.receivers]
    faults = await asyncio.gather(*(_send(endpoint, config) for endpoint in endpoints))
    return {endpoint.title: fault for endpoint, fault in zip(endpoints, faults, strict=True)}


async def _send(endpoint: ReceiverClient, config: Config) -> str | None:
    now = time.time()
    finding = Finding(
        id="test",
        rule="test",
        severity=Severity.WARNING,
        state="firing",
        deployment="test",
        node=None,
        replica=None,
        summary="This is a test from `redismon test-alert`. Nothing is wrong; it ends by itself.",
        started_at=now,
    )
    alert = Notification.of(Page(finding, finding.severity), {})
    batches = [Batch([alert], [])]
    format = format_for(endpoint.receiver, config)
    if isinstance(format, Alertmanager):
        format.lifetime = LIFETIME
    elif isinstance(format, Webhook):
        batches.append(Batch([], [replace(alert, ending="resolved", ended_at=now)]))
    async with new_session() as session:
        for batch in batches:
            try:
                await endpoint.send(session, partial(format.body, batch, set(), now))
            except Undelivered as error:
                return f"it fired, but was not resolved: {error}" if batch.ended else str(error)
    return None
