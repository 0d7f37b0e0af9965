"""One secret that cannot be read holds up no other change."""

import json
import os
from functools import partial

import pytest

from redismon.config.loading import config_loader
from redismon.config.tls import loaded_context
from redismon.errors import UserError
from redismon.service.settings import DaemonSettings
from redismon.service.shard import Shard
from tests.live.pki import Pki

SECRETS = {
    "a": lambda config: config.deployments[0].credentials.password,
    "b": lambda config: config.deployments[1].credentials.password,
    "sentinel": lambda config: config.deployments[1].sentinel_credentials.password,
    "inventory": lambda config: config.inventory[0].template.credentials.password,
    "webhook": lambda config: config.receivers[0].credentials.password,
    "slack": lambda config: config.receivers[1].url,
    "token": lambda config: config.web.admin_token,
}
MISHAPS = {
    "missing": lambda path: None,
    "empty": lambda path: path.touch(),
    "a directory": lambda path: path.mkdir(),
    "a loop": lambda path: path.symlink_to(path),
    "a pipe": os.mkfifo,
}


class Setup:
    def __init__(self, directory):
        self.directory = directory
        self.keys = {
            "state_directory": "state",
            "deployments": [
                {"name": "a", "targets": "a", "password_file": "a"},
                {"name": "b", "targets": "b", "password_file": "b"}
                | {"sentinel": {"password_file": "sentinel"}},
            ],
            "inventory": [{"files": "list.json", "password_file": "inventory"}],
            "webhook": {"urls": "http://localhost", "username": "u", "password_file": "webhook"},
            "slack": {"webhook_url_file": "slack"},
            "web": {"admin_token_file": "token"},
        }
        self.rotate("old")

    def rotate(self, value):
        for name in SECRETS:
            (self.directory / name).write_text(f"http://{value}")

    def save(self):
        (path := self.directory / "redismon.yml").write_text(json.dumps(self.keys))
        return path

    def start(self):
        return DaemonSettings.read(partial(config_loader, self.save()), Shard(), None)


@pytest.fixture
def files(tmp_path):
    return Setup(tmp_path)


def values(settings):
    return {name: get(settings.written).removeprefix("http://") for name, get in SECRETS.items()}


@pytest.mark.parametrize("again", [DaemonSettings.reread, DaemonSettings.with_new_secrets])
@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("name", SECRETS)
def test_only_the_secret_at_fault_keeps_its_value(files, name, mishap, again):
    settings = files.start()
    files.rotate("new")
    (path := files.directory / name).unlink()
    MISHAPS[mishap](path)
    settings = again(again(settings))
    assert values(settings) == dict.fromkeys(SECRETS, "new") | {name: "old"}
    (fault,) = settings.secret_faults
    assert (str(path) in fault, "last good value" in fault) == (True, True)
    if os.path.lexists(path):
        path.rename(path.with_name("away"))
    files.rotate("newer")
    settings = again(settings)
    assert (values(settings), settings.secret_faults) == (dict.fromkeys(SECRETS, "newer"), [])


@pytest.mark.parametrize("name", ["slack", "token"])
def test_a_value_that_is_not_valid_is_a_fault_too(files, name):
    settings = files.start()
    (files.directory / name).write_text("hunter2 hunter2")
    settings = settings.reread()
    (fault,) = settings.secret_faults
    assert (values(settings)[name], "hunter2" in fault) == ("old", False)


def test_a_secret_that_was_never_read_holds_up_only_its_own_section(files):
    settings = files.start()
    files.keys["deployments"].append({"name": "c", "targets": "c", "password_file": "later"})
    for section in (files.keys["deployments"][0], files.keys["inventory"][0]):
        section["password_file"] = "later"
    files.keys["web"]["admin_token_file"] = files.keys["slack"]["webhook_url_file"] = "later"
    files.save()
    files.rotate("new")
    settings = settings.reread().with_new_secrets()
    kept = dict.fromkeys(("a", "inventory", "token", "slack"), "old")
    assert values(settings) == dict.fromkeys(SECRETS, "new") | kept
    assert (len(settings.written.deployments), len(settings.secret_faults)) == (2, 5)
    assert files.directory / "later" in settings.written.secret_files
    (files.directory / "later").write_text("http://later")
    settings = settings.with_new_secrets()
    assert (len(settings.written.deployments), settings.secret_faults) == (3, [])


def test_certificates_keep_their_last_good_value_too(files, lab):
    client = Pki(lab).client
    files.keys["deployments"][0]["tls"] = client
    files.keys["web"]["tls"] = {key: client[key] for key in ("cert_file", "key_file")}
    first = files.start()
    context = loaded_context(tls := first.written.deployments[0].tls)
    os.unlink(client["key_file"])
    (files.directory / "bad.pem").write_text("not a certificate")
    files.keys["deployments"][1]["tls"] = {"ca_file": "bad.pem"}
    files.save()
    files.rotate("new")
    settings = first.reread()
    assert (loaded_context(tls), settings.certificate) == (context, first.certificate)
    assert (values(settings)["a"], settings.written.deployments[1].tls) == ("new", None)
    owners = [fault.partition(":")[0] for fault in settings.secret_faults]
    assert owners == ["deployment a", "deployment b", "web"]


def test_a_state_directory_that_has_become_a_file_holds_up_no_secret(files):
    settings = files.start()
    (files.directory / "state").rename(files.directory / "away")
    (files.directory / "state").touch()
    files.rotate("new")
    assert set(values(settings.with_new_secrets()).values()) == {"new"}


def test_a_mistake_in_the_file_still_fails_the_reload_and_a_missing_secret_the_start(files):
    settings = files.start()
    (files.directory / "a").unlink()
    with pytest.raises(UserError, match="cannot be read"):
        files.start()
    files.keys["deployments"][0]["discover"] = "perhaps"
    files.save()
    with pytest.raises(UserError, match="discover"):
        settings.reread()
