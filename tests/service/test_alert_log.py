import logging

from msgspec.structs import replace

from redismon.service.alert_log import AlertLog
from redismon.service.logs import LineFormatter
from tests import reports
from tests.reports import MASTER, NOW, deployment, finding


def test_each_change_in_an_alerts_life_is_logged_once(caplog):
    caplog.set_level(logging.INFO)
    alerts = AlertLog()
    warning = finding(severity="warning", summary="Bad.")
    critical = finding(summary="Worse.")
    for findings in ([finding(state="pending")], [warning], [warning], [critical], [], []):
        alerts.note(deployment(findings=findings, evaluated_at=NOW + 30))
        alerts.note(deployment(name="another"))
    alert = f"RedisLinkDown rule=link_down severity=%s deployment=default node={MASTER}"
    assert [(record.levelname, record.getMessage()) for record in caplog.records] == [
        ("WARNING", f"firing {alert % 'warning'}: Bad."),
        ("CRITICAL", f"changed {alert % 'critical'} was=warning: Worse."),
        ("INFO", f"resolved {alert % 'critical'} after 30 s"),
    ]


def test_planned_work_is_marked_and_logged_again_if_it_outlasts_its_window(caplog):
    caplog.set_level(logging.INFO)
    alerts = AlertLog()
    for window, incident in (("w1", None), ("w1", None), (None, None), (None, "paged")):
        assert len(caplog.records) <= 1
        alerts.note(
            deployment(findings=[replace(finding(), maintenance=window, incident=incident)])
        )
    marks = [(each.levelname, "maintenance=w1" in each.getMessage()) for each in caplog.records]
    assert marks == [("INFO", True), ("CRITICAL", False)]


def test_a_pending_alert_that_clears_is_not_logged(caplog):
    caplog.set_level(logging.INFO)
    alerts = AlertLog()
    alerts.note(deployment(findings=[finding(state="pending")]))
    alerts.note(deployment())
    assert caplog.records == []


def test_server_text_cannot_forge_a_line(caplog):
    AlertLog().note(reports.hostile().deployments[0])
    (record,) = caplog.records
    assert LineFormatter().format(record).isprintable()
