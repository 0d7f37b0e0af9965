import asyncio
import base64
import errno
import gzip
import json
import socket
import ssl
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
import trustme

from redismon.config.schema import Credentials, Web
from redismon.errors import UserError
from redismon.facts.address import split_address
from redismon.output import metrics
from redismon.output.trends import Trends
from redismon.report.result import StopVerdict
from redismon.web.connections import Listener, Received
from redismon.web.http import make_app, serving
from redismon.web.repeats import Repeats
from tests import reports
from tests.reports import FixedMonitor


@asynccontextmanager
async def served(monitor=None, credentials=lambda: None, **limits):
    app = make_app(monitor or FixedMonitor(), Trends(), lambda: Web(credentials=credentials()))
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


@pytest.mark.parametrize(
    ("query", "ready", "status"),
    [
        ("node=spare:6379", True, 200),
        ("node=spare", True, 200),
        ("node=needed:6379", True, 503),
        ("node=unknown:6379", True, 404),
        ("node=unknown:6379", False, 503),
        ("node=spare:port", True, 400),
        (f"run_id={'a' * 40}", True, 404),
        (f"run_id={'a' * 40}&node=spare", True, 400),
        ("run_id=spare:6379", True, 400),
        ("", True, 400),
        ("node=spare&node=spare:6379&for_good=true", True, 200),
        ("node=spare&node=unknown", True, 404),
        ("node=spare&for_good=maybe", True, 400),
        ("node=spare&for_good=true&for_good=false", True, 400),
        ("node=spare&nodes=needed", True, 400),
        ("node=spare&_=1", True, 200),
        ("host=a", True, 404),
        ("host=a:6379", True, 400),
        ("zone=", True, 400),
        ("node=spare&zone=a", False, 503),
    ],
)
def test_can_stop(query, ready, status):
    verdicts = {
        (address,): StopVerdict((address,), safe, ("a reason",))
        for address, safe in (("spare:6379", True), ("needed:6379", False))
    }
    answer, headers, body = get(
        f"/api/v1/can-stop?{query}", FixedMonitor(ready=ready, verdicts=verdicts)
    )
    assert (answer, json.loads(body)["safe"]) == (status, status == 200)
    assert json.loads(body)["reasons"]
    assert headers["Cache-Control"] == "no-store"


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


@pytest.mark.parametrize("seconds", [0, 60], ids=["slow pieces", "quick pieces"])
def test_concurrent_scrapes_take_turns_with_other_tasks(monkeypatch, seconds):
    monkeypatch.setattr("redismon.web.http.WORKS_AT_A_TIME", seconds)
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
    assert len(made_in) > 200
    assert len(set(made_in)) == (3 if seconds else len(made_in))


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
            ends = asyncio.as_completed([until_closed(*client) for client in idle])
            assert [await next(ends) for _ in range(3)] == [b""] * 3  # so it is full
            assert (await fetch(address, "/metrics"))[0] == 200
            assert await next(ends) == b""
        assert [await end for end in ends] == [b""] * 2

    asyncio.run(scenario())


def test_new_clients_do_not_push_each_other_out():
    async def scenario():
        async with served(most_connections=16, lifetime=600) as address:
            slow = [await asyncio.open_connection(*split_address(address)) for _ in range(15)]
            for _, writer in slow:
                writer.write(b"GET /hea")
            assert (await fetch(address, "/healthz"))[0] == 200  # so those have been read
            new = [await asyncio.open_connection(*split_address(address)) for _ in range(2)]
            assert await until_closed(*slow[0]) == b""
            for client in new:
                client[1].write(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
                assert b" 200 " in await until_closed(*client)
        for client in slow[1:]:
            await until_closed(*client)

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
        async with serving(make_app(FixedMonitor(), Trends(), Web), f"127.0.0.1:{port}"):
            pass

    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="in use"):
        asyncio.run(scenario(taken.getsockname()[1]))


def basic(pair):
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


@pytest.mark.parametrize(
    ("headers", "admitted"),
    [
        (basic("ops:sé:same"), True),
        ({}, False),
        (basic("ops:sé"), False),
        (basic("other:sé:same"), False),
        ({"Authorization": "Basic é!"}, False),
        ({"Authorization": basic("ops:sé:same")["Authorization"].replace("Basic", "X")}, False),
    ],
)
def test_authentication_guards_all_but_the_probes(headers, admitted):
    expected = {"/healthz": 200, "/readyz": 200, "/nothing": 404 if admitted else 401}
    expected |= dict.fromkeys(["/", "/metrics", "/api/v1/report"], 200 if admitted else 401)

    async def scenario():
        async with served(credentials=lambda: Credentials("ops", "sé:same")) as address:
            return {path: (await fetch(address, path, headers=headers))[0] for path in expected}

    assert asyncio.run(scenario()) == expected


def test_new_credentials_apply_at_once():
    async def scenario():
        password = "old"
        async with served(credentials=lambda: Credentials("ops", password)) as address:
            assert (await fetch(address, "/", headers=basic("ops:old")))[0] == 200
            password = "new"
            return await fetch(address, "/", headers=basic("ops:old"))

    status, headers, _ = asyncio.run(scenario())
    assert status == 401
    assert headers["WWW-Authenticate"].startswith("Basic ")


async def send(address, *pieces):
    """The head and the body of the answer. All is sent before the server can accept."""
    client = socket.create_connection(split_address(address))
    client.sendall(pieces[0])
    reader, writer = await asyncio.open_connection(sock=client)
    for piece in pieces[1:]:
        await fetch(address, "/healthz")  # so the piece before has been read
        writer.write(piece)
    if not pieces[-1].endswith(b"\r\n\r\n"):
        writer.write_eof()
    head, _, body = (await until_closed(reader, writer)).partition(b"\r\n\r\n")
    return head, body


FIRST_LINE = b"GET / HTTP/1.0\r\n"
QUICK = b"\r\nContent-Length: "  # only the answer to a repeated request has it
LOGIN = f"Authorization: {basic('ops:old')['Authorization']}\r\n\r\n".encode()


@pytest.fixture
def in_no_hurry(monkeypatch):
    monkeypatch.setattr("redismon.web.http.WORKS_AT_A_TIME", 600)


@pytest.mark.usefixtures("in_no_hurry")
@pytest.mark.parametrize("coding", [b"gzip", b"identity"])
@pytest.mark.parametrize(("path", "news"), [(b"/", b"CRITICAL"), (b"/metrics", b"alert_firing{")])
def test_a_repeated_request_gets_the_same_headers_and_the_news(path, news, coding):
    monitor = FixedMonitor(reports.healthy_pair())
    request = b"GET %b HTTP/1.0\r\nAccept-Encoding: %b\r\n\r\n" % (path, coding)

    async def scenario():
        async with served(monitor) as address:
            first = await send(address, request)
            monitor.latest = reports.slow_chain()
            return first, await send(address, request)

    answers = (first, _), (second, body) = asyncio.run(scenario())
    usual = {h for h in first.split(b"\r\n")[1:] if not h.startswith((b"Date:", b"Server:"))}
    own = {b"Connection: close", b"Content-Length: %d" % len(body)}
    assert set(second.split(b"\r\n")[1:]) == usual | own
    decode = gzip.decompress if coding == b"gzip" else bytes
    assert [news in decode(body) for _, body in answers] == [False, True]


@pytest.mark.usefixtures("in_no_hurry")
def test_a_request_is_repeated_only_whole_and_while_its_login_holds():
    async def scenario():
        password = "old"
        async with served(credentials=lambda: Credentials("ops", password)) as address:
            assert b" 200 " in (await send(address, FIRST_LINE, LOGIN))[0]
            assert b" 200 " not in (await send(address, FIRST_LINE))[0]
            assert b" 200 " not in (await send(address, LOGIN))[0]
            await send(address, FIRST_LINE + LOGIN)
            assert QUICK in (await send(address, FIRST_LINE + LOGIN))[0]
            assert b" 401 " in (await send(address, FIRST_LINE + b"\r\n"))[0]
            password = "new"
            assert b" 401 " in (await send(address, FIRST_LINE + LOGIN))[0]

    asyncio.run(scenario())


@pytest.mark.usefixtures("in_no_hurry")
def test_a_repeated_head_request_gets_no_body_and_a_fault_is_logged(caplog):
    monitor = FixedMonitor()

    async def scenario():
        async with served(monitor) as address:
            for _ in range(2):
                assert (await send(address, b"HEAD / HTTP/1.0\r\n\r\n"))[1] == b""
            await send(address, FIRST_LINE + b"\r\n")
            monitor.latest = None
            assert (await send(address, FIRST_LINE + b"\r\n"))[1] == b""

    asyncio.run(scenario())
    assert "AttributeError" in caplog.text


@asynccontextmanager
async def answering(answer):
    listener = Listener(asyncio.Protocol, lambda _: answer, None, 4, 600)
    await listener.listen("127.0.0.1", 0)
    try:
        async with asyncio.timeout(60):
            yield f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    finally:
        listener.close()


def test_a_quick_answer_may_be_larger_than_the_sockets_buffer():
    body = bytes(range(256)) * 100_000

    async def scenario():
        async with answering((b"head\r\n\r\n", body)) as address:
            return await send(address, b"?")

    assert asyncio.run(scenario()) == (b"head", body)


def test_a_lack_of_descriptors_only_delays_a_client(monkeypatch, caplog):
    monkeypatch.setattr("redismon.web.connections.RESTS_FOR", 0)

    def refuse(_):
        monkeypatch.undo()
        raise OSError(errno.EMFILE, "Too many open files")

    async def scenario():
        async with answering((b"head",)) as address:
            monkeypatch.setattr(socket.socket, "accept", refuse)
            return await send(address, b"?")

    assert asyncio.run(scenario()) == (b"head", b"")
    assert "Too many open files" in caplog.text


@pytest.fixture
def contexts():
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    return server, client


def test_clients_that_stall_in_the_handshake_make_way_too(contexts, caplog, monkeypatch):
    monkeypatch.setattr("redismon.web.connections.HANDSHAKE_SECONDS", 600)
    server, client = contexts

    async def scenario():
        async with served(ssl_context=server, most_connections=3, lifetime=600) as address:
            idle = [await asyncio.open_connection(*split_address(address)) for _ in range(6)]
            async with aiohttp.ClientSession() as session:
                assert (await session.get(f"https://{address}/healthz", ssl=client)).status == 200
            for each in idle[:4]:
                assert await until_closed(*each) == b""
        for each in idle[4:]:
            assert await until_closed(*each) == b""

    asyncio.run(scenario())
    assert caplog.text == ""


def test_tls_serves_no_plain_client(contexts, caplog):
    server, client = contexts

    async def scenario():
        async with served(ssl_context=server) as address, aiohttp.ClientSession() as session:
            with pytest.raises(aiohttp.ClientError):
                await fetch(address, "/")
            async with session.get(f"https://{address}/", ssl=client) as response:
                return await response.text()

    assert "output_buffer_growth" in asyncio.run(scenario())
    assert caplog.text == ""


@pytest.mark.usefixtures("in_no_hurry")
def test_a_request_that_came_over_tls_is_not_repeated_in_the_clear(contexts):
    server, client = contexts

    async def scenario():
        async with served(ssl_context=server) as address:
            reader, writer = await asyncio.open_connection(*split_address(address), ssl=client)
            writer.write(FIRST_LINE + b"\r\n")
            assert b" 200 " in await until_closed(reader, writer)
            return await send(address, FIRST_LINE + b"\r\n")

    assert b"HTTP" not in asyncio.run(scenario())[0]


def test_a_repeat_holds_for_one_address_and_only_while_its_body_is_quick():
    repeats, local = Repeats(lambda: "settings"), Received(b"GET", "127.0.0.1")
    repeats.learn(local, "settings", {}, lambda: iter([b"a", b"b"]), seconds=600)
    assert repeats.answer(local._replace(own_host="192.0.2.1")) is None
    assert repeats.answer(local)[1] == b"ab"
    repeats.learn(local, "settings", {}, lambda: iter([b"a", b"b"]), seconds=0)
    assert repeats.answer(local) is None
