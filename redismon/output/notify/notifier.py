"""Keeps every receiver told of the pages that fire."""

import asyncio

from redismon.config.schema import Config
from redismon.model.report import DeploymentReport
from redismon.output.source import DeliveryStats


class Notifier:
    def __init__(self, config: Config, saved: bytes | None = None) -> None:
        self.changed = asyncio.Event()

    def note(self, report: DeploymentReport) -> None: ...

    async def run(self) -> None:
        await asyncio.Event().wait()

    def reconfigure(self, config: Config) -> None: ...

    def save(self) -> bytes:
        return b"{}"

    def stats(self) -> list[DeliveryStats]:
        return []
