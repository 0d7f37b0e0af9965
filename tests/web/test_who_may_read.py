"""The Host header, and what other machines get. All traffic is on loopback."""

import asyncio

import pytest

from redismon.config.loading import load_config
from redismon.config.schema import Credentials, Web
from redismon.errors import UserError
from redismon.output.trends import Trends
from redismon.web import access
from redismon.web.hosts import BOUND_HOSTS
from redismon.web.http import make_app, serving
from tests.reports import FixedMonitor
from tests.web.test_http import fetch

REPORT, GATE = "/api/v1/report", "/api/v1/can-stop?node=unknown:6379"
SERVICE = "redismon.monitoring.svc:19121"
LOGIN = {"Authorization": "Basic YTpi"}


def ask(path, host, settings=None, *, headers=None, everywhere=False, public_url=None):
    async def scenario():
        monitor = FixedMonitor()
        monitor.public_url = public_url
        app = make_app(monitor, Trends(), lambda: settings or Web())
        async with asyncio.timeout(60), serving(app, "127.0.0.1:0") as (address,):
            if everywhere:
                app[BOUND_HOSTS][:] = ["0.0.0.0"]
            status, _, body = await fetch(address, path, headers={"Host": host, **(headers or {})})
            return status, body

    return asyncio.run(scenario())


@pytest.fixture
def from_the_network(monkeypatch):
    monkeypatch.setattr(access, "came_over_loopback", lambda request: False)
    return lambda path, *settings, **more: ask(path, SERVICE, *settings, everywhere=True, **more)


@pytest.mark.parametrize("port", ["", ":19121"])
@pytest.mark.parametrize("host", ["localhost", "LocalHost.", "127.0.0.1", "127.0.0.2", "[::1]"])
def test_loopback_names_work(host, port):
    assert ask(REPORT, host + port)[0] == 200


@pytest.mark.parametrize(
    "host",
    [
        *("other.example", "other.example:19121", "localhost.other.example", "192.0.2.1"),
        *("127.0.0.1.other.example", "localhost@other.example", "localhost:x", "[::1", "."),
    ],
)
def test_another_name_is_refused_with_the_key_to_set(host):
    status, body = ask(REPORT, host, headers={"X-Forwarded-Host": "localhost"})
    assert status == 403
    assert "web.allowed_hosts" in body


@pytest.mark.parametrize("path", ["/", "/metrics", GATE, "/nowhere"])
@pytest.mark.parametrize("settings", [Web(public=True), Web(credentials=Credentials("a", "b"))])
def test_no_route_or_setting_gets_past_the_name(path, settings):
    assert ask(path, "other.example", settings, headers=LOGIN)[0] == 403


def test_names_can_be_added():
    assert ask(REPORT, "Ops.example:8443", Web(allowed_hosts=("ops.example",)))[0] == 200
    assert ask(REPORT, "ops.example", public_url="https://ops.example:8443/redismon")[0] == 200
    assert ask(REPORT, "other.example", public_url="https://ops.example")[0] == 403


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_may_use_any_name(path):
    assert ask(path, "192.0.2.1:19121")[0] == 200


def test_on_every_address_only_a_local_reader_must_use_a_local_name():
    assert ask(REPORT, "localhost:8080", everywhere=True)[0] == 200
    assert ask(REPORT, "other.example", everywhere=True)[0] == 403
    assert ask("/metrics", SERVICE, everywhere=True)[0] == 200


@pytest.mark.parametrize("path", ["/", REPORT, f"/{REPORT}", "/api/v1/check"])
def test_the_network_does_not_get_the_report(from_the_network, path):
    status, body = from_the_network(path, headers={"Host": "localhost"})
    assert status == 403
    assert "web.password_file" in body


def test_the_network_gets_probes_metrics_and_the_gate(from_the_network):
    paths = ("/healthz", "/readyz", "/metrics", "/runbook/link_down")
    assert [from_the_network(path)[0] for path in paths] == [200] * 4
    assert from_the_network("/api/v1/targets")[0] != 403
    assert '"safe": false' in from_the_network(GATE)[1]


def test_a_login_a_token_or_the_public_key_opens_the_report(from_the_network):
    guarded, with_token = Web(credentials=Credentials("a", "b")), Web(admin_token="t")
    assert from_the_network(REPORT, guarded, headers=LOGIN)[0] == 200
    assert from_the_network("/metrics", guarded)[0] == 401
    assert from_the_network(REPORT, with_token, headers={"Authorization": "Bearer t"})[0] == 200
    assert from_the_network(REPORT, with_token, headers={"Authorization": "Bearer u"})[0] == 403
    assert from_the_network(REPORT, Web(public=True))[0] == 200


def load(tmp_path, web):
    (path := tmp_path / "redismon.yml").write_text(f"deployments: [{{targets: a}}]\nweb: {web}\n")
    return load_config(path).web


def test_allowed_hosts_are_spelled_as_in_a_request(tmp_path):
    web = load(tmp_path, "{allowed_hosts: [Ops.Example, 'a.example:8443', '[fd00::0001]']}")
    assert web.allowed_hosts == ("ops.example", "a.example", "fd00::1")


@pytest.mark.parametrize(
    ("web", "words"),
    [
        ("{allowed_hosts: ['https://ops.example']}", "not a URL"),
        ("{allowed_hosts: ['*']}", "pattern"),
        ("{public: true, username: a, password: b}", "either it or a password"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, web, words):
    with pytest.raises(UserError, match=words):
        load(tmp_path, web)
