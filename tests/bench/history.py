"""How fast a daemon with a long history answers."""

import json
import random
import time

from msgspec.structs import replace

from redismon.storage.history_file import connect
from redismon.storage.history_tables import HistoryTables
from tests.bench.fleet import run_command, time_request
from tests.history.stage import slow_link_record
from tests.live.harness import Daemon

INCIDENTS = 10_000
REQUESTS = 10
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
    """The file's size in MB, the milliseconds of each request, and the command's CPU seconds."""
    directory, dice = lab.directory(), random.Random(1)
    fill(path := directory / "shard-0.history")
    requests = {
        "the list": lambda: "/api/v1/incidents",
        "a list of 1,000": lambda: "/api/v1/incidents?limit=1000",
        "one deployment's": lambda: f"/api/v1/incidents?deployment=team-{dice.randrange(200)}",
        "the list's page": lambda: "/incidents",
        "a search by rule, in vain": lambda: "/api/v1/incidents?q=rule=split_brain",
        "a search by node, in vain": lambda: f"/api/v1/incidents?q=10.0.0.{dice.randrange(99)}:1",
        "the events": lambda: "/api/v1/events",
        "an incident's Markdown": lambda: f"/incidents/{dice.randrange(INCIDENTS):012x}.md",
        "an incident's page": lambda: f"/incidents/{dice.randrange(INCIDENTS):012x}",
        "an incident's JSON": lambda: f"/api/v1/incidents/{dice.randrange(INCIDENTS):012x}",
    }
    timings = {name: [] for name in requests}
    with Daemon(lab, lab.server(), defaults=True, state_directory=str(directory)) as daemon:
        daemon.wait_ready()
        pid = daemon.child.process.pid
        for name, route in requests.items():
            for _ in range(REQUESTS):
                timings[name].append(time_request(daemon.listen, pid, route()))
        url = ["--url", f"http://{daemon.listen}"]
        commands = {
            "history --since 60d": run_command("history", "--since", "60d", *url),
            "history ID": run_command("history", f"{INCIDENTS // 2:012x}", *url),
        }
        assert json.loads(daemon.get(f"/api/v1/incidents/{INCIDENTS - 1:012x}")[1])["links"]
    return path.stat().st_size / 1e6, timings, commands
