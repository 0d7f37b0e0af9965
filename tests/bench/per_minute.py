"""CPU time for a minute of watching with default settings, beside the Redis exporter's."""

import os
import time
from contextlib import ExitStack

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.lab import Lab
from redismon.demo.lab.load import pack
from tests.bench.exporter import Exporter
from tests.bench.fleet import SCRAPE_EVERY, Measured, cpu_seconds, repeating
from tests.live.harness import http_get

SETTLES_IN = 45
PAGE_EVERY = 2
WRITES_A_SECOND = 200
KEYS = 2000


def pairs(lab):
    """Each topology gives its deployments as (target, servers, the key prefix of each master)."""
    masters = [lab.server(hz=1) for _ in range(48)]
    replicas = [lab.joining_replica(master, hz=1) for master in masters]
    for replica in replicas:
        replica.wait_synced()
    return [(m, [m, replica], {m: "key"}) for m, replica in zip(masters, replicas, strict=True)]


def clusters(lab):
    made = [LabCluster(lab) for _ in range(8)]
    return [(c.members[0], c.members, {m: f"{{{c.key_on(m)}}}" for m in c.masters}) for c in made]


def sentinel_groups(lab):
    masters = [lab.server() for _ in range(8)]
    groups = [[m, lab.replica(m), lab.replica(m), *lab.sentinels(m)] for m in masters]
    return [(group[-1], group, {group[0]: "key"}) for group in groups]


TOPOLOGIES = {"48 pairs": pairs, "8 clusters of 6": clusters, "8 Sentinel groups": sentinel_groups}


def requests(prefix):
    """An application's mix: sessions that expire, counters, a queue and reads."""
    for number in range(KEYS):
        yield pack("SET", f"{prefix}:{number}", os.urandom(200))
        yield pack("SET", f"{prefix}:session:{number}", os.urandom(50), "EX", "20")
        yield pack("HINCRBY", f"{prefix}:counts", str(number % 100), "1")
        yield pack("LPUSH", f"{prefix}:jobs", "job")
        yield pack("RPOP", f"{prefix}:jobs")
        yield pack("GET", f"{prefix}:{number}")
        yield pack("DEL", f"{prefix}:session:{number - 10}")


def milliseconds_a_minute(daemons, exporter):
    """Of each daemon, and then of the exporter. Each is scraped four times."""
    pids = [*(daemon.pid for daemon in daemons), exporter.pid]
    before, began = list(map(cpu_seconds, pids)), time.monotonic()
    for span in range(1, 60 // SCRAPE_EVERY + 1):
        exporter.ms_a_scrape()
        for daemon in daemons:
            daemon.scrape()
        time.sleep(max(began + span * SCRAPE_EVERY - time.monotonic(), 0))
    return [1000 * (cpu_seconds(pid) - then) for pid, then in zip(pids, before, strict=True)]


def compare(topology):
    """Yields each case, with the milliseconds that a node costs redismon and the exporter."""
    with Lab() as lab, ExitStack() as running:
        made = topology(lab)
        servers = [server for _, members, _ in made for server in members]
        deployments = [
            {"name": f"group-{n}", "targets": [target.address]}
            for n, (target, *_) in enumerate(made)
        ]
        exporter = Exporter(lab, servers)
        unseen, seen = daemons = [
            running.enter_context(Measured(lab, deployments, len(servers))) for _ in range(2)
        ]
        running.enter_context(repeating(PAGE_EVERY, lambda: http_get(seen.listen, "/")))
        for load in ("idle", "under writes"):
            for master, prefix in (each for *_, masters in made for each in masters.items()):
                if load == "under writes":
                    lab.traffic(master, requests(prefix), WRITES_A_SECOND)
            time.sleep(SETTLES_IN)
            spent = (ms / len(servers) for ms in milliseconds_a_minute(daemons, exporter))
            without_page, with_page, theirs = spent
            yield load, without_page, theirs
            yield f"{load}, status page open", with_page, theirs
        assert unseen.alerts() == []
