"""How fast a daemon with a long history answers."""

import json
import random
import time

from msgspec.structs import replace

from redismon.storage.history_file import connect
from redismon.storage.history_tables import HistoryTables
from tests.history.stage import slow_link_record
from tests.live.harness import Daemon

INCIDENTS = 10_000
REQUESTS = 30
SPREAD_OVER = 60 * 86400


def fill(path):
    record, now = slow_link_record(), time.time()
    tables = HistoryTables(connect(path))
    with tables.database:
        for number in range(INCIDENTS):
            began = now - SPREAD_OVER * (number + 1) / INCIDENTS
            names = {"id": f"{number:012x}", "deployment": f"team-{number % 200}"}
            tables.put(replace(record, **names, started_at=began, ended_at=began + 300))
    tables.database.close()


def time_history(lab):
    """The file's size in MB, and the milliseconds that each kind of request took."""
    directory, dice = lab.directory(), random.Random(1)
    fill(path := directory / "shard-0.history")
    requests = {
        "the list": lambda: "/api/v1/incidents",
        "a list of 1,000": lambda: "/api/v1/incidents?limit=1000",
        "one deployment's": lambda: f"/api/v1/incidents?deployment=team-{dice.randrange(200)}",
        "an incident's page": lambda: f"/incidents/{dice.randrange(INCIDENTS):012x}",
        "an incident's JSON": lambda: f"/api/v1/incidents/{dice.randrange(INCIDENTS):012x}",
    }
    timings = {name: [] for name in requests}
    with Daemon(lab, lab.server(), defaults=True, state_directory=str(directory)) as daemon:
        daemon.wait_ready()
        for name, route in requests.items():
            for _ in range(REQUESTS):
                began = time.perf_counter()
                status, body = daemon.get(route())
                timings[name].append((time.perf_counter() - began) * 1000)
                assert status == 200, body
        assert json.loads(daemon.get(f"/api/v1/incidents/{INCIDENTS - 1:012x}")[1])["links"]
    return path.stat().st_size / 1e6, timings
