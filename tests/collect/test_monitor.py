import asyncio
import gc
import socket
import threading
import weakref

import pytest

from redismon.collect.monitor import Monitor
from redismon.collect.shared import SharedResources
from redismon.collect.watcher import Watcher
from redismon.config.schema import Config, Credentials, Deployment, Target
from redismon.engine.core import Core
from tests.fakes import play


def watch(addresses, until, timeout=30.0, **deployment):
    """Poll until `until(report)` holds, and return that report."""

    async def run():
        done = asyncio.get_running_loop().create_future()

        def on_report(report):
            if not done.done() and until(report):
                done.set_result(report)

        targets = tuple(Target(address) for address in addresses)
        deployments = (Deployment(name="test", targets=targets, **deployment),)
        monitor = Monitor(
            Config(deployments=deployments, interval=0.05, timeout=timeout), on_report
        )
        task = asyncio.create_task(monitor.run())
        try:
            return await asyncio.wait_for(done, 20)
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    return asyncio.run(run())


def polled(times, node=0):
    return lambda report: len(report.nodes) > node and report.nodes[node].polls >= times


def test_keeps_one_connection_and_reads_the_settings_once(pair):
    master, replica = pair
    report = watch([master.address], polled(6, node=1))
    assert [(link.upstream, link.replica) for link in report.links] == [
        (master.address, replica.address)
    ]
    assert master.connections == replica.connections == 1
    assert master.received.count("CONFIG GET rep*") == 1
    assert master.received[-3:].count("CLIENT LIST TYPE replica") == 1
    assert "CLIENT LIST" not in master.received


@pytest.mark.parametrize("version", ["2.8", "4.0"])
def test_old_servers_are_not_sent_what_they_would_reject(pair, version):
    master, replica = pair
    play(master, replica, "healthy", version)
    watch([master.address], polled(4))
    assert "CLIENT LIST TYPE replica" not in master.received


def test_refused_command_is_not_repeated(pair):
    master, _ = pair
    master.replies["CLIENT LIST TYPE replica"] = "-NOPERM no permissions"
    report = watch([master.address], polled(6))
    assert master.received.count("CLIENT LIST TYPE replica") == 1
    assert any("CLIENT LIST is refused" in entry.reason for entry in report.unchecked)


def test_hung_node_delays_no_other(pair):
    master, replica = pair
    replica.answering.clear()
    report = watch([master.address, replica.address], polled(10))
    assert [(node.up, node.polls > 0) for node in report.nodes] == [(True, True), (None, False)]


def test_hung_node_times_out(pair):
    master, _ = pair
    master.answering.clear()
    report = watch([master.address], polled(1), timeout=0.3)
    assert report.nodes[0].condition == "timed out after 0.4 s waiting for a reply"


@pytest.mark.parametrize(
    ("credentials", "condition"),
    [
        (Credentials(None, "right"), None),
        (Credentials(None, "wrong"), "it refuses the password"),
        (Credentials("ann", "wrong"), "it refuses the ACL user ann, or its password"),
        (None, "it needs a password, and none was given"),
    ],
)
def test_login(pair, credentials, condition):
    master, _ = pair
    master.password = "right"
    report = watch([master.address], polled(1), credentials=credentials, discover=False)
    assert report.nodes[0].condition == condition


def test_name_with_many_addresses_gives_them_all_and_is_resolved_again(pair, monkeypatch):
    master, _ = pair
    hosts = ["127.0.0.1", "127.0.0.2"]
    real = socket.getaddrinfo

    def lookup(host, *arguments, **options):
        if host != "pool.test":
            return real(host, *arguments, **options)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, 0)) for ip in hosts]

    def has_followed(report):
        found = {node.address.split(":")[0] for node in report.nodes}
        if "127.0.0.2" in found:
            hosts[1] = "127.0.0.3"
        return found == {"127.0.0.1", "127.0.0.3"}

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    monkeypatch.setattr("redismon.collect.resolver.REFRESH_AFTER", 0.05)
    report = watch([f"pool.test:{master.port}"], has_followed)
    assert master.address in {node.address for node in report.nodes}


def test_lookup_that_hangs_delays_no_other_node(pair, monkeypatch):
    master, _ = pair
    released, real = threading.Event(), socket.getaddrinfo

    def lookup(host, *arguments, **options):
        if host == "hangs.test":
            released.wait()
            raise socket.gaierror(socket.EAI_AGAIN, "Try again")
        return real(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    try:
        report = watch([master.address, "hangs.test:6379"], polled(1, node=1), timeout=0.75)
    finally:
        released.set()
    assert report.nodes[0].up
    assert report.nodes[1].condition == "timed out after 1 s waiting for its name to resolve"


def test_a_bug_in_judging_is_unknown_and_stops_nothing(pair, monkeypatch, caplog):
    async def run():
        shared = SharedResources()
        core = Core(Deployment(name="test", targets=(Target(pair[0].address),)), 5.0)
        watcher = Watcher(core, shared, 5.0, 30.0, lambda _: None)
        while watcher.evaluator.report.status != "ok":
            await watcher.round(shared.clock.now())
        monkeypatch.setattr(core, "evaluate_in_stages", lambda *_: 1 / 0)
        for _ in range(2):
            await watcher.round(shared.clock.now())
        await watcher.close()
        return watcher.evaluator.report.status

    assert asyncio.run(run()) == "unknown"
    assert caplog.text.count("checking test failed") == 1


def test_a_removed_deployment_is_freed_without_a_collection(pair):
    deployment = Deployment(name="test", targets=(Target(pair[0].address),))

    async def run():
        config = Config(deployments=(deployment,), interval=0.05)
        monitor = Monitor(config, lambda _: None, on_judged=lambda step: step.report)
        task = asyncio.create_task(monitor.run())
        core = weakref.ref(monitor.cores()["test"])
        async with asyncio.timeout(20):
            while not monitor.ready:
                await asyncio.sleep(0.01)
            monitor.reconfigure(Config(deployments=()))
            while core() is not None:
                await asyncio.sleep(0.01)
        assert not task.done()
        task.cancel()

    gc.disable()
    try:
        asyncio.run(run())
    finally:
        gc.enable()
