import json

import pytest

from redismon.output.json_report import render_json
from redismon.report.result import Report, Severity, Status
from redismon.rules.monitor_degraded import MonitorFault, Settings
from redismon.service.self_check import SelfCheck, daemon_name
from tests import reports

UNREADABLE = {MonitorFault.INPUT: ["the inventory a.yml cannot be read"]}
UNSAVED = {MonitorFault.STATE: ["cannot save state"]}


class Timeline:
    def __init__(self, restored=None, **settings):
        self.check, self.settings = SelfCheck("redismon@a:1", restored), Settings(**settings)
        self.now, self.pages, self.report = 0, set(), None

    def run(self, seconds, faults=None, wall_ahead=0):
        for _ in range(seconds):
            self.now += 1
            wall = reports.NOW + self.now + wall_ahead
            self.report = self.check.step(faults or {}, self.settings, self.now, wall)
            self.pages |= {page.finding.id for page in self.report.pages}
        return self.report


def test_several_faults_are_one_page_that_ends_with_the_last():
    timeline = Timeline()
    assert timeline.run(44, UNREADABLE).findings[0].state == "pending"
    [page] = timeline.run(5, UNREADABLE | UNSAVED).pages
    assert page.finding.evidence == {"faults": ["input", "state"]}
    assert timeline.run(60, UNSAVED).status is Status.WARNING
    assert (timeline.run(7).findings, len(timeline.pages)) == ((), 1)


def test_short_faults_page_nobody_in_a_row_or_across_a_clock_step():
    timeline = Timeline()
    for step in range(5):
        timeline.run(40, UNREADABLE, wall_ahead=step * 7200)
        timeline.run(20, UNSAVED)
    assert timeline.pages == set()


def test_a_fault_that_comes_and_goes_pages_twice():
    timeline = Timeline()
    for _ in range(6):
        timeline.run(60, UNSAVED)
        timeline.run(60)
    assert (len(timeline.pages), timeline.run(300).pages) == (2, ())


@pytest.mark.parametrize("settings", [{"enabled": False}, {"max_severity": Severity.INFO}])
def test_it_can_be_kept_from_paging(settings):
    report = Timeline(**settings).run(100, UNSAVED)
    assert (report.pages, report.status) == ((), Status.OK)


def test_a_restart_neither_resolves_nor_repeats_it():
    [page] = Timeline().run(50, UNSAVED).pages
    timeline = Timeline(page)
    timeline.check.name = "redismon@b:2"
    assert timeline.run(16).pages == timeline.run(5, UNSAVED).pages == (page,)
    ended = timeline.run(6)
    assert (ended.name, ended.pages, len(ended.resolved)) == ("redismon@a:1", (), 1)
    assert timeline.run(1).name == "redismon@b:2"


def test_its_text_has_no_secret():
    urls = ["https://u:s3cr3t@sd.test/s3cr3t?a=s3cr3t", "http://sd.test?s3cr3t", "password=s3cr3t"]
    [finding] = Timeline().run(1, {MonitorFault.INPUT: urls}).findings
    assert "sd.test" in finding.summary
    assert "s3cr3t" not in repr(finding)


def test_daemons_on_one_host_have_different_names():
    assert len(set(map(daemon_name, ["127.0.0.1:1", "127.0.0.1:2", "127.0.0.2:1", "[::1]:1"]))) == 4


def test_the_report_has_the_finding_but_no_further_deployment():
    healthy = reports.healthy_pair()
    report = Report(healthy.deployments, monitor=Timeline().run(50, UNSAVED))
    document, before = (json.loads(render_json(each)) for each in (report, healthy))
    assert [finding["rule"] for finding in document["findings"]] == ["monitor_degraded"]
    assert document | {"findings": []} == before | {"status": "warning"}
