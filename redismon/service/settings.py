"""The daemon's configuration: the file, its secrets, its inventory, and this shard's part."""

import os
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from redismon.config.last_good import LastGood, falling_back_on
from redismon.config.schema import Config
from redismon.config.tls import check_certificates, server_context
from redismon.inventory.deployments import with_inventory
from redismon.service.following import FollowedInventory, follow_inventories
from redismon.service.shard import Shard
from redismon.storage.state_directory import default_directory

Loader = Callable[[], Config]


@dataclass(frozen=True)
class DaemonSettings:
    """Each method blocks, and raises UserError for a file that cannot be used."""

    read_file: Callable[[], Loader]
    shard: Shard
    log_format: str | None
    load: Loader
    written: Config  # without what the inventory lists
    certificate: ssl.SSLContext | None  # of the HTTP server
    last_good: LastGood
    inventories: Sequence[FollowedInventory]

    @classmethod
    def read(
        cls,
        read_file: Callable[[], Loader],
        shard: Shard,
        log_format: str | None,
    ) -> "DaemonSettings":
        return cls._load(read_file, shard, log_format, read_file(), None)

    def reread(self) -> "DaemonSettings":
        return self._load(self.read_file, self.shard, self.log_format, self.read_file(), self)

    def with_new_secrets(self) -> "DaemonSettings":
        """The file stays as it was read: someone may be half way through editing it."""
        return self._load(self.read_file, self.shard, self.log_format, self.load, self)

    @classmethod
    def _load(
        cls,
        read_file: Callable[[], Loader],
        shard: Shard,
        log_format: str | None,
        load: Loader,
        before: "DaemonSettings | None",
    ) -> "DaemonSettings":
        with falling_back_on(before.last_good if before else None) as last_good:
            written = _for_daemon(load(), log_format)
            certificate = server_context(written.web.tls) if written.web.tls else None
        inventories = follow_inventories(written, before.inventories if before else ())
        return cls(read_file, shard, log_format, load, written, certificate, last_good, inventories)

    @property
    def secret_faults(self) -> list[str]:
        return list(self.last_good.faults.values())

    def whole(self) -> tuple[Config, list[str]]:
        """What this daemon watches, and the faults of the inventory."""
        config, faults = with_inventory(self.written, [each.reading for each in self.inventories])
        ours = tuple(each for each in config.deployments if self.shard.holds(each.name))
        return structs.replace(config, deployments=ours), faults


def _for_daemon(config: Config, log_format: str | None) -> Config:
    # systemd lists the directories of StateDirectory= with colons between them.
    given = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    check_certificates(config)
    return structs.replace(
        config,
        state_directory=config.state_directory or (Path(given) if given else default_directory()),
        log_format=log_format or config.log_format,
    )
