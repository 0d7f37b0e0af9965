"""State format 2, as version 0.2.0 wrote it from `troubled_world`. Never write the file again."""

from pathlib import Path

from redismon.engine.core import Core
from redismon.storage.state import unpack
from tests.storage.test_round_trip import troubled_world
from tests.synthetic import INTERVAL

FORMAT_2 = Path(__file__).parents[1] / "data" / "format-2.state"


def test_it_opens_with_its_alerts_incidents_and_window():
    saved = unpack(FORMAT_2.read_bytes())
    memory = saved.deployments["test"]
    alerts = {alert.id: alert.rule for alert in memory.alerts if alert.firing}
    incidents = {incident.id for incident in memory.incidents}
    rules = {"output_buffer_growth", "full_resync_loop", "writes_lost", "cluster_degraded"}
    assert rules <= set(alerts.values())

    core = Core(troubled_world().core.deployment, INTERVAL, memory=memory)
    report, _ = core.step([], saved.saved_at + 5)
    assert alerts.keys() <= {finding.id for finding in report.findings}
    assert {page.finding.incident for page in report.pages} == incidents != set()
    assert [window.reason for window in report.windows] == ["a new kernel"]
    [loss] = [finding for finding in report.findings if finding.rule == "writes_lost"]
    assert loss.evidence["lost_writes"] == 2
