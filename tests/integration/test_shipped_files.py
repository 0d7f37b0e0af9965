"""The Prometheus rules, the Alertmanager example and the Grafana dashboard."""

import json
import re
import subprocess
from itertools import product

import pytest
import yaml

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.process import wait_until
from redismon.report.result import alert_name
from redismon.rules.registry import RULES
from tests.integration.stack import CONFIG, ROOT, Alertmanager, Prometheus
from tests.live.knocking import Knocker
from tests.live.pki import Pki
from tests.live.scenarios import saving, stage

DASHBOARD = json.loads((CONFIG / "grafana/dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config prometheus/prometheus.yml",
        "promtool check config prometheus/redis-exporter.yml",
        "promtool test rules prometheus/rules.test.yml",
        "amtool check-config alertmanager.yml",
    ],
)
def test_the_tools_accept_the_files(command):
    done = subprocess.run(command.split(), cwd=CONFIG, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_has_one_alert():
    pages, itself = yaml.safe_load((CONFIG / "prometheus/rules.yml").read_text())["groups"]
    annotations = ["summary", "description", "incident", "runbook"]
    shipped = {
        rule["alert"]: (rule["expr"], list(rule["annotations"]))
        for rule in pages["rules"]
        if "alert" in rule
    }
    others, annotated = shipped.pop("RedisIncident")
    named = set("|".join(re.findall(r'rule!~"(.*?)"', others)).split("|"))
    assert annotated == annotations
    assert named <= RULES.keys()
    assert shipped == {
        alert_name(rule): (f'redismon:page_seen{{rule="{rule}"}}', annotations) for rule in named
    }
    manual = (ROOT / "docs/alerting.md").read_text()
    alerts = [rule["alert"] for rule in itself["rules"] if "alert" in rule]
    assert re.findall(r"`(Redismon\w+)`", manual) == alerts


@pytest.mark.seconds(25)
@pytest.mark.parametrize("job", [{}, {"honor_labels": False}], ids=["shipped job", "own job"])
def test_target_labels_neither_replace_ours_nor_split_a_pair(lab, watch, job):
    master, lone = lab.server(), lab.server()
    relay = lab.relay(master)
    replica = lab.replica(relay)
    daemons = [watch(master, replica, lone, deployment={"labels": {"team": "web"}}) for _ in "ab"]
    theirs = [
        {"node": f"k8s-worker-{n}", "pod": f"monitor-{n}", "replica": n, "deployment": "monitor"}
        for n in "78"
    ]
    manager = Alertmanager(lab).start()
    prometheus = Prometheus(lab).start(daemons, manager, theirs, **job)
    for daemon in daemons:
        daemon.wait_healthy()
    lone.kill()
    relay.cut()

    def paged():
        alerts = {each["labels"]["rule"]: each for each in manager.alerts()}
        return len(prometheus.query("redismon:page_scraped")) == 4 and len(alerts) == 2 and alerts

    alerts = daemons[0].wait(paged, "two pages from each daemon")
    assert len(prometheus.query("redismon:page_seen")) == 2
    for rule, subject in {
        "node_down": {"node": lone.address},
        "link_down": {"node": master.address, "replica": replica.address},
    }.items():
        labels, annotations = alerts[rule]["labels"], alerts[rule]["annotations"]
        assert labels.pop("severity") in ("warning", "critical")
        ours = {"alertname": alert_name(rule), "rule": rule, "deployment": "default", "team": "web"}
        assert labels == ours | subject
        assert subject["node"] in annotations["summary"]
        assert "/incidents/" in annotations["incident"]
    # The dashboard reads the metrics as they were scraped.
    assert len(prometheus.query(f'redismon_node_up{{node="{lone.address}"}}')) == (0 if job else 2)
    lone.start()
    daemons[0].wait(lambda: not prometheus.query('ALERTS{rule="node_down"}'), "the resolution")


def test_dashboard_has_the_structure_that_grafana_documents():
    assert 8 <= len(DASHBOARD["uid"]) <= 40
    assert DASHBOARD["graphTooltip"] in (0, 1, 2)
    assert isinstance(DASHBOARD["schemaVersion"], int)
    assert {v["type"] for v in VARIABLES.values()} <= {"datasource", "query", "custom"}
    assert set(re.findall(r"\$\{?([a-z]+)", json.dumps(DASHBOARD))) == VARIABLES.keys()
    ids, cells = [], []
    for panel in DASHBOARD["panels"]:
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        assert 0 <= x < x + w <= 24
        ids.append(panel["id"])
        cells += product(range(x, x + w), range(y, y + h))
    assert (len(set(ids)), len(set(cells))) == (len(ids), len(cells))
    for panel in PANELS:
        assert panel["type"] in ("stat", "table", "timeseries")
        assert panel.keys() >= {"title", "description", "options", "transformations", "targets"}
        assert panel["fieldConfig"].keys() == {"defaults", "overrides"}
        assert panel["datasource"] == {"type": "prometheus", "uid": "${datasource}"}


@pytest.mark.seconds(25)
def test_every_dashboard_query_has_data_during_an_incident(lab, watch):
    incident, cluster = stage("slow-link", lab), LabCluster(lab)
    saver = lab.server(appendonly="yes", rdb_key_save_delay=500_000)
    saver.fill(600)
    saver.call("BGSAVE")
    wait_until(lambda: saving(saver), "a save")
    daemon = watch(*incident.servers, cluster.masters[0], saver)
    pki, tls_port = Pki(lab), lab.port()
    locked = lab.server(tls_port=tls_port, requirepass="pw", user="app on >pw", **pki.server)
    for commands in (["AUTH wrong"], ["GET a"], ["AUTH app pw", "GET a"]):
        Knocker(lab, locked, *commands, rate=1)
    with_tls = {"name": "tls", "tls": pki.client}
    other = watch(f"127.0.0.1:{tls_port}", deployment=with_tls, env={"REDISMON_PASSWORD": "pw"})
    prometheus = Prometheus(lab).start([daemon, other])
    incident.start()
    waiting = {
        target["expr"]
        .replace("$deployment", VARIABLES["deployment"]["allValue"])
        .replace("$top", VARIABLES["top"]["current"]["value"])
        for panel in PANELS
        for target in panel["targets"]
    }
    waiting.add(re.fullmatch(r"label_values\((.*), \w+\)", VARIABLES["deployment"]["query"])[1])

    def all_answered():
        waiting.difference_update([query for query in waiting if prometheus.query(query)])
        return not waiting

    try:
        wait_until(all_answered, "every query to give data", every=0.5)
    except TimeoutError:
        daemon.fail(f"no data for {waiting}")
