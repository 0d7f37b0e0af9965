"""CPU time for a minute of watching with default settings, beside the Redis exporter's."""

import os
import time
from contextlib import ExitStack
from itertools import chain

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


def milliseconds_a_minute(daemons, exporters):
    """Of each process. Each is scraped four times."""
    processes = [*daemons, *exporters]
    before, began = [cpu_seconds(each.pid) for each in processes], time.monotonic()
    for span in range(1, 60 // SCRAPE_EVERY + 1):
        for exporter in exporters:
            exporter.ms_a_scrape()
        for daemon in daemons:
            daemon.scrape()
        time.sleep(max(began + span * SCRAPE_EVERY - time.monotonic(), 0))
    spent = zip(processes, before, strict=True)
    return {each: 1000 * (cpu_seconds(each.pid) - then) for each, then in spent}


def compare():
    """Yields each case, with the milliseconds that a node costs redismon and the exporter."""
    with Lab() as lab, ExitStack() as running:
        made = {name: topology(lab) for name, topology in TOPOLOGIES.items()}
        watchers = {name: _watch(groups, lab, running) for name, groups in made.items()}
        daemons = [daemon for *both, _ in watchers.values() for daemon in both]
        exporters = [exporter for *_, exporter in watchers.values()]
        for load in ("idle", "under writes"):
            if load == "under writes":
                for *_, masters in chain(*made.values()):
                    for master, prefix in masters.items():
                        lab.traffic(master, requests(prefix), WRITES_A_SECOND)
            time.sleep(SETTLES_IN)
            spent = milliseconds_a_minute(daemons, exporters)
            for name, (unseen, seen, exporter) in watchers.items():
                for page, daemon in (("", unseen), (", status page open", seen)):
                    ours, theirs = spent[daemon] / daemon.nodes, spent[exporter] / daemon.nodes
                    yield f"{name}, {load}{page}", ours, theirs
        assert [alert for daemon in daemons for alert in daemon.alerts()] == []


def _watch(groups, lab, running):
    """Two daemons, the second with its status page open, and an exporter."""
    servers = [server for _, members, _ in groups for server in members]
    deployments = [
        {"name": f"group-{n}", "targets": [target.address]} for n, (target, *_) in enumerate(groups)
    ]
    unseen, seen = (
        running.enter_context(Measured(lab, deployments, len(servers))) for _ in range(2)
    )
    running.enter_context(repeating(PAGE_EVERY, lambda: http_get(seen.listen, "/")))
    return unseen, seen, Exporter(lab, servers)
