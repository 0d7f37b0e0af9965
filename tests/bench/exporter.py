"""Debian's redis_exporter, as the yardstick for the cost of a poll."""

import socket

from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.bench.fleet import cpu_seconds
from tests.live.harness import http_get


class Exporter:
    def __init__(self, lab, servers):
        self._servers, port = servers, lab.port()
        self._listen = f"{LOOPBACK}:{port}"
        flags = ["--redis.addr=", f"--web.listen-address={self._listen}"]
        self.child = lab.spawn(["prometheus-redis-exporter", *flags], lab.directory() / "log")
        self.pid = self.child.process.pid
        wait_until(lambda: socket.socket().connect_ex((LOOPBACK, port)) == 0, "the exporter")
        self.ms_a_scrape()  # its first scrapes also grow its heap

    def ms_a_scrape(self):
        before = cpu_seconds(self.pid)
        for server in self._servers:
            assert "\nredis_up 1" in http_get(self._listen, f"/scrape?target={server.address}")[1]
        return (cpu_seconds(self.pid) - before) / len(self._servers) * 1000
