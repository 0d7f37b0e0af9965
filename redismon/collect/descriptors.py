"""Each node takes a file descriptor. Running out must not take the HTTP server down too."""

import contextlib
import resource

from redismon.config.schema import Config
from redismon.errors import UserError

RESERVED = 32  # for files and lookups
RESERVED_FOR_HTTP = 64
RESERVED_FOR_A_RECEIVER = 32
PLENTY = 1 << 20
REMEDY = "raise it with `ulimit -n`, or with LimitNOFILE= under systemd"


def room_for_nodes(config: Config) -> int:
    """Take all that the system allows. Raises UserError if the targets alone would not fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = PLENTY if hard == resource.RLIM_INFINITY else min(hard, PLENTY)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    limit = PLENTY if soft == resource.RLIM_INFINITY else soft
    for_http = RESERVED_FOR_HTTP + RESERVED_FOR_A_RECEIVER * len(config.receivers)
    reserved = RESERVED + min(for_http, limit // 8)
    targets = sum(len(deployment.targets) for deployment in config.deployments)
    if targets + reserved > limit:
        needed = targets + RESERVED + for_http
        raise UserError(
            f"{targets:,} targets need {needed:,} file descriptors, and the limit is {limit:,}; "
            f"{REMEDY}"
        )
    return limit - reserved
