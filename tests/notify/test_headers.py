import json

import pytest

from redismon.cli.main import run
from tests.inbox import Inbox

SECRET = "s3cret"


def command(name, tmp_path, **webhook):
    keys = {"deployments": [{"targets": "a"}], "webhook": {"urls": "http://127.0.0.1:1"} | webhook}
    (path := tmp_path / "redismon.yml").write_text(json.dumps(keys))
    return run([name, "--config", str(path)])


def test_each_request_carries_them(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", f"{SECRET}\n")
    headers = {"X-Team": "a", "Authorization": "Bearer ${KEY}", "user-agent": "b"}
    with Inbox() as inbox:
        assert command("test-alert", tmp_path, urls=inbox.url, headers=headers) == 0
    assert len(inbox.posts) == 2
    for post in inbox.posts:
        assert post.headers.items() >= (headers | {"Authorization": f"Bearer {SECRET}"}).items()
        assert "User-Agent" not in post.headers


def test_they_follow_no_redirect(tmp_path, capsys):
    with Inbox() as other, Inbox(307, {"Location": other.url}) as inbox:
        assert command("test-alert", tmp_path, urls=inbox.url, headers={"X-Key": SECRET}) != 0
    assert (len(inbox.posts), other.posts) == (1, [])
    assert SECRET not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"headers": {"X-Key": f"{SECRET}\r\nX-Other: b"}}, "one line"),
        ({"headers": {"X-Key": ""}}, "one line"),
        ({"headers": {"X-Key": f"{SECRET}\u00e9"}}, "ASCII"),
        ({"headers": {"X-A\r\nX-B": "a"}}, "name of an HTTP header"),
        ({"headers": {f"X-Key:{SECRET}": None}}, "name of an HTTP header"),
        ({"headers": {"content-length": "1"}}, "remove it"),
        ({"headers": {"X-A": "a", "x-a": "b"}}, "upper and lower case"),
        ({"headers": [f"X-Key: {SECRET}"]}, "not a list"),
        ({"headers": {"authorization": SECRET}, "username": "a", "password": "b"}, "either"),
        ({"headers": {"Authorization": SECRET}, "urls": "http://a:b@127.0.0.1:1"}, "either"),
    ],
)
def test_what_cannot_be_sent_is_refused_and_not_repeated(tmp_path, capsys, keys, words):
    assert command("validate", tmp_path, **keys) == 3
    error = capsys.readouterr().err
    assert words in error and SECRET not in error
