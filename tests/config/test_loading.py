import re
from pathlib import Path

import pytest

from redismon.config.decoding import fields_of
from redismon.config.layout import DeploymentKeys, FileKeys
from redismon.config.loading import load_config
from redismon.config.schema import Config, Deployment, Discovery, Target, Tls
from redismon.facts.settings import BufferLimit, ServerSettings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "config/redismon.example.yml"


def test_no_input_means_localhost():
    expected = Deployment(name="default", targets=(Target("localhost:6379"),))
    assert load_config(None) == Config(deployments=(expected,))


def test_flags_override_the_file(write):
    path = write("interval: 9s\ntimeout: 3s\nlisten: :1\ndeployments: {targets: a, discover: Yes}")
    assert (load_config(path).interval, load_config(path).listen) == (9, "0.0.0.0:1")
    config = load_config(path, discover=False, interval=1, listen="2")
    assert (config.interval, config.timeout, config.listen) == (1, 3, "127.0.0.1:2")
    assert config.deployments[0].discover is False


def test_bad_flags(refusal):
    assert refusal(load_config, None, interval=0).startswith(
        "--interval: the value must be from 10ms"
    )
    assert refusal(load_config, None, listen="host").startswith("--listen: expected host:port")


@pytest.mark.parametrize("rest", ["", "deployments: [{targets: a, password_file: absent}]"])
def test_targets_replace_the_deployments(write, rest):
    config = load_config(write(f"interval: 1s\n{rest}"), ["b", "b:6379", "c"])
    expected = Deployment(name="default", targets=(Target("b:6379"), Target("c:6379")))
    assert config == Config(deployments=(expected,), interval=1)


def test_nested_sections(deployment, write):
    ca = write("", "ca.pem")
    loaded = deployment(
        "tls: {ca_file: ca.pem, verify: No, server_name: r.example.com}",
        "labels: {tier: 01, on: no}",
        "discovery: {allow: 10.1.2.3/8, address_map: {A:1: b:2, '::1': c}, forget_after: 5m}",
        "declared: {replica_buffer: 2mb 1m 60, pubsub_buffer: {hard: 1KB}, appendfsync: no,",
        "  save: ''}",
    )
    assert loaded.tls == Tls(ca_file=ca, verify=False, server_name="r.example.com")
    assert loaded.labels == {"tier": "01", "on": "no"}
    assert loaded.discovery == Discovery(
        allow=("10.0.0.0/8",), address_map={"a:1": "b:2", "::1": "c"}, forget_after=300
    )
    assert loaded.declared == ServerSettings(
        BufferLimit(2 * 2**20, 10**6, 60), BufferLimit(1024), appendfsync="no", save=""
    )
    assert (deployment("tls: true").tls, deployment("tls: false").tls) == (Tls(), None)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("discovr: true", "discovr: unknown key; did you mean `discover`?"),
        ("targets: b", "targets: this is a duplicate key, first given on line 2"),
        ("discover: perhaps", "discover: expected true or false"),
        ("tls: {ca_file: absent}", "tls.ca_file: absent cannot be read"),
        ("tls: {key_file: redismon.yml}", "tls: key_file needs a cert_file"),
        ("tls:", "tls: the key has no value; write true"),
        ("labels: {node: x}", "labels.node: redismon sets this label"),
        ("labels: {my-team: x}", "labels.my-team: a label name"),
        ("labels: {__x: x}", "labels.__x: a label name"),
        ("labels: [a]", "labels: expected `key: value` entries"),
        ("discovery: {max_nodes: 0}", "discovery.max_nodes: the value must be at least 1"),
        ("discovery: {allow: [10.0.0.0/33]}", "discovery.allow[0]: expected a network"),
        ("declared: {replica_buffer: 1mb}", "declared.replica_buffer: expected hard limit"),
        ("declared: {appendfsync: often}", "declared.appendfsync: expected one of always"),
        ("declared: {save: 60}", "declared.save: expected pairs"),
    ],
)
def test_error_names_file_line_and_key(deployment, refusal, line, message):
    assert refusal(deployment, line).startswith(f"redismon.yml:3: deployments[0].{message}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing to watch"),
        ("targets: [a]", "belongs in an entry of `deployments`"),
        ("deployments: [{name: a}]", "`targets` is required"),
        ("deployments: [{targets: []}]", "at least one target"),
        ("deployments: [{targets: a}, {targets: b}]", "`name` is required"),
        ("deployments: [{name: x, targets: a}, {name: x, targets: b}]", "same name"),
    ],
)
def test_bad_deployments(write, refusal, text, cause):
    assert cause in refusal(load_config, write(text))


def test_example_is_valid_with_everything_switched_on(write):
    for name in ("payments.password", "sentinel.password", "ca.pem", "client.pem", "client.key"):
        write("x", name)
    text = re.sub(r"(?m)^  # (?=- |  |\w+: )", "  ", EXAMPLE.read_text())
    payments = load_config(write(text)).deployments[1]
    assert payments.rules["link_down"].for_ == 60
    assert payments.rules["cluster_slots_cpu"].enabled is False


def test_names_in_any_script(deployment):
    loaded = deployment("name: \U0001f469\u200d\U0001f4bb e\u0301", "labels: {a: e\u0301}")
    assert (loaded.name, loaded.labels) == ("\U0001f469\u200d\U0001f4bb \u00e9", {"a": "\u00e9"})


def test_reference_names_every_key():
    manual = (ROOT / "docs/configuration.md").read_text()
    sections = {FileKeys: "", DeploymentKeys: "", ServerSettings: ""}
    for cls, prefix in (sections | {Tls: "tls.", Discovery: "discovery."}).items():
        assert [key for key in fields_of(cls) if not re.search(f"`{prefix}{key}[`.]", manual)] == []
