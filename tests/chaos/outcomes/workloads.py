"""Healthy work beside the application's. Each function starts one kind on a stage."""

import itertools
from contextlib import suppress

import redis

from redismon.demo.lab.load import pack
from tests.chaos.application import APP, connection_to, password
from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.outcomes.stage import VALUE, RefusedError

TICK = 0.5
QUEUE_STEP = 1
WORKERS = 5


def sets(name, numbers, *options, value=VALUE):
    return b"".join(pack("SET", f"{KEY_PREFIX}{name}:{n}", value, *options) for n in numbers)


def _pour_each(stage, batches, pause):
    def pour_next():
        try:
            stage.pour(next(batches))
        except (OSError, RefusedError) as error:
            stage.failed_batches.append(f"a batch failed: {error!r}")

    stage.repeat(pour_next, pause)


def new_keys(stage, per_second, *options, value=VALUE):
    size = int(per_second * TICK)
    ranges = (range(first, first + size) for first in itertools.count(step=size))
    _pour_each(stage, (sets("cached", each, *options, value=value) for each in ranges), TICK)


def expiring_keys(stage):
    new_keys(stage, 60, "EX", "10")


def full_cache(stage):
    """It is filled at once, and then evicts 600 keys a second."""
    value, maxmemory = "x" * 1000, stage.serving.info("memory")["maxmemory"]
    for first in range(0, maxmemory // len(value), 1000):
        stage.pour(sets("warm", range(first, first + 1000), value=value))
    new_keys(stage, 600, value=value)


def queue(stage, jobs=1000):
    """A key for each job. It fills and is drained to zero about every 6 s."""
    thirds = [range(start, jobs, 3) for start in range(3)]
    fills = [sets("job", third, value="job") for third in thirds]
    drains = [b"".join(pack("DEL", f"{KEY_PREFIX}job:{n}") for n in third) for third in thirds]
    _pour_each(stage, itertools.cycle(fills + drains), QUEUE_STEP)


def long_queue(stage):
    queue(stage, jobs=20_000)


def idle_workers(stage):
    """They wait in BLPOP for a job that never comes."""

    def wait_for_a_job():
        connection = connection_to(stage.serving, APP, password(APP), timeout=None)
        with suppress(redis.RedisError):
            connection.send_command("BLPOP", f"{KEY_PREFIX}jobs", 0)
            connection.read_response()
        connection.disconnect()

    for _ in range(WORKERS):
        stage.repeat(wait_for_a_job, pause=2)


BACKGROUNDS = {
    "nothing else": lambda stage: None,
    "keys with a TTL": expiring_keys,
    "a queue": queue,
    "idle workers": idle_workers,
}
