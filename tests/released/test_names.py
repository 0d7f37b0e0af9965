"""Every public name of the release still works. Routes and metrics are in test_upgrade.py."""

import json
import re

import pytest
import trustme
import yaml

from tests.inbox import Inbox
from tests.released.pinned import (
    DATA,
    NAMES,
    ROOT,
    assert_has_fields,
    assert_has_findings,
    load,
    redismon,
)
from tests.released.stand_ins import StandIns

SERVERS = load("daemon.json")["servers"]
# The keys in one column may be used together; those in one row exclude each other.
SECRETS = (
    ("password", "password_file", "password_credential"),
    ("webhook_url", "webhook_url_file", "webhook_url_credential"),
)


@pytest.fixture
def servers():
    with StandIns() as servers:
        yield servers


@pytest.mark.parametrize("name", NAMES["commands"])
def test_command_keeps_its_flags(name):
    done = redismon(*name.split()[1:], "--help")
    assert done.returncode == 0
    offered = [
        set(spellings.split(", "))
        for spellings in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", done.stdout, flags=re.M)
    ]
    pinned = NAMES["commands"][name]
    assert [flag for flag in pinned["flags"] if not any(set(flag) <= o for o in offered)] == []
    assert set(pinned["choices"]) <= set(re.findall(r"[\w-]+", done.stdout))


def nested(keys):
    tree = {}
    for key, value in keys.items():
        *parents, last = key.split(".")
        place = tree
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = value
    return tree


@pytest.mark.parametrize("way", range(3), ids=SECRETS[0])
def test_every_config_key_is_accepted(way, tmp_path):
    authority = trustme.CA()
    certificate = authority.issue_cert("redis.example.com")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    (tmp_path / "secret").write_text("made-up")
    (tmp_path / "url").write_text("https://hooks.example.com/made-up")
    left_out = {key for row in SECRETS for key in row if key != row[way]}
    keys = NAMES["config_keys"].items()
    config = nested({k: v for k, v in keys if k.rpartition(".")[2] not in left_out})
    rules = {rule: pinned["settings"] for rule, pinned in NAMES["rules"].items()}
    config |= {"rules": rules, "deployments": [config["deployments"] | {"rules": rules}]}
    (path := tmp_path / "redismon.yml").write_text(json.dumps(config))
    env = {"SECRET": "made-up", "CREDENTIALS_DIRECTORY": tmp_path}
    done = redismon("validate", "--config", path, env=env)
    assert (done.returncode, done.stderr) == (0, "")


def test_rules_keep_their_ids_and_settings():
    listed = yaml.safe_load(redismon("rules").stdout)["rules"]
    for rule, pinned in NAMES["rules"].items():
        assert set(pinned["settings"]) <= set(listed[rule]), rule


def test_shipped_prometheus_rules_keep_their_alert_names():
    groups = yaml.safe_load((ROOT / "config/prometheus/rules.yml").read_text())["groups"]
    shipped = {rule.get("alert") for group in groups for rule in group["rules"]}
    assert set(NAMES["prometheus_alerts"]) <= shipped


@pytest.mark.parametrize(
    ("env", "login"),
    [
        ({"REDISMON_USERNAME": "watcher", "REDISMON_PASSWORD": "one"}, "AUTH watcher one"),
        ({"REDISCLI_AUTH": "two"}, "AUTH two"),
    ],
)
def test_credentials_come_from_the_environment(env, login, servers):
    redismon("check", SERVERS["healthy_master"], "--window=200ms", env=env, **servers.world)
    assert login in servers.received


@pytest.mark.parametrize(
    ("server", "status"),
    [("healthy_master", "ok"), ("cluster_with_a_failed_member", "warning"), ("dead", "critical")],
)
def test_check_exit_codes(server, status, servers):
    done = redismon("check", SERVERS[server], "--window=1s", "--format=json", **servers.world)
    assert json.loads(done.stdout)["status"] == status
    assert done.returncode == NAMES["exit_codes"][status]


@pytest.mark.parametrize("name", NAMES["commands"])
def test_bad_usage_exits_as_unknown(name):
    done = redismon(*name.split()[1:], "--no-such-flag")
    assert done.returncode == NAMES["exit_codes"]["unknown"]


@pytest.mark.parametrize(("server", "verdict"), [("healthy_master", "ok"), ("alone", "not_safe")])
def test_failover_check(server, verdict, servers):
    node = SERVERS[server]
    done = redismon(
        "failover-check", "--node", node, "--for-good", "--format=json", **servers.world
    )
    assert done.returncode == NAMES["exit_codes"][verdict]
    if verdict == "ok":
        assert_has_fields(json.loads(done.stdout), "failover-check")


def test_a_master_without_persistence_now_needs_the_flag_that_the_changelog_gives(servers):
    node = SERVERS["healthy_master"]
    done = redismon("failover-check", "--node", node, "--format=json", **servers.world)
    assert done.returncode == NAMES["exit_codes"]["not_safe"]
    [reason] = json.loads(done.stdout)["node"]["reasons"]
    assert "no persistence" in reason


def test_explain():
    pinned = load("explain.json")
    done = redismon("explain", DATA / "paste.txt", "--format", "json")
    assert (done.returncode, done.stderr) == (pinned["exit_code"], "")
    report = json.loads(done.stdout)
    assert_has_fields(report, "explain")
    assert_has_findings(report, pinned["findings"], ("rule", "severity"))


@pytest.mark.parametrize(("answer", "verdict"), [(200, "ok"), (500, "undelivered")])
def test_test_alert(answer, verdict, tmp_path):
    with Inbox(answer) as inbox:
        (path := tmp_path / "redismon.yml").write_text(f"webhook: {{urls: ['{inbox.url}']}}")
        port = int(inbox.url.rpartition(":")[2])
        done = redismon("test-alert", "-c", path, ports={port: port})
    assert done.returncode == NAMES["exit_codes"][verdict]
    assert inbox.posts[0].body["alerts"][0]["labels"]["alertname"] == NAMES["test_alert_name"]
