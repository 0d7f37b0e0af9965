"""Connections, polling and discovery's lookups: the input end."""

import redis

from redismon.errors import UserError

# `connection.py` uses private names of redis-py, which `make test-clients` tries.
if not redis.__version__.startswith("8."):
    raise UserError(
        f"redis-py {redis.__version__} is installed, but redismon needs version 8. "
        "Install redismon in its own virtual environment."
    )
