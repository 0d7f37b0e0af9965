"""Hundreds of real servers in pairs, and a daemon on them that is measured from outside."""

import json
import os
import re
import secrets
import statistics
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from redismon.config.quantities import parse_duration
from redismon.config.schema import Config
from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.live.harness import REDISMON, http_get

SCRAPE_EVERY = 15
PAGE_EVERY = 2
_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.M)


class Fleet:
    def __init__(self, lab, pki=None):
        self._lab, self._pki = lab, pki
        self.pairs = []
        self._addresses = {}  # at which redismon and the replica reach each master

    def _start(self, **options):
        # At the default hz of 10, a thousand idle servers alone would fill a core.
        port = self._pki and self._lab.port()
        tls = {**self._pki.server, "tls_port": port, "tls_replication": "yes"} if port else {}
        server = self._lab.server(hz=1, **tls, **options)
        self._addresses[server] = f"{LOOPBACK}:{port}" if port else server.address
        return server

    def grow_to(self, nodes):
        masters = [self._start() for _ in range(nodes // 2 - len(self.pairs))]
        pairs = [(m, self._start(replicaof=self._addresses[m].replace(":", " "))) for m in masters]
        for master, replica in pairs:
            master.fill(10)
            replica.wait_synced()
        self.pairs += pairs

    def servers(self, nodes):
        return [server for pair in self.pairs[: nodes // 2] for server in pair]

    def deployments(self, nodes, each_pair_apart=False):
        masters = [self._addresses[master] for master, _ in self.pairs[: nodes // 2]]
        if each_pair_apart:
            return [{"name": f"pair-{n}", "targets": [a]} for n, a in enumerate(masters)]
        return [{"name": "fleet", "targets": masters}]


@contextmanager
def repeating(every, work):
    over = threading.Event()

    def repeat():
        while not over.wait(every):
            work()

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def cpu_seconds(pid):
    """From Linux's CPU clock of that process, which is finer than the 10 ms of /proc."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 976.56


def run_command(*arguments, codes=(0,)):
    """The seconds of CPU time that it takes."""
    child = subprocess.Popen([*REDISMON, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode in codes, (arguments, child.returncode)
    return usage.ru_utime + usage.ru_stime


def time_request(listen, pid, path, statuses=(200,)):
    """The milliseconds until the answer, and those of the daemon's CPU time meanwhile."""
    began, cpu = time.perf_counter(), cpu_seconds(pid)
    status, body = http_get(listen, path)
    assert status in statuses, (path, status, body[:500])
    return 1000 * (time.perf_counter() - began), 1000 * (cpu_seconds(pid) - cpu)


def spread(values, digits=2):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


class Measured:
    """`redismon run`, scraped as Prometheus would, and by nothing else."""

    def __init__(self, lab, deployments, nodes, **settings):
        self.nodes, self._deployments = nodes, deployments
        self._interval = parse_duration(
            settings.get("interval", f"{Config(deployments=()).interval}s")
        )
        self.listen = f"127.0.0.1:{lab.port()}"
        config = self.config = lab.directory() / "redismon.yml"
        settings = {"listen": self.listen, "deployments": deployments, **settings}
        if settings.pop("is_admin", False):
            (token := config.with_name("admin.token")).touch(0o600)
            token.write_text(secrets.token_hex())
            settings["web"] = {"admin_token_file": token.name}
        config.write_text(json.dumps(settings))
        self.log = config.with_suffix(".log")
        env = {"XDG_STATE_HOME": str(config.with_name("state-home"))}
        self.child = lab.spawn([*REDISMON, "run", "--config", config], self.log, env)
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

    def with_the_page_open(self):
        return repeating(PAGE_EVERY, lambda: http_get(self.listen, "/"))

    def evaluate_every_round(self):
        """A maintenance window does that. It needs `is_admin`."""
        window = ["start", "--for", "1h", "--reason", "benchmark", "--config", self.config]
        for each in self._deployments:
            run_command("maintenance", *window, "--deployment", each["name"])

    def scrape(self):
        """Each metric's sum, each node's polls, and the lateness buckets."""
        sums, polls, buckets = Counter(), Counter(), Counter()
        began = time.monotonic()
        page = http_get(self.listen, "/metrics")[1]
        self._scrape_took = time.monotonic() - began
        for name, labels, value in _SAMPLE.findall(page):
            sums[name] += float(value)
            if name == "redismon_polls_total":
                polls[re.search('node="(.*?)"', labels)[1]] = float(value)
            elif name == "redismon_poll_lateness_seconds_bucket":
                buckets[float(labels.split('"')[1])] = float(value)
        return sums, polls, buckets

    def rounds(self, count, leave_out=(), meanwhile=lambda: None):
        """Figures for `count` spans that each hold one scrape."""
        began, cpu = time.monotonic(), cpu_seconds(self.pid)
        _, polls, buckets = self.scrape()
        for _ in range(count):
            meanwhile()
            time.sleep(max(began + SCRAPE_EVERY - time.monotonic(), 0))
            now, cpu_now = time.monotonic(), cpu_seconds(self.pid)
            _, polls_now, buckets_now = self.scrape()
            made = sum(polls_now[node] - polls[node] for node in polls if node not in leave_out)
            late = {bound: buckets_now[bound] - buckets[bound] for bound in sorted(buckets_now)}
            yield {
                "ms_a_poll": (cpu_now - cpu) / made * 1000,
                "core": (cpu_now - cpu) / (now - began),
                "made": made,
                "due": (now - began) * (self.nodes - len(leave_out)) / self._interval,
                "p99": next(b for b, n in late.items() if n >= 0.99 * late[float("inf")]),
                "scrape": self._scrape_took,
                "mb": memory_mb(self.pid),
            }
            began, cpu, polls, buckets = now, cpu_now, polls_now, buckets_now

    def alerts(self):
        lines = self.log.read_text().splitlines()
        return [line for line in lines if " firing " in line and "severity=info" not in line]
