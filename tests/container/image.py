"""The built image. `make test-container` names this file; plain pytest does not collect it."""

import json
import os
import subprocess

import pytest

from redismon.demo.lab.process import wait_until
from tests.live.harness import http_get


def buildah(*words):
    return subprocess.run(["buildah", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def settings():
    image = json.loads(buildah("inspect", "--type", "image", os.environ["REDISMON_IMAGE"]))
    return image["Docker"]["config"]


@pytest.fixture(scope="module")
def container():
    name = buildah("from", "--pull-never", os.environ["REDISMON_IMAGE"]).strip()
    yield name
    buildah("rm", name)


def inside(container, *command, volumes=()):
    # A chroot shares this machine's /dev/shm, where the image would leave its address.
    options = ["--env=REDISMON_URL_FILE=/mnt/url", *(f"--volume={v}" for v in volumes)]
    return ["buildah", "run", *options, container, "--", *command]


def run(command):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_it_is_not_root_and_holds_no_build_tools(container):
    assert run(inside(container, "id", "-u")).stdout == "65532\n"
    assert run(inside(container, "ls", "/opt")).stdout == "redismon\n"


def test_its_entry_point_checks_a_live_server(container, settings, lab):
    master = lab.server()
    replica = lab.replica(master)
    check = ["check", master.address, "--window", "1s", "--format", "json"]
    done = run(inside(container, *settings["Entrypoint"], *check))
    assert done.returncode == 0, done.stdout + done.stderr
    assert [link["replica"] for link in json.loads(done.stdout)["links"]] == [replica.address]


def test_its_command_serves_and_its_health_check_follows(container, settings, lab):
    server, listen = lab.server(), f"127.0.0.1:{lab.port()}"
    etc, memory = lab.directory(), lab.directory()
    (etc / "redismon.yml").write_text(f"deployments: [{{targets: ['{server.address}']}}]")
    etc.chmod(0o755)
    memory.chmod(0o777)
    volumes = [f"{etc}:/etc/redismon:ro", f"{memory}:/mnt"]
    probe = inside(container, *settings["Healthcheck"]["Test"][1:], volumes=volumes)
    assert "is not listening yet" in run(probe).stderr

    # A chroot shares this machine's network, so the daemon must keep to loopback.
    command = [word.replace("0.0.0.0:19121", listen) for word in settings["Cmd"]]
    assert listen in command
    log = lab.directory() / "log"
    daemon = lab.spawn(inside(container, *settings["Entrypoint"], *command, volumes=volumes), log)
    wait_until(lambda: not daemon.running or run(probe).returncode == 0, "a healthy container")
    assert "state is kept in /var/lib/redismon/" in log.read_text()
    wait_until(lambda: '"up":true' in http_get(listen, "/api/v1/report")[1].replace(" ", ""), "up")
    assert http_get(listen, "/")[0] == 200
    daemon.terminate()
    wait_until(lambda: "does not answer" in run(probe).stderr, "an unhealthy container")
