"""The manual's preStop hook, with only the programs of a Redis image, against a real daemon."""

import json
import shlex
import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from redismon.demo.lab.process import LOOPBACK, wait_until
from tests.chart.helm import EXAMPLES, MANUAL, ROOT
from tests.live.groups import assert_names
from tests.live.harness import REDISMON
from tests.live.test_upgrade_script import find_cli

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the images hold Linux's programs")

[POD] = [each for each in EXAMPLES if "containers" in each]
[CONTAINER] = POD["containers"]
COMMAND = CONTAINER["lifecycle"]["preStop"]["exec"]["command"]
*_, MANUALS_DAEMON, MANUALS_PORT, MANUALS_SECONDS = COMMAND
IN_EVERY_IMAGE = ("sh", "base64", "cat", "date", "sed", "sleep", "timeout", "tr")
GAVE_UP = "STOPPING WITHOUT APPROVAL"
# Another address of this machine, which stands for a pod's ClusterIP.
CLUSTER_IP = "127.0.0.2"


def find(program):
    path = shutil.which(program)
    assert path, f"{program} is not on PATH; `make test-tools` provides it"
    return path


def programs_of(image):
    """The official Debian images have what Bitnami's have. Alpine has no bash, but BusyBox."""
    if image == "alpine":
        applets = {name: [find("busybox"), name] for name in (*IN_EVERY_IMAGE, "wget")}
        return {**applets, "valkey-cli": [find_cli()]}
    programs = {name: [find(name)] for name in (*IN_EVERY_IMAGE, "bash")}
    return {**programs, "redis-cli": [find_cli()]}


class Pod:
    """Runs the hook as the kubelet would, with this test's addresses in place of the manual's."""

    def __init__(self, lab, image):
        self._lab = lab
        self.programs = lab.directory()
        self._container_log = lab.directory() / "container.log"
        self._output = lab.directory() / "hook.log"
        for name, words in programs_of(image).items():
            (self.programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            (self.programs / name).chmod(0o755)

    def start_hook(self, listen, server, seconds=MANUALS_SECONDS, **env):
        [mount] = CONTAINER["volumeMounts"]
        ours = {
            f"{mount['mountPath']}/pre-stop.sh": ROOT / "config/pre-stop.sh",
            MANUALS_DAEMON: listen,
            MANUALS_PORT: server.port,
            MANUALS_SECONDS: seconds,
            "status.podIP": LOOPBACK,
            "/proc/1/fd/1": self._container_log,
        }
        manuals = {
            each["name"]: ours[each.get("value") or each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in CONTAINER["env"]
        }
        variables = [f"{k}={v}" for k, v in {"PATH": self.programs, **manuals, **env}.items()]
        command = [str(ours.get(word, word)) for word in COMMAND]
        self._container_log.write_text("")
        self.hook = self._lab.spawn([find("env"), "-i", *variables, *command], self._output)

    def run_hook(self, *arguments, **options):
        self.start_hook(*arguments, **options)
        return self.exit_code()

    def exit_code(self):
        try:
            return self.hook.process.wait(60)
        finally:
            print(self.output)

    @property
    def output(self):
        return self._output.read_text()

    @property
    def log(self):
        return self._container_log.read_text()

    def assert_gave_up(self, *why):
        assert self.exit_code() == 1
        for text in (self.log, self.output):
            assert_names(text.splitlines()[-1], GAVE_UP, *why)


@pytest.fixture(params=["debian", "alpine"])
def pod(lab, request):
    return Pod(lab, request.param)


def watch_all(watch, *targets, nodes, **settings):
    daemon = watch(*targets, **settings)
    daemon.wait(lambda: sum(bool(n["up"]) for n in daemon.report["nodes"]) == nodes, "every node")
    daemon.wait_healthy()
    return daemon


def test_the_manual_mounts_the_script_and_leaves_time_to_save():
    [volume], [mount] = POD["volumes"], CONTAINER["volumeMounts"]
    assert volume["name"] == mount["name"]
    assert f"configmap {volume['configMap']['name']} --from-file=config/pre-stop.sh" in MANUAL
    assert all(isinstance(word, str) for word in COMMAND)
    assert int(MANUALS_SECONDS) + 30 < POD["terminationGracePeriodSeconds"]


def test_it_waits_until_the_master_has_a_replica_again(lab, watch, pod):
    master = lab.server(appendonly="yes")
    replica = lab.replica(master, appendonly="yes")
    daemon = watch_all(watch, master, replica, nodes=2)
    replica.kill()
    pod.start_hook(daemon.listen, master)
    wait_until(lambda: "waiting: it is not safe" in pod.log, "a refusal")
    assert pod.hook.running
    replica.start()
    assert pod.exit_code() == 0
    assert_names(pod.log.splitlines()[-1], ": safe to stop", master)


@pytest.mark.parametrize("host", ["localhost", CLUSTER_IP], ids=["host name", "ClusterIP"])
def test_it_finds_a_node_by_what_it_announces(lab, watch, pod, host):
    master = lab.server()
    replica = lab.replica(master, bind=f"{LOOPBACK} {CLUSTER_IP}", replica_announce_ip=host)
    daemon = watch_all(watch, master, nodes=2)
    assert pod.run_hook(daemon.listen, replica, POD_IP="") == 0
    assert_names(pod.log, f'"address": "{host}:{replica.port}"')


def test_without_the_password_the_pods_ip_finds_a_node_that_announces_a_host_name(lab, watch, pod):
    master = lab.server(requirepass="secret")
    secrets = {"requirepass": "secret", "masterauth": "secret"}
    replica = lab.replica(master, replica_announce_ip="localhost", **secrets)
    daemon = watch_all(watch, master, nodes=2, deployment={"password": "secret"})
    assert pod.run_hook(daemon.listen, replica) == 0
    assert_names(pod.log, f'"address": "localhost:{replica.port}"')

    pod.start_hook(daemon.listen, replica, seconds=1, POD_IP="")
    pod.assert_gave_up("did not give its run id")
    assert pod.run_hook(daemon.listen, replica, POD_IP="", REDISCLI_AUTH="secret") == 0


def test_it_asks_about_a_sentinel(lab, watch, pod):
    master = lab.server()
    lab.replica(master)
    first, second, _ = lab.sentinels(master)
    daemon = watch_all(watch, first, nodes=5)
    assert pod.run_hook(daemon.listen, second, POD_IP="") == 0
    assert_names(pod.log, second)
    second.kill()
    pod.start_hook(daemon.listen, first, seconds=3)
    pod.assert_gave_up("not safe")


def test_it_logs_in_to_the_daemon(lab, pod):
    master = lab.server()
    replica = lab.replica(master)
    listen, password = f"{LOOPBACK}:{lab.port()}", "a long % password \\n" * 5
    (config := lab.directory() / "redismon.yml").write_text(
        json.dumps(
            {
                "listen": listen,
                "web": {"username": "hook", "password": password},
                "deployments": [{"targets": [master.address]}],
            }
        )
    )
    lab.spawn([*REDISMON, "run", "--config", config], config.with_suffix(".log"))
    assert pod.run_hook(listen, replica, GATE_LOGIN=f"hook:{password}") == 0
    pod.start_hook(listen, replica, seconds=1, GATE_LOGIN="hook:mistaken")
    pod.assert_gave_up("refused the login")
    assert "% password" not in pod.output
    assert "mistaken" not in pod.output


def test_it_says_so_if_the_stop_never_becomes_safe(lab, watch, pod):
    master = lab.server()
    pod.start_hook(watch(master).listen, master, seconds=3)
    # BusyBox's wget does not show the body of a refusal.
    reasons = ["has no replica"] if (pod.programs / "bash").exists() else []
    pod.assert_gave_up("not safe", *reasons)


def test_it_says_so_if_the_daemon_does_not_watch_the_node(lab, watch, pod):
    daemon = watch_all(watch, lab.server(), nodes=1)
    pod.start_hook(daemon.listen, lab.server(), seconds=3)
    pod.assert_gave_up("does not watch")


@pytest.mark.parametrize("accepts", [False, True], ids=["is down", "hangs"])
def test_it_says_so_if_the_daemon_does_not_answer(lab, pod, accepts):
    listener = lab.enter_context(socket.socket())
    listener.bind((LOOPBACK, 0))
    if accepts:
        listener.listen()
    pod.start_hook(f"{LOOPBACK}:{listener.getsockname()[1]}", lab.server(), seconds=3)
    pod.assert_gave_up("did not answer")


def test_a_200_from_another_program_is_no_approval(lab, pod):
    class SaysOk(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    other = lab.enter_context(HTTPServer((LOOPBACK, 0), SaysOk))
    threading.Thread(target=other.serve_forever, daemon=True).start()
    lab.callback(other.shutdown)
    pod.start_hook(f"{LOOPBACK}:{other.server_port}", lab.server(), seconds=1)
    pod.assert_gave_up("not as redismon does")


def test_it_says_so_at_once_if_it_cannot_ask(lab):
    pod, server, listen = Pod(lab, "debian"), lab.server(), f"{LOOPBACK}:{lab.port()}"
    pod.start_hook(f"http://{listen}/", server)
    pod.assert_gave_up("HOST:PORT")
    pod.start_hook(listen, server, seconds="4m")
    pod.assert_gave_up("must be numbers")
    (pod.programs / "bash").unlink()
    pod.start_hook(listen, server)
    pod.assert_gave_up("neither bash nor wget")


def test_a_log_that_cannot_be_written_does_not_change_the_answer(lab, watch, pod):
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch_all(watch, master, nodes=2)
    assert pod.run_hook(daemon.listen, replica, HOOK_LOG=lab.directory()) == 0
    assert_names(pod.output, ": safe to stop")


def test_it_does_not_approve_a_master_that_would_come_back_empty(lab, watch, pod):
    master = lab.server()
    replica = lab.replica(master)
    master.fill(500)
    daemon = watch_all(watch, master, replica, nodes=2)
    pod.start_hook(daemon.listen, master, 1)
    pod.assert_gave_up("not safe to stop")
