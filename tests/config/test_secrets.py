from pathlib import Path

import pytest

from redismon.config.loading import load_config
from redismon.config.schema import Credentials
from redismon.errors import UserError


@pytest.mark.parametrize(
    "typed", ["0123", "1e5", "yes", "12:30", "0x1F", "2024-01-01", "a#b", "a@b%c", "pa$$", "a b"]
)
def test_password_stays_as_typed(deployment, typed):
    assert deployment(f"password: {typed}").credentials.password == typed
    assert deployment(f"password: {typed}  # note").credentials.password == typed
    assert deployment(f"password: '{typed}' #note").credentials.password == typed


@pytest.mark.parametrize(
    ("line", "cause"),
    [(f"password: {first}hunter2", first) for first in "@%*&!#`|>"]
    + [(f"password: {first}hunter2 hunter2", first) for first in "*&!"]
    + [
        ("password: hunter2 #hunter2", "comment"),
        ("password: !!hunter2 x", "tag"),
        ("password: [hunter2]", "quotes"),
        ("password: {hunter2}", "quotes"),
        ("password: hunter2: hunter2", "quotes"),
        ("password: 'hunter2", "quotes"),
        ('password: "hunter2\\q"', "backslash"),
        ("password: \u201chunter2\u201d", "typographic"),
        ("password: hunter2${", "$${"),
        ("password:hunter2", "colon"),
        ("password=hunter2: x", "unknown key"),
        ("pasword: hunter2", "`password`"),
        ("sentinel: hunter2", "entries"),
        ("sentinel: {password:hunter2}", "space after each colon"),
        ("sentinel: {password: a,hunter2}", "comma"),
        ("password_file: hunter2", "No such file"),
        ("password:", "no value"),
        ("password: null", "no value"),
        ("password: ''", "empty"),
    ],
)
def test_slip_is_explained_without_the_secret(deployment, refusal, line, cause):
    message = refusal(deployment, line)
    assert message.startswith("redismon.yml:3: ")
    assert cause in message
    assert "hunter2" not in message


def test_comment_after_a_url(write, refusal):
    text = "deployments:\n  - targets: redis://{}"
    assert load_config(write(text.format("a #main"))).deployments[0].targets[0].address == "a:6379"
    assert "as a comment" in refusal(load_config, write(text.format(":pass #word@a")))


def test_anchored_password(deployment):
    loaded = deployment("password: &shared pw", "sentinel: {password: *shared}")
    assert loaded.credentials == loaded.sentinel_credentials == Credentials(None, "pw")


def test_variables(deployment, refusal, monkeypatch):
    monkeypatch.setenv("PW", "a #${OTHER}")
    monkeypatch.delenv("NOT_SET", raising=False)
    assert deployment("password: ${PW}-$${PW}").credentials.password == "a #${OTHER}-${PW}"
    assert deployment("password: ${PW} #note").credentials.password == "a #${OTHER}"
    assert "NOT_SET is not set" in refusal(deployment, "password: ${NOT_SET}")
    assert "needs quotes" in refusal(deployment, "sentinel: {password: ${PW}}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n", "\n\n"])
def test_password_file_beside_the_config(deployment, write, encoding, end):
    write(f"p\u00e4 #ss{end}".encode(encoding), "pw")
    loaded = deployment("username: u", "password_file: pw")
    assert loaded.credentials == Credentials("u", "p\u00e4 #ss")
    assert "#ss" not in repr(loaded)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "empty"),
        ("user\nhunter2\n", "2 lines"),
        ("hunter2 \n", "white space"),
        (b"hunter2\xe4", "UTF-8"),
        pytest.param("hunter2" * 10000, "limit", id="huge"),
    ],
)
def test_bad_password_file(deployment, refusal, write, content, cause):
    write(content, "pw")
    message = refusal(deployment, "password_file: pw")
    assert cause in message
    assert "hunter2" not in message


def test_systemd_credential(deployment, refusal, write, monkeypatch):
    line = "sentinel: {password_credential: pw}"
    assert "LoadCredential" in refusal(deployment, line)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(write("secret\n", "pw").parent))
    assert deployment(line).sentinel_credentials == Credentials(None, "secret")
    assert "only one" in refusal(deployment, "password: a", "password_credential: pw")


def test_environment_fills_in_for_missing_credentials(deployment, refusal, monkeypatch):
    assert deployment().credentials is None
    assert "needs a password" in refusal(deployment, "username: u")
    monkeypatch.setenv("REDISMON_USERNAME", "env")
    assert "REDISMON_PASSWORD" in refusal(load_config, None)
    monkeypatch.setenv("REDISCLI_AUTH", "cli")
    assert deployment().credentials == Credentials("env", "cli")
    monkeypatch.setenv("REDISMON_PASSWORD", "mon")
    assert load_config(None).deployments[0].credentials == Credentials("env", "mon")
    assert deployment("username: u").credentials == Credentials("u", "mon")
    assert deployment("password: own").credentials == Credentials(None, "own")
    assert deployment().sentinel_credentials is None


def test_url_given_as_the_config_file_is_not_repeated():
    with pytest.raises(UserError, match="takes a file") as refusal:
        load_config(Path("redis://:hunter2@127.0.0.1:6379"))
    assert "hunter2" not in str(refusal.value)
