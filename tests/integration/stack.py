"""A real Prometheus and Alertmanager on loopback, started from the shipped configuration."""

import http.client
import json
from itertools import zip_longest
from pathlib import Path
from urllib.parse import urlencode

import yaml

from redismon.demo.lab.process import wait_until
from tests.live.harness import http_get

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "config"


class Server:
    def __init__(self, lab):
        self._lab, self._directory = lab, lab.directory()
        self.listen = f"127.0.0.1:{lab.port()}"
        self.url = f"http://{self.listen}"

    def _start(self, program, config, *flags):
        (file := self._directory / "config.yml").write_text(json.dumps(config))
        command = [program, f"--config.file={file}", f"--web.listen-address={self.listen}", *flags]
        log = self._directory / "log"
        self.child = self._lab.spawn(command, log)

        def ready():
            assert self.child.running, log.read_text()
            try:
                return http_get(self.listen, "/-/ready")[0] == 200
            except (OSError, http.client.HTTPException):
                return False

        wait_until(ready, f"{program} to start")

    def get(self, path, **query):
        status, body = http_get(self.listen, f"{path}?{urlencode(query)}")
        assert status == 200, body
        return json.loads(body)


class Alertmanager(Server):
    def start(self, webhook=None, route=None, receivers=None):
        """`route` takes the place of the shipped one, and has Alertmanager's defaults."""
        config = yaml.safe_load((CONFIG / "alertmanager.yml").read_text())
        config["route"] |= {"group_wait": "100ms", "group_interval": "1s"}
        config["templates"] = [str(CONFIG / name) for name in config["templates"]]
        config["receivers"] = receivers or config["receivers"]
        if route is not None:
            config["route"] = {"receiver": config["route"]["receiver"], **route}
        if webhook:
            config["receivers"][0]["webhook_configs"] = [{"url": webhook}]
        storage = f"--storage.path={self._directory / 'data'}"
        self._start("prometheus-alertmanager", config, storage, "--cluster.listen-address=")
        return self

    def alerts(self):
        """Those that fire, silenced or not."""
        return self.get("/api/v2/alerts")


class Prometheus(Server):
    def start(self, daemons, alertmanager=None, target_labels=(), **job):
        """`target_labels` has a mapping for each daemon. Other keywords change the scrape job."""
        config = yaml.safe_load((CONFIG / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(CONFIG / "prometheus" / name) for name in config["rule_files"]]
        targets = [
            {"targets": [daemon.listen], "labels": labels}
            for daemon, labels in zip_longest(daemons, target_labels, fillvalue={})
        ]
        config["scrape_configs"][0] |= {"static_configs": targets, **job}
        managers = [{"targets": [alertmanager.listen]}] if alertmanager else []
        config["alerting"]["alertmanagers"][0]["static_configs"] = managers
        return self.start_with(config)

    def start_with(self, config):
        # Prometheus finds its Alertmanagers some seconds after it starts.
        flags = f"--storage.tsdb.path={self._directory / 'data'}", "--rules.alert.resend-delay=1s"
        self._start("prometheus", config, *flags)
        return self

    def query(self, expression):
        return self.get("/api/v1/query", query=expression)["data"]["result"]
