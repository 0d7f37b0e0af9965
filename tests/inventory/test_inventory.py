import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from redismon.cli.main import run
from redismon.config.loading import load_config
from redismon.errors import UserError
from redismon.inventory import cache, fetch
from redismon.inventory.cache import ListCache
from redismon.inventory.deployments import read_once, with_inventory
from redismon.inventory.sources import Sources

CACHE = {"targets": ["redis://a:6379", "b"], "labels": {"deployment": "cache", "team": "web"}}
QUEUE = {"targets": ["c:7000"], "labels": {"deployment": "queue"}}


class Fleet:
    def __init__(self, directory, keys="files: [redis-*.json, redis-*.yml]"):
        self.directory, self.path = directory, directory / "redismon.yml"
        self.path.write_text(f"inventory:\n  - {{{keys}}}\n")
        self.config = load_config(self.path)
        self.sources = Sources(self.config.inventory[0])

    def write(self, content, name="redis-1.json"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (self.directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def look(self, times=2):
        for _ in range(times):
            config, self.faults = with_inventory(self.config, [self.sources.read()])
        self.deployments = {each.name: each for each in config.deployments}
        return {d.name: [target.address for target in d.targets] for d in config.deployments}


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


def test_patterns_that_match_no_file_are_reported(fleet):
    assert fleet.look() == {}
    assert "no file that matches" in fleet.faults[0]
    fleet.write([]).look()
    assert fleet.faults == []


def test_a_label_names_the_deployment_and_the_others_carry_over(fleet):
    fleet.write([CACHE, {"targets": ["d"]}])
    fleet.write("- targets: [c:7000]\n  labels: {deployment: queue, shard: 07}\n", "redis-2.yml")
    assert fleet.look() == {
        "cache": ["a:6379", "b:6379"],
        "default": ["d:6379"],
        "queue": ["c:7000"],
    }
    assert fleet.deployments["cache"].labels == {"team": "web"}
    assert fleet.deployments["queue"].labels == {"shard": "07"}


def test_labels_that_differ_or_belong_to_others_are_left_out(fleet):
    labels = {"deployment": "x", "env": "prod", "node": "n", "job": "j", "__meta_zone": "z"}
    groups = [{"targets": [host], "labels": labels | {"host": host}} for host in "ab"]
    fleet.write(groups).look()
    assert (fleet.deployments["x"].labels, fleet.faults) == ({"env": "prod"}, [])


def test_each_deployment_gets_the_entrys_keys(tmp_path):
    keys = "files: l.json, name_label: team, password: p, rules: {link_down: false}, labels: {a: b}"
    fleet = Fleet(tmp_path, keys).write([CACHE], "l.json")
    fleet.look()
    web = fleet.deployments["web"]
    assert (web.credentials.password, web.labels) == ("p", {"team": "web", "a": "b"})
    assert not web.rules["link_down"].enabled


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_as_windows_saves_it(fleet, encoding):
    text = json.dumps([QUEUE], indent=1).replace("\n", "\r\n")
    assert fleet.write(text.encode(encoding)).look() == {"queue": ["c:7000"]}


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        ("", "redis-1.json", "is empty"),
        (json.dumps([CACHE])[:-9], "redis-1.json", "incomplete"),
        ({"targets": ["a"]}, "redis-1.json", "not a target list"),
        (b"\xff\xfe\xfd", "redis-1.json", "not valid"),
        (" " * (17 << 20), "redis-1.json", "larger than"),
        ("- labels: {a: b}\n", "redis-1.yml", "incomplete"),
        ("[" * 100_000, "redis-1.yml", "not valid"),
        ("- targets:\n", "redis-1.yml", "incomplete"),
        ("# no list yet\n", "redis-1.yml", "incomplete"),
        ([{"targets": ["a"] * 100_001}], "redis-1.json", "more than 100,000 targets"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_list_keeps_the_last_good_one(fleet, content, name, words):
    good = fleet.write([QUEUE], name).look()
    assert fleet.write(content, name).look() == good != {}
    (fault,) = fleet.faults
    assert (words in fault, name in fault, "last good list" in fault) == (True, True, True)
    assert (fleet.write("[]", name).look(), fleet.faults) == ({}, [])


def test_a_change_counts_once_it_has_settled(fleet):
    fleet.write([QUEUE]).look()
    assert list(fleet.write([CACHE]).look(1)) == ["queue"]
    assert list(fleet.look(1)) == ["cache"]
    (fleet.directory / "redis-1.json").unlink()
    assert (list(fleet.look(1)), fleet.faults, fleet.look(1)) == (["cache"], [], {})
    (fault,) = fleet.faults
    assert "no file that matches" in fault


@pytest.mark.parametrize("pattern", ["lists/*.json", "lists/redis-1.json"])
def test_a_directory_that_vanishes_removes_nothing(tmp_path, pattern):
    (lists := tmp_path / "lists").mkdir()
    fleet = Fleet(tmp_path, f"files: '{pattern}'").write([QUEUE], "lists/redis-1.json")
    good = fleet.look()
    lists.rename(tmp_path / "away")
    assert (fleet.look(), len(fleet.faults)) == (good, 1)
    (tmp_path / "away").rename(lists)
    assert (fleet.look(), fleet.faults) == (good, [])


def test_a_bad_target_is_reported_without_its_password(fleet):
    group = {"targets": ["a", "http://u:hunter2@b", "169.254.169.254:80"]}
    assert fleet.write([group]).look() == {"default": ["a:6379"]}
    assert ["target 2" in fleet.faults[0], "link-local" in fleet.faults[1]] == [True, True]
    assert "hunter2" not in str(fleet.faults)


def test_a_written_deployment_keeps_its_name(tmp_path):
    (tmp_path / "l.json").write_text(json.dumps([QUEUE]))
    text = "deployments: [{name: queue, targets: z}]\ninventory: [{files: l.json}]"
    (tmp_path / "c.yml").write_text(text)
    config, (fault,) = read_once(load_config(tmp_path / "c.yml"))
    assert [target.address for target in config.deployments[0].targets] == ["z:6379"]
    assert "has the same name" in fault


@pytest.fixture
def http_sd():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body = 200, json.dumps([QUEUE]).encode()
        server.keys = f"url: 'http://u:hunter2@127.0.0.1:{server.server_port}/sd?key=hunter2'"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("status", "body"), [(500, b"[]"), (302, b"[]"), (200, b"<html>")])
def test_a_url_that_fails_keeps_its_list_also_over_a_restart(tmp_path, http_sd, status, body):
    fleet = Fleet(tmp_path, http_sd.keys)
    assert fleet.look() == {"queue": ["c:7000"]}
    (inventory,) = fleet.config.inventory
    ListCache(tmp_path, inventory).save(fleet.sources.read().lists)
    http_sd.status, http_sd.body = status, body
    fleet.sources = Sources(inventory, ListCache(tmp_path, inventory).load())
    assert (fleet.look(), len(fleet.faults)) == ({"queue": ["c:7000"]}, 1)
    assert "hunter2" not in fleet.faults[0] + repr(fleet.config)


def test_an_answer_in_utf_16_is_read_and_one_in_a_code_page_is_refused(tmp_path, http_sd):
    text = json.dumps([{"targets": ["a"], "labels": {"deployment": "café"}}], ensure_ascii=False)
    http_sd.body = text.encode("utf-16")
    assert Fleet(tmp_path, http_sd.keys).look() == {"café": ["a:6379"]}
    http_sd.body = text.encode("cp1252")
    fleet = Fleet(tmp_path, http_sd.keys)
    assert (fleet.look(), "not valid UTF-8" in fleet.faults[0]) == ({}, True)


def test_a_copy_past_the_limit_is_neither_written_nor_read(fleet, monkeypatch, caplog):
    (inventory,) = fleet.config.inventory
    lists = fleet.write([QUEUE]).sources.read().lists
    ListCache(fleet.directory, inventory).save(lists)
    (copy,) = fleet.directory.glob("inventory-*")
    monkeypatch.setattr(cache, "LARGEST_COPY", copy.stat().st_size - 1)
    assert ListCache(fleet.directory, inventory).load() == {}
    assert "is larger than the limit" in caplog.text
    copy.unlink()
    ListCache(fleet.directory, inventory).save(lists)
    assert ("cannot keep a copy" in caplog.text, copy.exists()) == (True, False)


def test_an_answer_that_is_too_large(tmp_path, http_sd, monkeypatch):
    monkeypatch.setattr(fetch, "LARGEST_LIST", 10)
    fleet = Fleet(tmp_path, http_sd.keys)
    assert (fleet.look(), "larger than" in fleet.faults[0]) == ({}, True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("name_label: a", "either `files` or `url`"),
        ("files: a.txt", "must end in"),
        ("files: '*/a.json'", "wildcard"),
        ("files: a.json, targets: b", "unknown key"),
    ],
)
def test_a_bad_entry(tmp_path, keys, words):
    with pytest.raises(UserError, match=f"redismon.yml:2: .*{words}"):
        Fleet(tmp_path, keys)


@pytest.mark.parametrize("command", ["check", "failover-check"])
def test_a_one_shot_command_refuses_what_it_cannot_cover(fleet, command, capsys):
    def error(*arguments):
        assert run([command, "--config", str(fleet.path), *arguments]) == 3
        return capsys.readouterr().err

    assert "no file that matches" in error()
    fleet.write("[]")
    assert "lists no target" in error()
    fleet.write([CACHE])
    assert "did you mean cache?" in error("--deployment", "cach")
    assert "cannot be combined" in error("--deployment", "cache", "127.0.0.1:1")
    fleet.write("[", "redis-2.json")
    assert "redis-2.json is not valid JSON" in error()
