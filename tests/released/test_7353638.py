"""The state directory of commit 7353638 opens whole: at once, much later, and at a wrong time."""

import hashlib
import json
import shutil
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml

from tests.inbox import Inbox
from tests.released.daemon import Daemon
from tests.released.pinned import HERE, IDENTITY
from tests.released.stand_ins import StandIns

DATA = HERE / "data-7353638"
PINNED = json.loads((DATA / "daemon.json").read_text())
STORIES = [f"/api/v1/incidents/{each['id']}" for each in PINNED["incidents"]]
PAGES = [f"/incidents/{each['id']}" for each in PINNED["incidents"]]
LISTS = ["/api/v1/incidents", "/api/v1/events", "/api/v1/maintenance"]
YEAR = 365 * 86400


def start(directory, *shifts):
    """A run at each of these distances from the pinned time, one after the other."""
    shutil.copytree(DATA, directory / "state", ignore=shutil.ignore_patterns("*.json*", "*.yml"))
    config = yaml.safe_load((DATA / "redismon.yml").read_text())
    runs = []
    with Inbox() as old, Inbox() as new, StandIns(DATA) as servers:
        [pinned_url] = config["webhook"]["urls"]
        config["webhook"]["urls"].append("http://127.0.0.1:1/new")
        servers.ports[urlsplit(pinned_url).port] = urlsplit(old.url).port
        servers.ports[1] = urlsplit(new.url).port
        (directory / "redismon.yml").write_text(json.dumps(config))
        for shift in shifts:
            with Daemon(directory, servers.world | {"shift": servers.shift + shift}) as daemon:
                runs.append(daemon.watch(5, (*STORIES, *PAGES, *LISTS)))
    old, new = ([alert for post in each.taken for alert in post["alerts"]] for each in (old, new))
    return SimpleNamespace(runs=runs, old=old, new=new, state=directory / "state")


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    return start(tmp_path_factory.mktemp("upgrade"), 0, 0)


def answer(run, route):
    return json.loads(run.routes[route][1])


def picked(items, keys):
    return {tuple(item[key] for key in keys) for item in items}


def assert_history_is_whole(run):
    for route in STORIES:
        gaps = [each["kind"] for each in answer(run, route)["timeline"] if "gap" in each["kind"]]
        assert gaps == ["gap_started", "gap_ended"] * (len(gaps) // 2)
    assert {run.routes[route][0] for route in (*STORIES, *PAGES)} == {200}
    keys = ("id", "deployment", "started_at")
    listed = answer(run, "/api/v1/incidents")["incidents"]
    assert picked(PINNED["incidents"], keys) <= picked(listed, keys)
    keys = ("time", "kind", "deployment", "node")
    assert picked(PINNED["events"], keys) <= picked(answer(run, "/api/v1/events")["events"], keys)


def test_pinned_files_were_not_written_again():
    sums = json.loads((DATA / "sha256.json").read_text())
    assert {name: hashlib.sha256((DATA / name).read_bytes()).hexdigest() for name in sums} == sums


def test_the_same_files_are_used_without_a_complaint(upgrade):
    assert {path.stem for path in upgrade.state.glob("*.state")} == {"shard-0"}
    assert list(upgrade.state.glob("*unreadable*")) == []
    for run in upgrade.runs:
        assert [line for line in run.log if line["level"] != "info" and "event" not in line] == []
        assert sorted(node["address"] for node in run.report["nodes"]) == PINNED["nodes"]


def test_alerts_go_on_in_their_incidents_and_windows(upgrade):
    keys = (*IDENTITY, "incident", "maintenance")
    for run in upgrade.runs:
        assert picked(PINNED["findings"], keys) <= picked(run.report["findings"], keys)
        [loss] = [each for each in run.report["findings"] if each["rule"] == "writes_lost"]
        assert loss["evidence"]["lost_writes"] == PINNED["lost_writes"]


def test_the_window_goes_on(upgrade):
    [pinned] = PINNED["maintenance"]
    for run in upgrade.runs:
        [window] = answer(run, "/api/v1/maintenance")["maintenance"]
        assert pinned.items() <= window.items()


def test_no_page_is_repeated_and_a_new_receiver_gets_each_once(upgrade):
    assert upgrade.old == []
    assert sorted(each["fingerprint"] for each in upgrade.new) == [
        each["fingerprint"] for each in PINNED["pages"]
    ]


def test_the_history_has_the_ended_and_the_open_incidents(upgrade):
    for run in upgrade.runs:
        assert_history_is_whole(run)
        listed, keys = answer(run, "/api/v1/incidents")["incidents"], ("id", "ended_at")
        assert picked(listed, keys) == picked(PINNED["incidents"], keys)


@pytest.mark.parametrize("shift", [YEAR, -YEAR])
def test_dead_nodes_and_the_history_outlast_a_year_in_either_direction(tmp_path, shift):
    later = start(tmp_path, shift)
    [run] = later.runs
    dead = [each for each in PINNED["findings"] if each["rule"] == "node_down"]
    assert picked(dead, IDENTITY) <= picked(run.report["findings"], IDENTITY)
    assert [each for each in later.old if each["labels"]["deployment"] == "lost-replica"] == []
    assert_history_is_whole(run)
