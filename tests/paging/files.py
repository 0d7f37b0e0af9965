"""The daemon's real files: its configuration, inventory, secrets and state directory."""

import errno
import json
import os
import shutil

from tests.paging.receivers import RETRIES_WITHIN

ADMIN_TOKEN = "the-admin-token-of-the-simulation"
LISTEN = "127.0.0.1:19121"


class Files:
    def __init__(self, root, setup, fleet, receivers):
        self._root, self._setup, self._fleet, self._receivers = root, setup, fleet, receivers
        self.config, self._state = root / "redismon.yml", root / "state"
        self._home = root / "home"  # where a spare copy of the state may go
        self._lists = root / "lists"
        self._list = self._lists / "redis.yml"
        self.team = 0  # a label of shop's alerts
        self.listing = "whole"
        self.is_secret_missing = False
        self.disk_fault = None  # full or replaced
        self._write_failed_at = float("-inf")
        self._lists.mkdir()
        if setup.inventory == "two matches":
            self._write(self._lists / "other.yml", "[]")
        self.write_config()
        self.write_list("whole")

    def take_over(self, patch):
        patch.setattr(os, "fsync", self._fsync)
        patch.setenv("XDG_STATE_HOME", str(self._home))

    def _fsync(self, _):
        if self.disk_fault == "full":
            self._write_failed_at = self._fleet.now
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @property
    def is_being_tried(self):
        return self._fleet.now - self._write_failed_at < RETRIES_WITHIN

    def _write(self, path, text):
        """As a new file, since two writes can come within one tick of the file system's clock."""
        draft = self._root / "draft"
        draft.write_text(text)
        draft.replace(path)

    def write_config(self):
        pattern = self._list.name if self._setup.inventory == "one file" else "*.yml"
        listed = {"files": [f"lists/{pattern}"], "password_file": "shop.password"}
        config = {
            "listen": LISTEN,
            "external_url": "http://redismon.invalid",
            "state_directory": self._state.name,
            "web": {"admin_token": ADMIN_TOKEN},
            "inventory": [listed | {"labels": {"team": f"team-{self.team}"}}],
            **{each.kind: {"urls": [each.url]} for each in self._receivers},
        }
        if self._setup.cache == "configured":
            cache = {"name": "cache", "targets": [self._fleet.cache.address]}
            config["deployments"] = [cache | {"password_file": "cache.password"}]
        self._write(self.config, json.dumps(config))

    def write_secret(self, name, password):
        self._write(self._root / f"{name}.password", password)

    def set_secret_missing(self, is_missing):
        self.is_secret_missing = is_missing
        if is_missing:
            (self._root / "cache.password").unlink()
        else:
            self.write_secret("cache", self._fleet.cache.password)

    @property
    def is_fit_to_start(self):
        """Otherwise `redismon run` says what is wrong with its configuration, and exits."""
        return not self.is_secret_missing and self.disk_fault != "replaced"

    @property
    def omitted(self):
        """The deployments that the inventory leaves out, just as if they had been removed."""
        if self.listing == "missing" and self._setup.inventory != "one file":
            return ("shop", "cache") if self._setup.cache == "listed" else ("shop",)
        return ("shop",) if self.listing == "without shop" else ()

    @property
    def is_list_unreadable(self):
        """A pattern that matches no file at all is a removal and a fault."""
        matches_nothing = self.listing == "missing" and self._setup.inventory == "one match"
        return matches_nothing or (self.listing != "whole" and not self.omitted)

    def write_list(self, listing):
        """Whole, without shop, missing, empty, cut off or unreadable."""
        fleet, away = self._fleet, self._root / "lists-away"
        if self._lists.is_symlink():
            self._lists.unlink()
            away.rename(self._lists)
        self.listing = listing
        if listing == "missing":
            self._list.unlink()
        elif listing == "unreadable":
            # Permissions do not stop root, but a name that is too long stops everyone.
            self._lists.rename(away)
            self._lists.symlink_to("x" * 300)
        else:
            shop = [fleet.master, *fleet.replicas * self._setup.names_replicas]
            before = _group([fleet.cache]) if self._setup.cache == "listed" else ""
            whole = before + _group(shop)
            cut_off = whole[: whole.rindex("]")]
            texts = {"whole": whole, "without shop": before or "[]", "cut off": cut_off}
            self._write(self._list, (texts | {"empty": ""})[listing])

    def set_disk_fault(self, fault):
        if self.disk_fault == "replaced":
            self._state.unlink()
        self.disk_fault = fault
        if fault == "replaced":
            shutil.rmtree(self._state, ignore_errors=True)
            self._state.write_text("not a directory")

    def delete_state(self):
        for directory in self._state, self._home:
            shutil.rmtree(directory, ignore_errors=True)


def _group(nodes):
    targets = json.dumps([node.address for node in nodes])
    return f"- labels: {{deployment: {nodes[0].deployment}}}\n  targets: {targets}\n"
