"""Splits deployments between daemons that know nothing of each other."""

import re
from hashlib import sha256
from typing import NamedTuple

from redismon.errors import UserError

MOST_SHARDS = 1024


class Shard(NamedTuple):
    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if match is None:
            raise UserError("--shard: expected I/N, such as 0/2 for the first of two")
        number, total = map(int, match.groups())
        if not 1 <= total <= MOST_SHARDS:
            raise UserError(f"--shard: N must be from 1 to {MOST_SHARDS}")
        if number >= total:
            raise UserError(f"--shard: I counts from 0, so the last shard is {total - 1}/{total}")
        return cls(number, total)

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def holds(self, name: str) -> bool:
        """Rendezvous hashing. It may never change: shards are upgraded one at a time."""
        bids = [sha256(f"{number}/{name}".encode()).digest() for number in range(self.total)]
        return bids[self.number] == max(bids)
