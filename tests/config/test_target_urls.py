from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redismon.config.loading import load_config
from redismon.config.schema import Credentials, Target
from redismon.config.targets import parse_target


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("Redis-A", Target("redis-a:6379")),
        (" 192.0.2.1:7000 ", Target("192.0.2.1:7000")),
        ("[2001:DB8:0::1]:7000", Target("[2001:db8::1]:7000")),
        ("[::1]", Target("[::1]:6379")),
        ("redis://a/3", Target("a:6379")),
        ("valkey://a:1/?db=2", Target("a:1")),
        ("REDISS://a", Target("a:6379", tls=True)),
        ("valkeys://u:p@a", Target("a:6379", True, Credentials("u", "p"))),
        ("unix:///run/redis@1/r.sock", Target("unix:///run/redis@1/r.sock")),
        ("unix://u:p@x@/r.sock?db=0", Target("unix:///r.sock", False, Credentials("u", "p@x"))),
    ],
)
def test_forms(text, target):
    assert parse_target(text) == target


@pytest.mark.parametrize("password", ["p@ss", "p#ss", "100%", "50%off%21", "a/b?c:d", "[x", "%ff"])
def test_raw_password(password):
    target = parse_target(f"redis://:{password}@a:1/0")
    assert target == Target("a:1", False, Credentials(None, password))


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(min_size=1), st.text())
def test_encoded_credentials(username, password):
    url = f"redis://{quote(username, safe='')}:{quote(password, safe='')}@a"
    assert parse_target(url).credentials == Credentials(username, password)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("redis://:hunter2@a:99999", "port"),
        ("redis://:hunter2", "port"),
        ("redis://:hunter2@", "host is missing"),
        ("redis://hunter2@a", "user:password@"),
        ("http://u:hunter2@a", "scheme"),
        ("redis://a?password=hunter2", "options"),
        ("redis://a/hunter2", "database"),
        ("redis://:hunter2@a,redis://:hunter2@b", "several"),
        ("unix://:hunter2", "path"),
        ("a:1,b:2", "separately"),
        ("2001:db8::1", "brackets"),
        ("6379", "needs its host"),
        ("10.0.0.256", "IP address"),
        ("a..b", "valid name"),
        pytest.param("1" * 100_000 + "x", "too long", id="long"),
        ("a\x1b[2J", "control"),
    ],
)
def test_refusal_names_the_cause_and_not_the_password(refusal, text, cause):
    message = refusal(load_config, None, ["fine", text])
    assert message.startswith("target 2: ")
    assert cause in message
    assert "hunter2" not in message
