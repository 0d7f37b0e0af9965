"""The present daemon, run on pinned files."""

import http.client
import json
import subprocess
import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from tests.released.pinned import NAMES, command, environment

PATIENCE = 60


class Daemon:
    """`redismon run` on the configuration and state in a directory. A context manager."""

    def __init__(self, directory, world):
        self._log, self._url_file = directory / "log", directory / "url"
        self._url_file.write_text("")
        arguments = ["-c", directory / "redismon.yml", "--listen=127.0.0.1:0", "--log-format=json"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command("run", *arguments, **world),
                env=environment(
                    STATE_DIRECTORY=directory / "state", REDISMON_URL_FILE=self._url_file
                ),
                stdin=subprocess.DEVNULL,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.wait()

    def log(self):
        return self._log.read_text()

    def get(self, route):
        address = urlsplit(self._url_file.read_text()).netloc
        with closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
            connection.request("GET", route)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def values(self, name):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [each.value for family in families for each in family.samples if each.name == name]

    def wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            alive = self._process.poll() is None
            assert alive and time.monotonic() < deadline, f"no {what}:\n{self.log()}"
            time.sleep(0.2)

    def watch(self, seconds, more_routes=()):
        """Let it judge for so long and deliver its pages, stop it, and give what it said."""

        def evaluated_at():
            return self.values("redismon_last_judgement_timestamp_seconds")

        self.wait(lambda: self._url_file.read_text() and self.get("/readyz")[0] == 200, "start")
        until = max(evaluated_at()) + seconds
        self.wait(lambda: min(evaluated_at()) > until, "later judgement")
        self.wait(lambda: not any(self.values("redismon_notifications_waiting")), "delivery")
        routes = {route: self.get(route) for route in (*NAMES["routes"], *more_routes)}
        self._process.terminate()
        assert self._process.wait(PATIENCE) == 0
        return SimpleNamespace(
            routes=routes,
            report=json.loads(routes["/api/v1/report"][1]),
            metrics=list(text_string_to_metric_families(routes["/metrics"][1])),
            log=[json.loads(line) for line in self.log().splitlines()],
        )
