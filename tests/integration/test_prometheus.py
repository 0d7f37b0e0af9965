"""A real Prometheus scrapes the daemon."""

import json
import subprocess

import pytest

from tests.live.harness import http_get
from tests.live.scenarios import stage


def start_prometheus(lab, target):
    directory, listen = lab.directory(), f"127.0.0.1:{lab.port()}"
    job = {"job_name": "redismon", "static_configs": [{"targets": [target]}]}
    config = directory / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    flags = [
        f"--config.file={config}",
        f"--storage.tsdb.path={directory / 'data'}",
        f"--web.listen-address={listen}",
    ]
    lab.spawn(["prometheus", *flags], directory / "prometheus.log")
    return listen


def query(listen, expression):
    try:
        status, body = http_get(listen, f"/api/v1/query?query={expression}")
    except ConnectionError:
        return None
    return json.loads(body)["data"]["result"] if status == 200 else None


@pytest.mark.seconds(25)
def test_query_returns_the_firing_alert_and_promtool_is_content(lab, watch):
    incident = stage("slow-link", lab)
    daemon = watch(*incident.servers)
    prometheus = start_prometheus(lab, daemon.listen)

    def alerts():
        series = query(prometheus, "redismon_alert_firing") or []
        return [each for each in series if each["metric"]["rule"] == incident.rule]

    incident.start()
    [alert] = daemon.wait(alerts, "Prometheus to hold the alert")
    assert alert["value"][1] == "1"
    assert alert["metric"].pop("severity") in ("warning", "critical")
    assert alert["metric"] == {
        "__name__": "redismon_alert_firing",
        "job": "redismon",
        "instance": daemon.listen,
        "rule": "output_buffer_growth",
        "deployment": "default",
        "node": incident.master.address,
        "replica": incident.replica.address,
    }

    metrics = daemon.get("/metrics")[1]
    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True, timeout=60
    )
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")

    incident.cure()
    daemon.wait(lambda: not alerts(), "the series to go stale")
