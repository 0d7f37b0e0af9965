"""A URL with a password is typed into every argument, option, config key and route."""

import asyncio
import json
import logging
import re
import signal
import socket
from pathlib import Path
from urllib.parse import quote

import aiohttp
import click
import pytest
import yaml

from redismon.cli.main import cli, run
from redismon.config.loading import load_config
from redismon.config.schema import Web
from redismon.errors import UserError, hide_passwords
from redismon.inventory.deployments import read_once
from redismon.output.trends import Trends
from redismon.service.admin import Admin
from redismon.web.admin import add_admin_routes
from redismon.web.http import make_app, serving
from tests.fuzz import config as fuzzed
from tests.fuzz.admin import SimulatedMonitor
from tests.reports import FixedMonitor

URL = "redis://user:hunter2@127.0.0.1:1"
TYPED = [
    URL,
    "rediss://:hunter2@127.0.0.1:1/0",
    "redis://hunter2@127.0.0.1:1",
    "user:hunter2@127.0.0.1:1",
    ":hunter2@127.0.0.1:1",
    "redis://user:hunter2 hunter2@127.0.0.1:1",
    "redis://user:12/hunter2@hunter2#'hunter2@127.0.0.1:1",
    "redis://127.0.0.1:1?password=hunter2",
    "127.0.0.1:1,password=hunter2",
    "https://hooks.slack.com/services/T0/B0/hunter2",
]


@pytest.mark.parametrize("typed", TYPED)
def test_each_form_is_hidden_and_the_rest_of_the_message_stays(typed):
    for shown in (typed, repr(typed), Path("/etc", typed)):
        hidden = hide_passwords(f"cannot read {shown} now")
        assert "hunter2" not in hidden
        assert re.fullmatch(r"cannot read \S*\*\*\*\S* now", hidden)


@pytest.mark.parametrize(
    "text",
    [
        "a.yml:3: write user:password@host or :password@host",
        "unix:///run/redis@cache/redis.sock is down",
        "10.0.0.1:6379@16379 has failed",
        "no answer from http://127.0.0.1:19121: ask team@example.com",
        "grant +@admin to the user; see /run/redis@cache/redis.conf",
    ],
)
def test_other_text_is_left_alone(text):
    assert hide_passwords(text) == text


def commands(group=cli, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield (*words, name), command


# What else each command needs in order to come as far as using the value, and then to stop.
NEEDS = {
    "check": ["--format", "nagios", "--window", "10ms", "--config", "good.yml"],
    "failover-check": ["--config", "good.yml", "--window", "10ms"],
    "record": ["--config", "good.yml", "--duration", "10ms", "--output", "out.gz"],
    "run": ["--config", "absent.yml"],
    "demo": ["no-such-scenario"],
    "start": ["--for", "1m"],
}


COMMANDS = dict(commands())


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_any_place_on_the_command_line(words, tmp_path, monkeypatch, capsys, caplog):
    def refuse(*_):
        raise ConnectionRefusedError(111, "Connection refused")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: refuse())
    monkeypatch.setattr(signal, "pthread_sigmask", lambda *_: set())
    monkeypatch.setenv("REDISMON_ADMIN_TOKEN", "token")
    monkeypatch.chdir(tmp_path)
    Path("good.yml").write_text("deployments: [{targets: 127.0.0.1:1}]")
    options = [each.opts[0] for each in COMMANDS[words].params if isinstance(each, click.Option)]
    for typed in (URL, "redis://:hunter2 hunter2@127.0.0.1:1"):
        places = [[typed], [typed, typed], [f"--{typed}"], ["-a", "hunter2"], ["--pass=hunter2"]]
        places += ([f"{option}={typed}"] for option in options)
        for place in places:
            code = run([*words, *NEEDS.get(words[-1], []), *place])
            shown = "".join(capsys.readouterr()) + caplog.text
            assert code != 0 and shown, place
            assert "hunter2" not in shown and "internal error" not in shown, place


def test_the_word_password_is_hidden_like_any_other(capsys):
    assert run(["explain", "redis://user:password@host"]) == 3
    assert "cannot read redis://***@host: No such file" in capsys.readouterr().err


@pytest.mark.parametrize("words", [[], ["maintenance"]])
def test_in_place_of_a_command(words, capsys):
    assert run([*words, URL]) == 3
    assert "No such command 'redis://***@127.0.0.1:1'" in capsys.readouterr().err


def test_the_log_and_a_crash(monkeypatch, capsys, caplog):
    def crash(*_, **__):
        logging.getLogger("redismon").error("cannot use %s", URL)
        raise KeyError(URL)

    monkeypatch.setattr(cli, "main", crash)
    monkeypatch.setenv("REDISMON_DEBUG", "1")
    assert run([]) == 3
    shown = capsys.readouterr().err + caplog.text
    assert (shown.count("redis://***@"), "hunter2" in shown) == (3, False)


def with_each_part_replaced(node, text):
    """Copies of a document, with the text in place of one key or value."""
    yield text
    if isinstance(node, list):
        for at, item in enumerate(node):
            changes = with_each_part_replaced(item, text)
            yield from ([*node[:at], changed, *node[at + 1 :]] for changed in changes)
    elif isinstance(node, dict):
        yield node | {text: "a"}
        for key, value in node.items():
            yield from (node | {key: changed} for changed in with_each_part_replaced(value, text))


def test_any_place_in_a_config(tmp_path, monkeypatch):
    every_key = list(fuzzed.seeds())[1].decode().replace("/etc/prometheus/targets/", "")
    for name in fuzzed.FILES:
        (tmp_path / name).write_text("https://example.com/hook")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (path := tmp_path / "redismon.yml").write_text(every_key)
    assert load_config(path).receivers
    documents = list(with_each_part_replaced(yaml.safe_load(every_key), URL))
    assert len(documents) > 60
    for document in documents:
        path.write_text(json.dumps(document))
        try:
            shown = repr(read_once(load_config(path)))
        except UserError as error:
            shown = str(error)
        assert "hunter2" not in shown


@pytest.mark.parametrize(
    "line",
    [
        f"{URL}: [",
        f"- {URL}\n{URL}",
        f"listen: *{URL}",
        f"listen: !{URL} a",
        f'listen: "{URL}',
        f"%{URL}",
        "web: {admin_token=hunter2: a}",
        "web: {username: a, password_file: hunter2/hunter2}",
    ],
)
def test_a_slip_in_the_yaml(tmp_path, line):
    (path := tmp_path / "redismon.yml").write_text(line)
    with pytest.raises(UserError, match=r"redismon.yml:\d") as refusal:
        load_config(path)
    assert "hunter2" not in str(refusal.value)


def test_a_target_list_that_has_urls_as_labels(tmp_path):
    groups = [{"targets": [URL, f"x{URL}"], "labels": {"deployment": URL, "url": URL}}]
    (tmp_path / "a.json").write_text(json.dumps(groups))
    (tmp_path / "b.yml").write_text(f"- {URL}: [\n")
    (path := tmp_path / "redismon.yml").write_text("inventory: [{files: [a.json, b.yml]}]")
    config, faults = read_once(load_config(path))
    (deployment,) = config.deployments
    assert deployment.name == deployment.labels["url"] == "redis://***@127.0.0.1:1"
    assert (len(faults), "hunter2" in str(faults)) == (2, False)


def test_any_place_in_a_request():
    async def save():
        return True

    async def scenario():
        monitor, quoted = FixedMonitor(), quote(URL, safe="")
        app = make_app(monitor, Trends(), Web)
        admin = Admin(SimulatedMonitor(), None, save)
        add_admin_routes(app, admin, monitor, lambda: Web(admin_token="token"))
        paths = ("", "?q=", "?page=", "runbook/")
        paths += tuple(f"api/v1/can-stop?{key}=" for key in ("node", "host", "zone", "for_good"))
        requests = [("GET", f"{path}{quoted}", None) for path in paths]
        for fields in ({"deployment": URL}, {"node": URL}, {"reason": URL}, {URL: 1}):
            requests += [
                ("POST", "api/v1/maintenance/start", {"seconds": 60} | fields),
                ("POST", "api/v1/maintenance/end", fields),
                ("POST", "api/v1/forget", {"node": "a"} | fields),
            ]
        headers = {"Authorization": "Bearer token"}
        async with serving(app, "127.0.0.1:0") as (address,):
            for method, path, body in requests:
                url = f"http://{address}/{path}"
                async with aiohttp.request(method, url, json=body, headers=headers) as response:
                    assert response.status < 500
                    assert "hunter2" not in await response.text(), (path, body)

    asyncio.run(scenario())
