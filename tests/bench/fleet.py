"""Hundreds of real servers in pairs, and a daemon on them that is measured from outside."""

import json
import os
import re
import statistics
import time
from collections import Counter
from pathlib import Path

from redismon.demo.lab.process import wait_until
from tests.live.harness import REDISMON, http_get

SCRAPE_EVERY = 15
_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.M)


class Fleet:
    def __init__(self, lab):
        self._lab = lab
        self.pairs = []

    def grow_to(self, nodes):
        # At the default hz of 10, a thousand idle servers alone would fill a core.
        masters = [self._lab.server(hz=1) for _ in range(nodes // 2 - len(self.pairs))]
        pairs = [(master, self._lab.joining_replica(master, hz=1)) for master in masters]
        for master, replica in pairs:
            master.fill(10)
            replica.wait_synced()
        self.pairs += pairs

    def servers(self, nodes):
        return [server for pair in self.pairs[: nodes // 2] for server in pair]

    def deployments(self, nodes, each_pair_apart=False):
        masters = [master.address for master, _ in self.pairs[: nodes // 2]]
        if each_pair_apart:
            return [{"name": f"pair-{n}", "targets": [a]} for n, a in enumerate(masters)]
        return [{"name": "fleet", "targets": masters}]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 976.56


def spread(values, digits=2):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


class Measured:
    """`redismon run`, scraped as Prometheus would, and by nothing else."""

    def __init__(self, lab, deployments, nodes, **settings):
        self.nodes = nodes
        self.listen = f"127.0.0.1:{lab.port()}"
        config = lab.directory() / "redismon.yml"
        settings = {"interval": "1s", "listen": self.listen, "deployments": deployments, **settings}
        config.write_text(json.dumps(settings))
        self.log = config.with_suffix(".log")
        self.child = lab.spawn([*REDISMON, "run", "--config", config], self.log)
        self.pid = self.child.process.pid

    def __enter__(self):
        wait_until(self._all_up, "every node to be polled", timeout=120, every=2)
        return self

    def __exit__(self, *error):
        self.child.terminate()

    def _all_up(self):
        try:
            return self.scrape()[0]["redismon_node_up"] >= self.nodes
        except OSError:
            return False

    def scrape(self):
        """Each metric's sum, each node's polls, and the lateness buckets."""
        sums, polls, buckets = Counter(), Counter(), Counter()
        for name, labels, value in _SAMPLE.findall(http_get(self.listen, "/metrics")[1]):
            sums[name] += float(value)
            if name == "redismon_polls_total":
                polls[re.search('node="(.*?)"', labels)[1]] = float(value)
            elif name == "redismon_poll_lateness_seconds_bucket":
                buckets[float(labels.split('"')[1])] = float(value)
        return sums, polls, buckets

    def rounds(self, count, leave_out=()):
        """Figures for `count` spans that each hold one scrape."""
        began, cpu = time.monotonic(), cpu_seconds(self.pid)
        _, polls, buckets = self.scrape()
        for _ in range(count):
            time.sleep(max(began + SCRAPE_EVERY - time.monotonic(), 0))
            now, cpu_now = time.monotonic(), cpu_seconds(self.pid)
            _, polls_now, buckets_now = self.scrape()
            made = sum(polls_now[node] - polls[node] for node in polls if node not in leave_out)
            late = {bound: buckets_now[bound] - buckets[bound] for bound in sorted(buckets_now)}
            yield {
                "ms_a_poll": (cpu_now - cpu) / made * 1000,
                "core": (cpu_now - cpu) / (now - began),
                "made": made,
                "due": (now - began) * (self.nodes - len(leave_out)),
                "p99": next(b for b, n in late.items() if n >= 0.99 * late[float("inf")]),
                "mb": memory_mb(self.pid),
            }
            began, cpu, polls, buckets = now, cpu_now, polls_now, buckets_now

    def alerts(self):
        lines = self.log.read_text().splitlines()
        return [line for line in lines if " firing " in line and "severity=info" not in line]
