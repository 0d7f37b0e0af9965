"""A daemon that starts from the release's state keeps its alerts, and repeats no page."""

import json
import shutil
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml

from tests.inbox import Inbox
from tests.released.daemon import Daemon
from tests.released.pinned import (
    DATA,
    IDENTITY,
    NAMES,
    assert_has_fields,
    assert_has_findings,
    fields,
    load,
)
from tests.released.stand_ins import StandIns

PINNED = load("daemon.json")
ALERTS_CLEAR_WITHIN = 5  # longer than their keep_firing_for, so one that was lost has ended

# `spare` has a master, a working replica and a dead one.
each_deployment = pytest.mark.parametrize("deployment", ["plain", "sentinel", "cluster", "spare"])


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    """Two starts: from the pinned state, and then from what that daemon saved."""
    directory = tmp_path_factory.mktemp("upgrade")
    (directory / "state").mkdir()
    shutil.copy(DATA / "daemon.state", directory / "state/shard-0.state")
    config = yaml.safe_load((DATA / "redismon.yml").read_text())
    for deployment in config["deployments"]:
        # Or the replica that was detached a minute ago would be forgotten during the test.
        deployment["discovery"] = {"forget_after": "1h"}
    with Inbox() as old, Inbox() as new, StandIns() as servers:
        # The state knows a receiver by its URL. One that it does not know is owed every page.
        [pinned_url] = config["webhook"]["urls"]
        config["webhook"]["urls"].append("http://127.0.0.1:1/new")
        servers.ports[urlsplit(pinned_url).port] = urlsplit(old.url).port
        servers.ports[1] = urlsplit(new.url).port
        (directory / "redismon.yml").write_text(json.dumps(config))
        runs = []
        for seconds in (ALERTS_CLEAR_WITHIN, 1):
            with Daemon(directory, servers.world) as daemon:
                runs.append(daemon.watch(seconds))
    return SimpleNamespace(runs=runs, old=old.taken, new=new.taken, state=directory / "state")


@pytest.fixture(params=[0, 1], ids=["upgrade", "next-restart"])
def run(request, upgrade):
    return upgrade.runs[request.param]


def of(deployment, items):
    return [item for item in items if item.get("labels", item).get("deployment") == deployment]


def is_of_a_later_rule(line):
    return "rule" in line and line["rule"] not in NAMES["rules"]


def test_state_opens_whole(upgrade, run):
    assert [line for line in run.log if line["level"] != "info" and "event" not in line] == []
    assert list(upgrade.state.glob("*unreadable*")) == []
    assert sorted(node["address"] for node in run.report["nodes"]) == PINNED["nodes"]


@pytest.mark.parametrize(
    "pinned",
    [
        pytest.param(
            finding,
            id=f"{finding['rule']}-{finding['id']}",
        )
        for finding in PINNED["findings"]
    ],
)
def test_alert_keeps_its_id_and_start_time(pinned, upgrade):
    for run in upgrade.runs:
        started = {finding["id"]: finding["started_at"] for finding in run.report["findings"]}
        assert started.get(pinned["id"]) == pinned["started_at"]


@each_deployment
def test_alerts_go_on_unchanged(deployment, upgrade):
    for run in upgrade.runs:
        report = {"findings": of(deployment, run.report["findings"])}
        assert_has_findings(report, of(deployment, PINNED["findings"]), (*IDENTITY, "caused_by"))
        assert [line for line in of(deployment, run.log) if not is_of_a_later_rule(line)] == []


@each_deployment
def test_webhook_that_had_the_pages_hears_nothing(deployment, upgrade):
    assert of(deployment, [alert for post in upgrade.old for alert in post["alerts"]]) == []


@each_deployment
def test_new_webhook_gets_each_pinned_page_once(deployment, upgrade):
    alerts = of(deployment, [alert for post in upgrade.new for alert in post["alerts"]])
    pages = [{key: alert[key] for key in PINNED["pages"][0]} for alert in alerts]
    assert pages
    assert sorted(pages, key=lambda page: page["fingerprint"]) == of(deployment, PINNED["pages"])


def test_webhook_fields_and_alert_labels(upgrade):
    assert_has_fields(upgrade.new, "webhook")
    assert {f"alerts.labels.{name}" for name in NAMES["alert_labels"]} <= fields(upgrade.new)


def test_routes(run):
    assert {status for status, _ in run.routes.values()} == {200}
    assert_has_fields(run.report, "/api/v1/report")


def test_metrics_keep_their_names_types_and_labels(upgrade):
    families = {family.name: family for family in upgrade.runs[0].metrics}
    for name, pinned in NAMES["metrics"].items():
        family = families[name.removesuffix("_total")]
        assert family.type == pinned["type"], name
        assert family.samples or not pinned["has_samples_after_upgrade"], name
        for sample in family.samples:
            # `le` is a histogram's own, and `team` is a label in the pinned configuration.
            assert sorted(sample.labels.keys() - {"le", "team"}) == pinned["labels"], name


def test_json_log_line_of_an_alert(tmp_path):
    targets = [PINNED["servers"]["cut_off_replica"]]
    config = {"deployments": [{"targets": targets}], "rules": {"link_down": {"for": 0}}}
    (tmp_path / "redismon.yml").write_text(json.dumps(config))
    with StandIns() as servers, Daemon(tmp_path, servers.world) as daemon:
        daemon.wait(lambda: NAMES["rules"]["link_down"]["alert_name"] in daemon.log(), "alert")
        assert_has_fields(daemon.watch(0).log, "log")
