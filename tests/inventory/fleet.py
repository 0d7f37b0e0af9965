"""An inventory entry as the daemon follows it, with its copy on disk and a clock that we move."""

import json

from redismon.config.loading import load_config
from redismon.inventory.cache import ListCache, remove_stored_secrets
from redismon.inventory.deployments import with_inventory
from redismon.inventory.sources import Sources

CACHE = {"targets": ["redis://a:6379", "b"], "labels": {"deployment": "cache", "team": "web"}}
QUEUE = {"targets": ["c:7000"], "labels": {"deployment": "queue"}}


class Fleet:
    def __init__(self, directory, keys="files: [redis-*.json, redis-*.yml]"):
        self.directory, self.path = directory, directory / "redismon.yml"
        self.state = directory / "state"
        self.path.write_text(f"inventory:\n  - {{{keys}}}\n")
        self.config = load_config(self.path)
        self.now = 0.0
        self.restart()

    def restart(self):
        (inventory,) = self.config.inventory
        self._cache = ListCache(self.state, inventory)
        self._sources = Sources(inventory, self._cache.load(), lambda: self.now)
        return self

    def write(self, content, name="redis-1.json"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        # A new file, since two writes within one tick of the file system's clock look alike.
        draft = self.directory / "draft"
        draft.write_bytes(text if isinstance(text, bytes) else text.encode())
        draft.replace(self.directory / name)
        return self

    def look(self):
        """The targets of each deployment, once a change has had time to settle."""
        return self.wait(2)

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            reading = self._sources.read()
            self._cache.save(reading.lists)
        remove_stored_secrets(self.state)
        config, self.faults = with_inventory(self.config, [reading])
        self.deployments = {each.name: each for each in config.deployments}
        return {d.name: [target.address for target in d.targets] for d in config.deployments}

    @property
    def labels(self):
        return {name: each.labels for name, each in self.deployments.items()}
