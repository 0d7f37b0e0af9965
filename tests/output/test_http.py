import asyncio
import json
import socket
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest

from redismon.errors import UserError
from redismon.model.address import split_address
from redismon.output import metrics
from redismon.output.http import make_app, serving
from redismon.output.trends import Trends
from tests import reports
from tests.reports import FixedMonitor


@asynccontextmanager
async def served(monitor=None, credentials=lambda: None, **limits):
    app = make_app(monitor or FixedMonitor(), Trends(), credentials)
    async with asyncio.timeout(60), serving(app, "127.0.0.1:0", **limits) as (address,):
        yield address


async def fetch(address, path, method="GET", **options):
    async with aiohttp.request(method, f"http://{address}{path}", **options) as response:
        return response.status, response.headers, await response.text()


def get(path, monitor=None, **options):
    async def scenario():
        async with served(monitor) as address:
            return await fetch(address, path, **options)

    return asyncio.run(scenario())


async def until_closed(reader, writer):
    received = b""
    with suppress(ConnectionError):
        received = await reader.read()
    writer.close()
    return received


@pytest.mark.parametrize(
    ("accepted", "encoding"),
    [("gzip", "gzip"), ("br, gzip;q=0.5", "gzip"), ("gzip;q=0", None), ("identity", None)],
)
def test_metrics_are_compressed_on_request(accepted, encoding):
    status, headers, body = get("/metrics", headers={"Accept-Encoding": accepted})
    assert (status, headers.get("Content-Encoding")) == (200, encoding)
    assert headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert "redismon_alert_firing{" in body


def test_the_report_is_json():
    _, headers, body = get("/api/v1/report")
    assert headers["Content-Type"] == "application/json"
    assert json.loads(body)["status"] == "critical"


@pytest.mark.parametrize(
    ("method", "path", "state", "status"),
    [
        ("GET", "/healthz", {}, 200),
        ("GET", "/healthz", {"stalled": True}, 503),
        ("GET", "/readyz", {}, 200),
        ("GET", "/readyz", {"ready": False}, 503),
        ("HEAD", "/metrics", {}, 200),
        ("POST", "/metrics", {}, 405),
        ("GET", "/nothing", {}, 404),
    ],
)
def test_status_codes(method, path, state, status):
    assert get(path, FixedMonitor(**state), method=method)[0] == status


def test_other_tasks_run_between_any_two_pieces_of_concurrent_scrapes(monkeypatch):
    passes, made_in = 0, []
    real_pieces = metrics.ReportCollector.pieces

    def pieces(collector):
        for piece in real_pieces(collector):
            made_in.append(passes)
            yield piece

    async def scenario():
        nonlocal passes
        async with served(FixedMonitor(reports.cluster(200))) as address:
            scrapes = asyncio.gather(*(fetch(address, "/metrics") for _ in range(3)))
            while not scrapes.done():
                passes += 1
                await asyncio.sleep(0)
            assert [status for status, _, _ in await scrapes] == [200] * 3

    monkeypatch.setattr(metrics.ReportCollector, "pieces", pieces)
    asyncio.run(scenario())
    assert len(set(made_in)) == len(made_in) > 200


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nHo"])
def test_an_idle_or_slow_client_is_cut_off(sent):
    async def scenario():
        async with served(lifetime=0.05) as address:
            reader, writer = await asyncio.open_connection(*split_address(address))
            writer.write(sent)
            return await until_closed(reader, writer)

    assert asyncio.run(scenario()) == b""


def test_idle_clients_make_way_for_a_scraper():
    async def scenario():
        async with served(most_connections=3, lifetime=600) as address:
            idle = [await asyncio.open_connection(*split_address(address)) for _ in range(6)]
            assert (await fetch(address, "/metrics"))[0] == 200
            for client in idle[:4]:
                assert await until_closed(*client) == b""
        for client in idle[4:]:
            assert await until_closed(*client) == b""

    asyncio.run(scenario())


def test_rubbish_is_refused_without_a_traceback(caplog):
    async def scenario():
        async with served() as address:
            reader, writer = await asyncio.open_connection(*split_address(address))
            writer.write(b"GET /metrics HTTP/1.1\r\nno colon\r\n\r\n")
            return await until_closed(reader, writer)

    assert b" 400 " in asyncio.run(scenario())
    assert caplog.text == ""


def test_a_port_in_use_is_the_users_error():
    async def scenario(port):
        async with serving(make_app(FixedMonitor(), Trends(), lambda: None), f"127.0.0.1:{port}"):
            pass

    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="in use"):
        asyncio.run(scenario(taken.getsockname()[1]))
