import json

import pytest

from redismon.cli.main import run
from redismon.config.loading import load_config
from redismon.errors import UserError
from redismon.inventory import cache, fetch
from redismon.inventory.cache import ListCache
from redismon.inventory.deployments import read_once
from redismon.inventory.sources import Sources
from tests.inventory.fleet import CACHE, QUEUE, Fleet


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
        ("- targets: [a]\n- target: [b]\n", "redis-1.yml", "at line 2"),
        ("[" * 100_000, "redis-1.yml", "not valid"),
        ("- targets: [a]\n  labels:\n    deploy", "redis-1.yml", "at line 2"),
        ("# a mapping\n{}", "redis-1.yml", "not a target list"),
        (
            '[\n{"targets": ["é"]},\n{"targets": ["b",]}\n]',
            "redis-1.json",
            "line 3: trailing comma",
        ),
        ("[\n// none\n]", "redis-1.json", "line 2: JSON allows no comment"),
        ('[\n{"targets": ["a"]},\n{"targets": [\n', "redis-1.json", "at line 3"),
        ('[{},\n{"labels": {},\n"targets": ["a",\n6379]}]', "redis-1.json", "at line 4"),
        ('[{},\n{"targets": [],\n"labels": {"a": []}}]', "redis-1.json", "at line 3"),
        ('[{},\n{"target": ["a"]}]', "redis-1.json", "at line 2"),
        ("[" * 100_000, "redis-1.json", "not a target list"),
        ([{"targets": ["a"] * 100_001}], "redis-1.json", "more than 100,000 targets"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_list_keeps_the_last_good_one(fleet, content, name, words):
    good = fleet.write([QUEUE], name).look()
    assert fleet.write(content, name).wait(100) == good != {}
    (fault,) = fleet.faults
    assert (words in fault, name in fault, "last good list" in fault) == (True, True, True)
    assert (fleet.write("[]", name).wait(60), fleet.faults) == ({}, [])


@pytest.mark.parametrize(
    ("text", "name"),
    [(text, "redis-1.json") for text in ("null", "[{}]", '[{"targets": null, "labels": null}]')]
    + [(text, "redis-1.yml") for text in ("null", "~", "---", "# none {yet}\n", "- targets:\n")]
    + [(text, "redis-1.yml") for text in ("- targets: null\n", "- labels: {a: b}\n")],
)
def test_a_list_without_targets_as_prometheus_takes_it(fleet, text, name):
    assert (fleet.write(text, name).look(), fleet.faults) == ({}, [])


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


def test_an_answer_in_utf_16_is_read_and_one_in_a_code_page_is_refused(tmp_path, http_sd):
    text = json.dumps([{"targets": ["a"], "labels": {"deployment": "café"}}], ensure_ascii=False)
    http_sd.body = text.encode("utf-16")
    assert Fleet(tmp_path, http_sd.keys).look() == {"café": ["a:6379"]}
    http_sd.body = text.encode("cp1252")
    fleet = Fleet(tmp_path, http_sd.keys)
    assert (list(fleet.look()), "not valid UTF-8" in fleet.faults[0]) == (["café"], True)


def test_a_copy_past_the_limit_is_neither_written_nor_read(fleet, monkeypatch, caplog):
    (inventory,) = fleet.config.inventory
    fleet.write([QUEUE])
    lists = Sources(inventory).read().lists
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
