"""Whatever a server answers, no parser and no rule raises, and the memory can be saved."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from redismon.storage.state import freeze, thaw
from tests.synthetic import KB, MB, World

WORDS = [
    "",
    "0",
    "1",
    "-1",
    "nan",
    "²",
    "9" * 18,
    "9" * 5000,
    "\x1b[2J",
    "slave",
    "master",
    ":",
    ",",
]
NOT_TEXT = [None, 7, [], [[]], [[1, None, []]], ["a"], "", "OK"]


def damaged(reply, random, chance):
    if random.random() < chance / 2:
        return random.choice(NOT_TEXT)
    if isinstance(reply, list):
        return [damaged(item, random, chance) for item in reply]
    if not isinstance(reply, str):
        return reply
    return re.sub(
        r"(?<=[:= ])[\w.]+|^\w+$",
        lambda word: random.choice(WORDS) if random.random() < chance else word[0],
        reply,
    )


class DamagingWorld(World):
    def scrape(self, poll):
        scrape = super().scrape(poll)
        replies = {c: damaged(reply, *self.damage) for c, reply in scrape.replies.items()}
        return replace(scrape, replies=replies)


@settings(derandomize=True, database=None, deadline=None, max_examples=12)
@given(st.randoms(use_true_random=True), st.sampled_from([0.01, 0.05, 0.3]))
def test_damaged_replies(random, chance):
    world = DamagingWorld()
    world.damage = random, chance
    master = world.add(writes=MB, info={"aof_enabled": 1})
    world.add(world.add(master, bandwidth=100 * KB), synced=False)
    world.watch(master, world.cluster(1)[0][0], world.sentinels(master, 1, 1)[0]).run(20)
    assert not any(report.rule_errors for report in world.reports)
    assert all(finding.summary.isprintable() for finding in world.alerts())
    saved = thaw(freeze(world.core.memory))
    assert saved.tracked.endpoints.keys() == world.core.memory.tracked.endpoints.keys()
