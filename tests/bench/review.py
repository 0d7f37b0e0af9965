"""How fast a daemon reviews 500 deployments over 90 days, and whether that delays its polls."""

import json
import random
import subprocess
import time
from itertools import cycle

from redismon.config.schema import Retention
from redismon.report.summaries import FleetSummary, NodePeaks, PeriodSummary
from redismon.storage.history_ages import HOUR
from redismon.storage.history_file import connect
from redismon.storage.history_summaries import pack_summaries
from redismon.storage.history_tables import HistoryTables
from tests.bench.fleet import Measured
from tests.live.harness import REDISMON, http_get

HOURS = 90 * 24
SETTLES_IN = 20
DEPLOYMENTS = 500
SHARING = 10  # deployments for each pair of servers; the daemon polls it once for each


def busy_hour(pair, dice, now):
    """With figures that differ in every digit, so that they compress no better than real ones."""
    summary = PeriodSummary(watched=HOUR * 1000 - dice.randrange(5000))
    for lag in (0, 5, 30, 80, 200, 400, 900):
        summary.note_lag(lag, dice.randrange(1_000_000), now - dice.randrange(HOUR))
    for server in pair:
        figures = (dice.randrange(size) for size in (10**9, 10**9, 10**8, 1000))
        rate = dice.randrange(10**6), now - dice.randrange(HOUR)
        summary.nodes[server.address] = NodePeaks(rate, *figures, now - dice.randrange(HOUR))
    return summary


def fill(path, pairs):
    dice, now, limits = random.Random(1), int(time.time()), Retention()
    fleets = [
        pack_summaries({f"pair-{n}": busy_hour(pair, dice, now) for n, pair in enumerate(pairs)})
        for _ in range(25)
    ]
    tables = HistoryTables(connect(path))
    with tables.database:
        for back, data in zip(range(HOURS, 0, -1), cycle(fleets)):
            began = (now // HOUR - back) * HOUR
            tables.summaries.put([FleetSummary(began, began + HOUR - 1, data)], now)
        tables.prune(limits.max_age, limits.max_size)
    tables.database.close()


def time_review(lab, fleet):
    """The file's size in MB, the seconds of each way to ask, and the polls without and with it."""
    directory = lab.directory()
    nodes = 2 * DEPLOYMENTS
    fleet.grow_to(nodes // SHARING)
    pairs = fleet.pairs[: DEPLOYMENTS // SHARING] * SHARING
    fill(path := directory / "shard-0.history", pairs)
    deployments = [{"name": f"pair-{n}", "targets": [m.address]} for n, (m, _) in enumerate(pairs)]
    with Measured(lab, deployments, nodes, state_directory=str(directory)) as daemon:
        command = [*REDISMON, "review", "--url", f"http://{daemon.listen}", "--since", "90d"]
        ways = {
            "JSON": lambda: http_get(daemon.listen, "/api/v1/review?since=90d"),
            "page": lambda: http_get(daemon.listen, "/review?since=90d"),
            "command": lambda: subprocess.run(command, check=True, capture_output=True),
        }
        timings = {name: [] for name in ways}

        def ask_each_way():
            for name, ask in ways.items():
                began = time.perf_counter()
                ask()
                timings[name].append(time.perf_counter() - began)

        time.sleep(SETTLES_IN)
        quiet, asked = list(daemon.rounds(2)), list(daemon.rounds(2, meanwhile=ask_each_way))
        reviewed = json.loads(ways["JSON"]()[1])["deployments"]
        assert len(reviewed) == len(deployments)
        assert min(each["watched_ratio"] for each in reviewed) > 0.99
    for each in quiet + asked:
        each["made"] *= SHARING  # they were counted by address
    return path.stat().st_size / 1e6, timings, quiet, asked
