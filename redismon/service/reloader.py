"""Changes the daemon's configuration: on SIGHUP, and as its secrets and inventory change."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from redismon.config.schema import Config
from redismon.errors import UserError
from redismon.facts.observations import FailureKind
from redismon.output.wording import format_duration
from redismon.service.following import CHECKS_EVERY, READING_TAKES, FollowedSecrets
from redismon.service.logs import start_logging
from redismon.service.parts import Parts
from redismon.service.settings import DaemonSettings
from redismon.service.threads import in_thread
from redismon.waiting import next_tick

log = logging.getLogger(__name__)

_REFUSALS = (FailureKind.AUTH, FailureKind.TLS)


class Reloader:
    def __init__(self, settings: DaemonSettings, parts: Parts, faults: Sequence[str]) -> None:
        self._settings, self._parts, config = settings, parts, parts.config
        self.certificate = settings.certificate
        self._started_with = config
        self._secrets = FollowedSecrets(config, self._may_be_stale)
        self._lock = asyncio.Lock()
        self._of_inventory, self._of_secrets = list(faults), list[str]()
        self._report_faults()

    @property
    def written(self) -> Config:
        return self._settings.written

    async def reload(self) -> str | None:
        """What went wrong, if anything."""
        async with self._lock:
            before = self._parts.config
            if fault := await self._change(self._settings.reread, reconnect=True):
                return fault
        config = self._parts.config
        if config.log_format != before.log_format:
            start_logging(config.log_format)
        for key in ("listen", "state_directory"):
            if getattr(config, key) != getattr(self._started_with, key):
                log.warning("the change to `%s` takes effect only after a restart", key)
        return None

    async def follow(self) -> None:
        while True:
            await next_tick(CHECKS_EVERY)
            async with self._lock:
                if self._secrets.are_due():
                    await self._take_secrets()
                if sum(each.has_changed() for each in self._settings.inventories):
                    await self._take_inventory()
                faults = (each.copy_fault for each in self._settings.inventories)
                self._parts.copy_faults = list(filter(None, faults))

    async def _take_secrets(self) -> None:
        before = self._parts.config
        fault = await self._change(self._settings.with_new_secrets, reconnect=False)
        if fault is not None:
            self._of_secrets = [f"the passwords and certificates were not changed: {fault}"]
            self._report_faults()
        elif self._parts.config != before:
            log.info("read the passwords and certificates again")

    async def _take_inventory(self) -> None:
        before = self._parts.config.deployments
        fault = await self._change(lambda: self._settings, reconnect=False)
        after = self._parts.config.deployments
        if fault is not None:
            self._of_inventory = [f"the inventory's change is not applied: {fault}"]
            self._report_faults()
        elif after != before:
            targets = sum(len(each.targets) for each in after)
            log.info("the inventory has changed: %d deployments, %d targets", len(after), targets)

    async def _change(self, read: Callable[[], DaemonSettings], *, reconnect: bool) -> str | None:
        def prepare() -> tuple[DaemonSettings, Config, list[str]]:
            settings = read()
            return settings, *settings.whole()

        try:
            async with asyncio.timeout(READING_TAKES):
                settings, config, faults = await in_thread(prepare)
            if (settings.certificate is None) != (self.certificate is None):
                # Going on would leave someone who has just asked for TLS without it.
                raise UserError("turning web.tls on or off needs a restart")
            self._parts.reconfigure(config, reconnect=reconnect)
        except TimeoutError:
            return f"its files were not read within {format_duration(READING_TAKES)}"
        except UserError as error:
            return " ".join(str(error).split("\n"))
        except OSError as error:
            return f"its files cannot be read: {error.strerror}"
        except Exception as error:
            return f"reading it failed with {type(error).__name__}; please report this bug"
        if settings is not self._settings:
            self._secrets.note(config)
            self._of_secrets = settings.secret_faults
        self._settings, self._of_inventory = settings, faults
        self.certificate = settings.certificate
        self._report_faults()
        return None

    def _report_faults(self) -> None:
        faults, before = (*self._of_secrets, *self._of_inventory), self._parts.input_faults
        for fault in faults:
            if fault not in before:
                log.error("%s", fault)
        if before and not faults:
            log.info("the inventory and the secrets can be read again")
        self._parts.input_faults = faults

    def _may_be_stale(self) -> bool:
        """A secret could not be read, or a server refuses one."""
        if self._of_secrets:
            return True
        nodes = (n for each in self._parts.monitor.snapshots().values() for n in each.watched)
        return any(node.failure and node.failure.kind in _REFUSALS for node in nodes)
