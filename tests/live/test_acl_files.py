"""What each shipped ACL line can read, and that the narrower one is enough."""

import re
from pathlib import Path

import pytest
import redis
import yaml

from redismon.demo.lab.process import LOOPBACK
from tests.live.harness import check
from tests.live.scenarios import stage

ROOT = Path(__file__).parents[2]
PASSWORD = "monitor-5512"
SERVER_SECRETS = {"requirepass": "default-9034", "masterauth": "upstream-7718"}


def shipped_user(name):
    line = (ROOT / "config" / name).read_text().splitlines()[-1]
    return line.removeprefix("user ").replace("CHANGE_ME", PASSWORD)


def declared_in_the_manual():
    section = (ROOT / "docs/discovery.md").read_text().split("### Without CONFIG GET")[1]
    example = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, flags=re.S)[1])
    return example["deployments"][0]["declared"]


@pytest.fixture
def log_in(lab):
    """Gives a client of a server that has passwords, as the user of an ACL file."""

    def as_user_of(name):
        server = lab.server(user=shipped_user(name))
        login = {"username": "redismon", "password": PASSWORD, "decode_responses": True}
        server.configure(masterauth=SERVER_SECRETS["masterauth"])
        server.configure(requirepass=SERVER_SECRETS["requirepass"])
        return lab.enter_context(redis.Redis(LOOPBACK, server.port, **login))

    return as_user_of


def test_the_full_line_reads_the_servers_passwords(log_in):
    client = log_in("redis-acl.conf")
    for name, secret in SERVER_SECRETS.items():
        assert client.config_get(name) == {name: secret}


def test_the_variant_reads_no_password(log_in):
    client = log_in("redis-acl-no-config.conf")
    for name, secret in SERVER_SECRETS.items():
        with pytest.raises(redis.exceptions.NoPermissionError):
            client.config_get(name)
        assert secret not in str(client.info("everything"))
    for command in ("ACL LIST", "ACL GETUSER default", "ACL LOG", "SLOWLOG GET"):
        with pytest.raises(redis.exceptions.NoPermissionError):
            client.execute_command(*command.split())


def test_the_variant_lacks_nothing_else():
    full, variant = map(shipped_user, ("redis-acl.conf", "redis-acl-no-config.conf"))
    assert variant == full.replace(" +config|get", "").replace(" +acl|list +acl|log", "").replace(
        " +slowlog|get", ""
    )


@pytest.mark.seconds(20)
def test_the_variant_with_declared_settings_is_healthy_and_counts_down(lab, watch):
    incident = stage("slow-link", lab)
    for server in incident.servers:
        server.call("ACL", "SETUSER", *shipped_user("redis-acl-no-config.conf").split())
    access = {"username": "redismon", "password": PASSWORD, "declared": declared_in_the_manual()}
    daemon = watch(incident.master, deployment=access)
    daemon.wait_healthy()
    result = check("--config", daemon.config_file, "--window", "2s")
    assert (result.code, result.report["status"]) == (0, "ok")
    assert [node["up"] for node in result.report["nodes"]] == [True, True]
    refusals = [entry["object"] for entry in incident.master.client.acl_log()]
    assert {name.split("|")[0] for name in refusals} == {"config", "acl"}

    incident.start()
    daemon.wait_firing("output_buffer_growth", node=incident.master)
    daemon.wait(
        lambda: 60 < (daemon.report["links"][0]["disconnect_in_seconds"] or 0) < 300,
        "a countdown from the declared limit",
    )
