"""A real Prometheus finds the targets of a real exporter through the daemon."""

import pytest
import yaml

from tests.integration.stack import CONFIG, Prometheus
from tests.live.groups import guard, wait_promoted
from tests.live.pki import Pki


def scraping(lab, daemon, *exporter_flags):
    exporter = f"127.0.0.1:{lab.port()}"
    command = ["prometheus-redis-exporter", "-redis.addr=", f"-web.listen-address={exporter}"]
    lab.spawn([*command, *exporter_flags], lab.directory() / "exporter.log")
    text = (CONFIG / "prometheus/redis-exporter.yml").read_text()
    for shipped, ours in ("127.0.0.1:19121", daemon.listen), ("127.0.0.1:9121", exporter):
        text = text.replace(shipped, ours)
    config = yaml.safe_load(text.replace("10s", "1s"))
    return Prometheus(lab).start_with(config | {"global": {"scrape_interval": "1s"}})


def wait_scraped(daemon, prometheus, roles, dead=()):
    wanted = sorted(
        (s.address, "orders", role, str(int(s not in dead))) for s, role in roles.items()
    )

    def scraped():
        return sorted(
            (*(each["metric"][key] for key in ("instance", "deployment", "role")), each["value"][1])
            for each in prometheus.query("redis_up")
        )

    daemon.wait(lambda: scraped() == wanted, f"Prometheus to hold {wanted}")


@pytest.mark.seconds(35)
def test_the_roles_follow_a_failover(lab, watch):
    master = lab.server()
    replica = lab.replica(master)
    sentinels = guard(lab, master, replica)
    daemon = watch(sentinels[0], deployment={"name": "orders"})
    prometheus = scraping(lab, daemon)
    others = dict.fromkeys(sentinels, "sentinel")
    wait_scraped(daemon, prometheus, {master: "master", replica: "replica", **others})

    master.kill()
    wait_promoted(replica)
    wait_scraped(daemon, prometheus, {master: "replica", replica: "master", **others}, [master])
    [series] = prometheus.query('redis_instance_info{role="master"}')
    assert series["metric"]["exported_role"] == "master"  # the exporter's own reading


@pytest.mark.seconds(15)
def test_a_node_with_tls_is_scraped_with_tls(lab, watch):
    pki, port = Pki(lab), lab.port()
    lab.server(tls_port=port, tls_auth_clients="no", **pki.server)
    daemon = watch(f"127.0.0.1:{port}", deployment={"tls": pki.client})
    prometheus = scraping(lab, daemon, "-skip-tls-verification")
    [series] = daemon.wait(lambda: prometheus.query("redis_up == 1"), "a scrape over TLS")
    assert series["metric"]["instance"] == f"127.0.0.1:{port}"
