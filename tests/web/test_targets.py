import asyncio
import json

import pytest

from redismon.config.schema import Config, Deployment, Target, Tls
from redismon.report.result import Report
from tests import reports
from tests.reports import MASTER, REPLICA, THIRD, FixedMonitor
from tests.web.test_http import fetch, get, served

PATH = "/api/v1/targets"


def watching(*nodes, **state):
    return FixedMonitor(reports.report(nodes), **state)


def node(*what, **fields):
    return reports.node(*what, **{"polls": 5} | fields)


def labels(monitor, query=""):
    status, headers, body = get(PATH + query, monitor)
    assert (status, headers["Content-Type"]) == (200, "application/json; charset=utf-8")
    return {target: group["labels"] for group in json.loads(body) for target in group["targets"]}


def test_dead_nodes_stay_and_a_replaced_master_is_no_master():
    monitor = watching(
        node(MASTER, up=False, is_former_master=True),
        node(REPLICA, "master"),
        node(THIRD, "sentinel", up=False),
    )
    assert labels(monitor) == {
        MASTER: {"deployment": "default", "role": "replica"},
        REPLICA: {"deployment": "default", "role": "master"},
        THIRD: {"deployment": "default", "role": "sentinel"},
    }


def test_what_an_exporter_must_not_or_cannot_reach_is_left_out():
    only_announced, never_read = node(REPLICA, "replica", up=None), node(THIRD, None, up=False)
    monitor = watching(node(), only_announced, never_read, node("unix:///run/redis.sock"))
    assert list(labels(monitor)) == [MASTER]


@pytest.mark.parametrize(
    ("tls", "marked"), [(None, [MASTER, THIRD]), (Tls(), [MASTER, REPLICA, THIRD])]
)
def test_tls_is_marked(tls, marked):
    targets = Target(MASTER, tls=True), Target(REPLICA)
    config = Config(deployments=(Deployment(name="default", targets=targets, tls=tls),))
    found = labels(watching(node(), node(REPLICA), node(THIRD), config=config))
    assert [address for address in found if found[address].get("__meta_redismon_tls")] == marked


@pytest.mark.parametrize(
    "monitor",
    [
        watching(node(), ready=False),
        watching(node(), stalled=True),
        watching(node(polls=1)),
        watching(node(), node(REPLICA, "replica", up=None, polls=0)),
        watching(node(role=None, up=False)),
    ],
    ids=["starting", "stalled", "still discovering", "a peer is not polled yet", "knows nothing"],
)
def test_an_error_lets_prometheus_keep_its_list(monitor):
    assert get(PATH, monitor)[0] == 503


def test_a_node_that_joins_later_does_not_hold_up_the_list():
    async def scenario(monitor):
        async with served(monitor) as address:
            await fetch(address, PATH)
            monitor.latest = reports.report([node(), node(REPLICA, "replica", polls=1)])
            return json.loads((await fetch(address, PATH))[2])

    assert len(asyncio.run(scenario(watching(node())))) == 2


def test_a_shard_without_deployments_has_an_empty_list():
    assert labels(FixedMonitor(Report(()))) == {}


def test_the_targets_and_the_report_of_one_deployment():
    queue = reports.deployment([node(THIRD)], name="queue")
    cache = reports.deployment([node()], [], [reports.finding()], name="cache")
    monitor = FixedMonitor(Report((cache, queue)))
    assert list(labels(monitor, "?deployment=queue")) == [THIRD]
    report = json.loads(get("/api/v1/report?deployment=queue", monitor)[2])
    assert (report["status"], len(report["nodes"]), report["findings"]) == ("ok", 1, [])
    for path in (PATH, "/api/v1/report"):
        status, _, body = get(f"{path}?deployment=cahce", monitor)
        assert (status, "cahce" in json.loads(body)["error"]) == (404, True)
