"""Tells daemons apart, so that each finds its own state in a directory that they share."""

import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from redismon.config.loading import DEFAULT_NAME
from redismon.config.schema import Config
from redismon.storage.state import Saved


class Owner(Struct, frozen=True):
    """A daemon, as it was configured. It is stored, and a URL may be a secret: hence digests."""

    config_file: bytes | None = None
    sources: frozenset[str] = frozenset()  # its targets and target lists
    names: frozenset[str] = frozenset()  # that were given to its deployments
    receivers: frozenset[str] = frozenset()
    has_inventory: bool = False

    @classmethod
    def of(cls, written: Config, config_file: Path | None) -> "Owner":
        """`written` lacks the inventory's deployments, which come and go."""
        sources = [target.address for each in written.deployments for target in each.targets]
        for inventory in written.inventory:
            sources += [*map(os.path.abspath, inventory.files), *filter(None, [inventory.url])]
        # A pipe's name says nothing. Links are not followed, since a rollout repoints them.
        is_named = config_file is not None and os.path.isfile(config_file)
        return cls(
            os.fsencode(os.path.abspath(config_file or "")) if is_named else None,
            _digests(sources),
            _names(each.name for each in written.deployments),
            _digests(each.url for each in written.receivers),
            bool(written.inventory),
        )

    def may_succeed(self, earlier: "Owner") -> bool:
        """Whether this is the same daemon after a restart, or its twin."""
        overlaps = not self.sources.isdisjoint(earlier.sources)
        pages_others = _differ(self.receivers, earlier.receivers)
        if self.config_file is not None and self.config_file == earlier.config_file:
            # An edit may change anything, but containers give one path to different files.
            return overlaps or bool(self.names & earlier.names) or not pages_others
        if earlier.config_file is not None and not os.path.isfile(earlier.config_file):
            return overlaps and not _differ(self.names, earlier.names)
        if pages_others:
            return False
        if self.config_file is None and earlier.config_file is None:
            # A target was added to the command line, or taken from it.
            return self.sources <= earlier.sources or self.sources >= earlier.sources
        return (self.sources, self.names) == (earlier.sources, earlier.names)

    def likeness(self, earlier: "Owner") -> tuple[bool, bool, int]:
        """Chooses among several that it may succeed."""
        return (
            self.config_file == earlier.config_file,
            self.sources == earlier.sources,
            len(self.sources & earlier.sources),
        )

    def recognises(self, saved: Saved) -> bool:
        """For state whose owner is not recorded, as that of an earlier release is not."""
        targets = _digests(
            endpoint.origin.target or ""
            for memory in saved.deployments.values()
            for endpoint in memory.tracked.endpoints.values()
        )
        names = _names(saved.deployments)
        # Its lists may be out of reach just now, so any named deployment could be on them.
        may_be_listed = self.has_inventory and bool(names)
        return (
            not saved.deployments
            or may_be_listed
            or bool(targets & self.sources or names & self.names)
        )


def _differ(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _names(names: Iterable[str]) -> frozenset[str]:
    return _digests(name for name in names if name != DEFAULT_NAME)


def _digests(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(sha256(os.fsencode(text)).hexdigest()[:16] for text in texts)
