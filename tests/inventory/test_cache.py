"""The copy of the lists that the daemon keeps on disk."""

import json
import os
import shutil
from hashlib import sha256

import pytest

from tests.inventory.fleet import CACHE, QUEUE, Fleet

SECRETS = ("__param_password", "__meta_x", "instance", "password", "dbPassword", "api_key", "auth")
LABELS = dict.fromkeys(SECRETS, "hunter2") | {"team": "web", "url": "http://h/?token=hunter2"}
USED = {"team": "web", "url": "http://h/?token=***"}


def stored(fleet):
    return "".join(path.read_text() for path in fleet.state.iterdir())


def test_no_secret_is_stored_and_the_deployment_survives_a_restart(fleet):
    targets = ["rediss://u:hunter2@a", "unix://u:hunter2@/run/r@1.sock", "http://u:hunter2@b"]
    groups = [
        {"targets": targets, "labels": LABELS | {"differs": "hunter2"}},
        {"targets": ["c"], "labels": LABELS},
    ]
    before = fleet.write(groups).look()
    assert before == {"default": ["a:6379", "c:6379", "unix:///run/r@1.sock"]}
    assert "hunter2" not in stored(fleet)
    assert (fleet.write("[").restart().look(), fleet.labels) == (before, {"default": USED})
    assert fleet.deployments["default"].targets[0].tls
    fleet.write(groups).look()
    assert fleet.deployments["default"].targets[0].credentials.password == "hunter2"


@pytest.mark.parametrize("name_label", ["deployment", "__meta_service"])
def test_the_copies_of_an_earlier_release_are_read_and_lose_their_secrets(tmp_path, name_label):
    fleet = Fleet(tmp_path, f"files: gone.json, name_label: {name_label}")
    (inventory,) = fleet.config.inventory
    group = {"targets": ["a", "http://b"], "labels": LABELS | {name_label: "cache"}}
    own = sha256(repr((inventory.files, None)).encode()).hexdigest()[:16]
    fleet.state.mkdir()
    for name in (f"{own}.json", f"{'0' * 16}.json", f"{own}.4321"):
        path = fleet.state / f"inventory-{name}"
        path.write_text(json.dumps({str(inventory.files[0]): [group]}))
        os.utime(path, (0, 0))
    for _ in range(2):
        assert (fleet.restart().look(), fleet.labels) == ({"cache": ["a:6379"]}, {"cache": USED})
        assert "hunter2" not in stored(fleet)


def test_daemons_that_name_deployments_differently_keep_their_own_copies(tmp_path):
    fleets = [
        Fleet(tmp_path, f"files: l.json, name_label: {key}") for key in ("deployment", "team")
    ]
    assert [list(each.write([CACHE], "l.json").look()) for each in fleets] == [["cache"], ["web"]]
    (tmp_path / "l.json").unlink()
    assert [list(each.restart().look()) for each in fleets] == [["cache"], ["web"]]


def test_a_copy_that_could_not_be_written_is_written_later(fleet, monkeypatch, caplog):
    monkeypatch.setattr("redismon.inventory.cache.RETRY_AFTER", 0)
    fleet.state.touch()
    good = fleet.write([QUEUE]).look()
    assert caplog.text.count("cannot keep a copy") == 1
    fleet.state.unlink()
    fleet.look()
    shutil.rmtree(fleet.state)
    fleet.look()
    assert fleet.write("[").restart().look() == good
