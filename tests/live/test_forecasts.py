"""Countdowns come true, and the printed cures cure."""

import time

import pytest

from redismon.demo.lab.process import wait_until
from tests.live.scenarios import stage

EVIDENCE = 15


@pytest.mark.seconds(45)
@pytest.mark.parametrize(
    ("limit", "bound"),
    [("replica 30mb 0 0", "hard limit"), ("replica 256mb 16mb 15", "soft limit")],
    ids=["hard", "soft"],
)
def test_forecast_of_the_disconnect(lab, watch, limit, bound):
    incident = stage("slow-link", lab, client_output_buffer_limit=limit)
    master = incident.master
    daemon = watch(master, defaults=True, interval="1s")
    daemon.wait_healthy()
    incident.start()
    daemon.observe(EVIDENCE)
    # A report can be an interval old, so the forecast is timed from when it changes.
    stale = daemon.report["links"]
    daemon.wait(lambda: daemon.report["links"] != stale, "a new forecast")
    made_at, forecast = time.monotonic(), daemon.report["links"][0]["disconnect_in_seconds"]
    assert bound in daemon.wait_firing("output_buffer_growth", severity="critical")["summary"]
    assert daemon.metric("redismon_replica_disconnect_in_seconds")[0] <= forecast * 1.2
    wait_until(lambda: "output buffer limits" in master.log.read_text(), "the disconnect")
    actual = time.monotonic() - made_at
    print(f"forecast for the {bound}: {forecast:.1f} s, actual {actual:.1f} s")
    assert forecast == pytest.approx(actual, rel=0.2)


@pytest.mark.seconds(35)
def test_no_setting_cures_a_loop_on_a_link_slower_than_the_writes(lab, watch):
    incident = stage("resync-loop", lab, rate=200)
    daemon = watch(*incident.servers)
    daemon.wait_healthy()
    incident.start()
    advice = " ".join(daemon.wait_firing("full_resync_loop")["advice"])
    for words in ("No setting can", "Mbit/s", "throttle", "WAIT"):
        assert words in advice
    assert "CONFIG SET" not in advice
    assert "min-replicas-to-write" not in advice  # it counts a replica that is far behind
