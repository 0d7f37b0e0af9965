"""Configuration files. Each loads, or is refused with a UserError."""

import os
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from msgspec import to_builtins
from yaml import safe_dump

from redismon.config import decoding
from redismon.config.loading import load_config, load_thresholds
from redismon.errors import UserError
from redismon.rules.registry import RULES
from tests.fuzz import damage

LONGEST = 16384
ROOT = Path(__file__).parents[2]
FILES = ["payments.password", "sentinel.password", "web.password", "ca.pem", "client.pem"]
FILES += ["client.key", "server.pem", "server.key", "slack.url", "payments", "admin.token"]
FILES += ["redis.password"]
WORDS = [
    *damage.WORDS,
    *("~", "~x", '"~\\0"', '"\\0"', '"\\ud800"', "{}", "[]", "[[a]]", "{a: b}", "true", "&a b"),
    *("*a", "!!binary a", "${A}", "${", "1e999s", "9" * 400 + "gb", "9" * 400 + "h", "1.5mb"),
    *("'[::1]:0'", "redis://[", "rediss://u:%ff@h:1/0?x", "unix:///", "http://[", "http://h:x"),
    *("http://\u2100", "10.0.0.0/99", "'*.'", "xn--", "50%", "nan%", "é" * 70),
]


def run(data):
    with TemporaryDirectory() as name:
        home, resolve = Path(name), decoding._path

        def confined(text, node):
            return home / resolve(text, node).name.replace("..", "_")

        for file in FILES:
            (home / file).write_text("https://example.com/secret\n")
        path = home / "redismon.yml"
        path.write_bytes(data)
        environment = {"A": "a", "CREDENTIALS_DIRECTORY": name}
        with (
            patch.object(decoding, "_path", confined),
            patch.object(os, "environ", environment),
        ):
            for load in (load_config, load_thresholds):
                with suppress(UserError):
                    load(path)


def mutate(data, random):
    text = data.decode(errors="replace")
    values = list(re.finditer(r"(?:(?<=: )|(?<=- )|(?<=\[))[^\s\[\]{},][^\n\[\]{},]*", text))
    if not values or random.random() < 0.3:
        return damage.damage_text(text, random, WORDS).encode()
    value = random.choice(values)
    return (text[: value.start()] + random.choice(WORDS) + text[value.end() :]).encode()


def seeds():
    example = (ROOT / "config" / "redismon.example.yml").read_text()
    yield example.encode()
    every_key = re.sub(r"(?m)^( *)# (?= *(- |[a-z_]+:|172))", r"\1", example)
    yield re.sub(r"(?m) *#.*", "", every_key).encode()
    yield (ROOT / "config" / "compose" / "redismon.yml").read_bytes()
    yield b"x-a: &a {targets: ['rediss://u:p@[::1]:1', unix:///s]}\ndeployments: [{<<: *a}]\n"
    for name, rule in RULES.items():
        values = to_builtins(rule.settings())
        rules = {name: {key: values[key] for key in decoding.fields_of(rule.settings)}}
        yield safe_dump({"deployments": [{"targets": ["a"]}], "rules": rules}).encode()
