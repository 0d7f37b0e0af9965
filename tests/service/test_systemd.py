"""The notify protocol, over a real socket."""

import asyncio
import os
import signal
import socket
import sys
import time
import uuid

import pytest

from redismon.collect.monitor import Monitor
from redismon.config.schema import Config
from redismon.service.daemon import serve
from redismon.service.settings import DaemonSettings
from redismon.service.shard import Shard
from redismon.service.systemd import Systemd


@pytest.fixture(params=["path", "abstract"] if sys.platform == "linux" else ["path"])
def manager(request, monkeypatch, lab):
    name = f"@{uuid.uuid4()}" if request.param == "abstract" else str(lab.directory() / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", name)
        monkeypatch.setenv("WATCHDOG_USEC", "300000")
        monkeypatch.delenv("WATCHDOG_PID", raising=False)
        yield manager


def hear(manager, key):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        message = dict(line.split("=", 1) for line in manager.recv(4096).decode().split("\n"))
        if key in message:
            return message
    pytest.fail(f"no {key} arrived")


def test_start_reload_and_stop(manager, lab):
    config = lab.directory() / "redismon.yml"
    good = f"listen: 127.0.0.1:0\ndeployments: [{{targets: ['127.0.0.1:{lab.port()}']}}]\n"
    config.write_text(good)
    command = [sys.executable, "-m", "redismon", "run", "--config", config]
    daemon = lab.spawn(command, config.with_suffix(".log")).process
    assert hear(manager, "READY")["STATUS"].startswith("polls 1 deployment every 2 s")
    assert hear(manager, "WATCHDOG") == {"WATCHDOG": "1"}
    for text, failed in ((good + "intervall: 1s", True), (good, False)):
        config.write_text(text)
        asked = time.monotonic()
        daemon.send_signal(signal.SIGHUP)
        assert asked <= int(hear(manager, "RELOADING")["MONOTONIC_USEC"]) / 1e6 <= time.monotonic()
        status = hear(manager, "READY")["STATUS"]
        assert ("reload failed" in status) == ("intervall" in status) == failed
    daemon.terminate()
    hear(manager, "STOPPING")
    assert daemon.wait(30) == 0


def test_the_watchdog_starves_while_polling_is_stalled(manager, monkeypatch):
    config = Config(deployments=(), listen="127.0.0.1:0")
    monkeypatch.setattr(Monitor, "stalled", True)

    async def run():
        daemon = asyncio.create_task(
            serve(DaemonSettings.read(lambda: lambda: config, Shard(), None))
        )
        assert "stalled" in (await asyncio.to_thread(hear, manager, "READY"))["STATUS"]
        await asyncio.sleep(0.5)  # five feeds' time
        monkeypatch.setattr(Monitor, "stalled", False)
        heard = [await asyncio.to_thread(manager.recv, 4096) for _ in range(2)]
        daemon.cancel()
        return heard

    status, feed = asyncio.run(run())
    assert status.startswith(b"STATUS=polls nothing")
    assert feed == b"WATCHDOG=1"


def test_another_process_s_watchdog_is_left_alone(monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "2000000")
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid()))
    assert Systemd().watchdog == 2
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid() + 1))
    assert Systemd().watchdog is None


def test_a_dead_socket_is_reported_once(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "gone"))
    systemd = Systemd()
    assert not systemd.ready("") and not systemd.ready("")
    assert caplog.text.count("cannot notify systemd") == 1
