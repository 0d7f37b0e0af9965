import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection

import pytest

from redismon.collect.monitor import Monitor
from redismon.config.schema import Config
from redismon.demo.lab.process import wait_until
from redismon.service.daemon import serve
from redismon.service.settings import DaemonSettings
from redismon.service.shard import Shard
from tests.inbox import Inbox

IDLE = Config(deployments=(), listen="127.0.0.1:0")


def read_until(process, pattern):
    for line in process.stderr:
        if match := re.search(pattern, line):
            return match
    pytest.fail(f"the daemon ended without logging {pattern}")


@pytest.fixture
def dead_target():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def daemon(dead_target):
    command = [sys.executable, "-m", "redismon", "run", dead_target, "--listen", "127.0.0.1:0"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        yield process
        process.kill()


@pytest.mark.timeout(60)
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_serves_on_the_port_it_logs_and_stops_cleanly(daemon, dead_target, stop):
    port = int(read_until(daemon, r"listening on http://127\.0\.0\.1:(\d+)")[1])
    with socket.create_connection(("127.0.0.1", port)):  # an idle client must not hold it up
        scraper = HTTPConnection("127.0.0.1", port)
        scraper.request("GET", "/metrics")
        with scraper.getresponse() as response:
            assert f'node="{dead_target}"' in response.read().decode()
        daemon.send_signal(stop)
        assert daemon.wait() == 0
    log = daemon.stderr.read()
    assert log.endswith(f"stopped on {stop.name}\n")
    assert "Traceback" not in log
    assert daemon.stdout.read() == ""


@pytest.mark.timeout(90)
def test_a_log_reader_that_stops_holds_up_no_page_and_no_shutdown(dead_target, tmp_path):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while os.write(writing, b"x"):
            pass
    os.set_blocking(writing, True)
    with Inbox() as inbox, open(reading), open(writing, "w") as log:
        settings = {"webhook": {"urls": [inbox.url]}, "rules": {"node_down": {"for": "1s"}}}
        (config := tmp_path / "redismon.yml").write_text(json.dumps(settings))
        command = [sys.executable, "-m", "redismon", "run", dead_target, "--config", config]
        with subprocess.Popen([*command, "--listen", "127.0.0.1:0"], stderr=log) as process:
            try:
                wait_until(lambda: inbox.taken, "the page", 60)
                process.terminate()
                assert process.wait() == 0
            finally:
                process.kill()


def test_it_ends_if_polling_fails(monkeypatch):
    async def broken(self):
        raise ZeroDivisionError

    monkeypatch.setattr(Monitor, "run", broken)
    with pytest.raises(ZeroDivisionError):
        asyncio.run(serve(DaemonSettings.read(lambda: lambda: IDLE, Shard(), None)))
