import re
import ssl
from pathlib import Path

import pytest
import trustme

from redismon.config.daemon_keys import AlertmanagerKeys, SlackKeys, WebhookKeys, WebKeys
from redismon.config.decoding import fields_of
from redismon.config.loading import load_config
from redismon.config.schema import Credentials, Recorder, ServerTls
from redismon.config.tls import check_certificates, server_context

ROOT = Path(__file__).parents[2]
HOOK = "https://hooks.example.com/s3cr3t/x"


@pytest.fixture
def load(write):
    return lambda text: load_config(write(f"deployments: [{{targets: a}}]\n{text}"))


def test_receivers(load, write):
    write(HOOK + "\n", "slack.url")
    config = load(
        "alertmanager:\n"
        "  urls: [http://a:9093/, http://a:9093/api/v2/alerts, 'http://u:s3cr3t%40@b/am']\n"
        "  username: me\n"
        "  password: s3cr3t\n"
        f"webhook: {{urls: '{HOOK}?key=1'}}\n"
        "slack: {webhook_url_file: slack.url}\n"
    )
    assert [(each.name, each.url, each.credentials) for each in config.receivers] == [
        ("alertmanager-1", "http://a:9093/api/v2/alerts", Credentials("me", "s3cr3t")),
        ("alertmanager-2", "http://b/am/api/v2/alerts", Credentials("u", "s3cr3t@")),
        ("webhook-1", f"{HOOK}?key=1", None),
        ("slack", HOOK, None),
    ]
    assert "s3cr3t" not in repr(config)


def test_spaces_around_a_slack_url_are_dropped(load, write):
    write(f" {HOOK} \t\r\n", "slack.url")
    assert load("slack: {webhook_url_file: slack.url}").receivers[0].url == HOOK


def test_slack_url_from_a_credential(load, write, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(write(HOOK, "slack").parent))
    assert load("slack: {webhook_url_credential: slack}").receivers[0].url == HOOK


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("alertmanager: {urls: []}", "at least one URL"),
        ("alertmanager: {}", "`urls` is required"),
        ("alertmanager: {urls: 's3cr3t:9093'}", "starts with http://"),
        ("alertmanager: {urls: 'http://a?s3cr3t'}", "without ? or #"),
        ("alertmanager: {urls: 'http://me:s3cr3t/x@a'}", "port must be a number"),
        (f"webhook: {{urls: '{HOOK},{HOOK}'}}", "each one separately"),
        (f"webhook: {{urls: '{HOOK}', password: s3cr3t}}", "needs a username"),
        (f"slack: {HOOK}", "expected `key: value`"),
        ("slack: {}", "give one of webhook_url"),
        (f"slack: {{webhook_url_file: '{HOOK}'}}", "not the URL"),
        (f"slack: {{webhook_url_credential: '{HOOK}'}}", "use webhook_url_file"),
        ("external_url: https://me:s3cr3t@a", "must not contain credentials"),
        ("web: {username: me}", "needs a password"),
        ("web: {username: 'a:b', password: s3cr3t}", "not allow a colon"),
        ("web: {tls: {}}", "`cert_file` is required"),
        ("state_directory: redismon.yml", "is not a directory"),
        ("log_format: xml", "one of json, text"),
        ("recorder: {before: 1m}", "`directory` is required"),
    ],
)
def test_faults_are_named_without_the_secret(load, refusal, text, cause):
    message = refusal(load, text)
    assert cause in message
    assert "s3cr3t" not in message


def test_example_is_valid_with_everything_switched_on(write, tmp_path):
    secrets = ("slack.url", "web.password", "redis.password", "admin.token")
    for name in (*secrets, "server.pem", "server.key"):
        write(HOOK, name)
    example = (ROOT / "config/redismon.example.yml").read_text()
    config = load_config(write(re.sub(r"(?m)^# (?=  |\w+:)", "", example)))
    assert [each.kind for each in config.receivers] == ["alertmanager", "webhook", "slack"]
    assert config.web.tls == ServerTls(tmp_path / "server.pem", tmp_path / "server.key")
    assert config.log_format == "json"
    assert config.recorder == Recorder(Path("/var/lib/redismon"), 300, 120, 2**30, 2**26)


def test_certificates_are_checked(load, write, refusal):
    write(trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.bytes(), "both.pem")
    write("x", "bad.pem")
    web = load("web: {tls: {cert_file: both.pem}}").web
    assert server_context(web.tls).protocol == ssl.PROTOCOL_TLS_SERVER
    for text, start in [
        ("web: {tls: {cert_file: both.pem, key_file: bad.pem}}", "web.tls.key_file: bad.pem"),
        (f"webhook: {{urls: '{HOOK}', ca_file: bad.pem}}", "webhook: ca_file: bad.pem"),
    ]:
        assert refusal(check_certificates, load(text)).startswith(start)


@pytest.mark.parametrize(
    "section", [AlertmanagerKeys, WebhookKeys, SlackKeys, WebKeys, ServerTls, Recorder]
)
def test_reference_names_every_key(section):
    manual = (ROOT / "docs/configuration.md").read_text().partition("## Receivers")[2]
    assert [key for key in fields_of(section) if not re.search(f"[`.]{key}[`.]", manual)] == []
