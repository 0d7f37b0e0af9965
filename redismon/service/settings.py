"""What the daemon adds to a loaded configuration."""

import os
from pathlib import Path

from msgspec.structs import replace

from redismon.config.schema import Config
from redismon.config.tls import check_certificates
from redismon.service.shard import Shard


def for_daemon(config: Config, shard: Shard, log_format: str | None) -> Config:
    # systemd lists the directories of StateDirectory= with colons between them.
    given = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    config = replace(
        config,
        deployments=tuple(each for each in config.deployments if shard.holds(each.name)),
        state_directory=config.state_directory or (Path(given) if given else None),
        log_format=log_format or config.log_format,
    )
    check_certificates(config)
    return config
