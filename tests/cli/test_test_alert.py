import json
import ssl
from base64 import b64encode
from datetime import datetime

import pytest
import trustme

from redismon.cli.main import run
from tests.inbox import Inbox


@pytest.fixture
def send(tmp_path, capsys):
    def send(**settings):
        (path := tmp_path / "redismon.yml").write_text(json.dumps(settings))
        code = run(["test-alert", "--config", str(path)])
        output = capsys.readouterr()
        assert "s3cr3t" not in output.out + output.err
        return code, (output.out + output.err).splitlines()

    return send


def test_every_receiver_gets_an_alert_that_ends(send):
    with Inbox() as manager, Inbox() as hook, Inbox() as slack:
        code, lines = send(
            alertmanager={"urls": manager.url},
            webhook={"urls": f"{hook.url}/s3cr3t"},
            slack={"webhook_url": f"{slack.url}/s3cr3t"},
        )
    assert code == 0
    assert lines == [
        f"alertmanager-1 ({manager.url.removeprefix('http://')}): delivered",
        "webhook-1: delivered",
        "slack: delivered",
    ]
    [[alert]] = manager.taken
    lasts = datetime.fromisoformat(alert["endsAt"]) - datetime.fromisoformat(alert["startsAt"])
    assert lasts.total_seconds() == 120
    assert [body["status"] for body in hook.taken] == ["firing", "resolved"]
    assert "This is a test" in slack.taken[0]["text"]


def test_each_failure_is_named(send, lab):
    dead = f"http://127.0.0.1:{lab.port()}/s3cr3t"
    with Inbox() as sound, Inbox(404, text="no_service") as slack:
        moved = lab.enter_context(Inbox(307, {"Location": sound.url}))
        code, lines = send(
            webhook={"urls": [dead, moved.url, sound.url]}, slack={"webhook_url": slack.url}
        )
    assert code == 2
    assert lines == [
        "webhook-1: FAILED: connection refused",
        "webhook-2: FAILED: HTTP 307: redirects are not followed",
        "webhook-3: delivered",
        "slack: FAILED: HTTP 404: no_service",
    ]


def test_tls_and_basic_authentication(send, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Inbox(tls=context) as box:
        keys = {"urls": box.url, "username": "me", "password": "s3cr3t\u20ac"}
        code, [line] = send(alertmanager=keys)
        assert (code, box.posts) == (2, [])
        assert "certificate is not trusted" in line
        assert send(alertmanager=keys | {"ca_file": "ca.pem"})[0] == 0
    [post] = box.posts
    assert post.headers["Authorization"] == "Basic " + b64encode("me:s3cr3t€".encode()).decode()


def test_a_proxy_carries_all_but_loopback(send, monkeypatch):
    with Inbox() as proxy, Inbox() as near:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.invalid")
        # Were the proxy ignored, this name could only lead to loopback.
        far = f"http://pager.localhost:{near.url.rpartition(':')[2]}/hook"
        assert send(webhook={"urls": [far, near.url]})[0] == 0
    assert [post.path for post in proxy.posts] == [far, far]
    assert len(near.posts) == 2


def test_a_file_without_receivers_is_an_error(send):
    code, [line] = send(interval="2s")
    assert code == 3
    assert "names no receiver" in line
