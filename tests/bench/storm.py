"""Every master of a fleet dies at once, with state, history and the recorder on."""

import os
import re
import signal
import threading
import time
from typing import NamedTuple

from tests.bench.fleet import Measured, cpu_seconds
from tests.inbox import Inbox
from tests.live.harness import http_get

WEBHOOK_TAKES = 0.3
QUIET_SECONDS = 45  # long enough for quiet rounds to be skipped
SPANS = 4


class Storm(NamedTuple):
    core: float
    worst_core: float
    polls_made: float
    lateness: float
    scrapes: list[float]
    page_waits: list[float]
    last_page: float
    recordings: float
    failures: float


def measure_storm(lab, fleet, nodes):
    masters = fleet.servers(nodes)[::2]
    inbox = lab.enter_context(Inbox(lambda body: time.sleep(WEBHOOK_TAKES) or 200))
    settings = {"webhook": {"urls": [inbox.url]}, "recorder": {"directory": "recordings"}}
    deployments = fleet.deployments(nodes, each_pair_apart=True)
    with Measured(lab, deployments, nodes, state_directory="state", **settings) as daemon:
        time.sleep(QUIET_SECONDS)
        fired, over = {}, threading.Event()
        threading.Thread(target=_follow, args=(daemon.log, fired, over), daemon=True).start()
        scrapes, pids = [], [master.info("server")["process_id"] for master in masters]

        def scrape_midway():
            time.sleep(12)  # in the first span, this is when the alerts fire
            began = time.monotonic()
            http_get(daemon.listen, "/metrics")
            scrapes.append(time.monotonic() - began)

        began, cpu = time.monotonic(), cpu_seconds(daemon.pid)
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        dead = {master.address for master in masters}
        rounds = list(daemon.rounds(SPANS, leave_out=dead, meanwhile=scrape_midway))
        core = (cpu_seconds(daemon.pid) - cpu) / (time.monotonic() - began)
        over.set()
        sums = daemon.scrape()[0]
    for master in masters:
        master.kill()
        master.start()
    paged = {post.body["groupLabels"]["deployment"]: post.at for post in reversed(inbox.posts)}
    return Storm(
        core,
        max(each["core"] for each in rounds),
        sum(each["made"] for each in rounds) / sum(each["due"] for each in rounds),
        max(each["p99"] for each in rounds),
        scrapes + [each["scrape"] for each in rounds],
        [at - fired[name] for name, at in paged.items()],
        max(paged.values()) - began,
        sums["redismon_recordings_total"],
        sums["redismon_recorder_failures_total"],
    )


def _follow(log, fired, over):
    """Notes when each deployment's first alert shows in the log."""
    with log.open() as lines:
        while not over.wait(0.05):
            for name in re.findall(r"severity=(?:critical|warning) deployment=(\S+)", lines.read()):
                fired.setdefault(name, time.monotonic())
