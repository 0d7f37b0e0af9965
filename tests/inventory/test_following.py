"""The daemon's side: checks in a thread, and entries that a reload changes."""

import asyncio
import threading

import pytest

from redismon.config.loading import load_config
from redismon.inventory.sources import Sources
from redismon.service import following
from redismon.service.following import follow_inventories
from tests.inventory.fleet import QUEUE


@pytest.mark.parametrize("words", ["Input/output error", "was not read within"])
def test_a_check_that_fails_or_hangs_is_a_fault_that_keeps_the_lists(fleet, monkeypatch, words):
    (followed,) = follow_inventories(fleet.write([QUEUE]).config)
    good, is_over = followed.reading, threading.Event()

    def broken(_):
        if words != "Input/output error":
            is_over.wait(30)
        raise OSError(5, "Input/output error")

    async def until(condition):
        async with asyncio.timeout(20):
            while not (followed.has_changed() and condition()):
                await asyncio.sleep(0.01)

    async def scenario():
        with monkeypatch.context() as patch:
            patch.setattr(Sources, "read", broken)
            patch.setattr(following, "READING_TAKES", 0.2)
            await until(lambda: words in followed.reading.faults[0])
        assert followed.reading.lists == good.lists != {}
        is_over.set()
        await until(lambda: followed.reading == good)

    asyncio.run(scenario())


def test_an_edited_entry_keeps_the_lists_of_the_sources_that_it_still_has(fleet):
    def reload(files, known):
        fleet.path.write_text(f"inventory: [{{files: {files}}}]")
        return follow_inventories(load_config(fleet.path), known)

    first = follow_inventories(fleet.write([QUEUE]).config)
    fleet.write("[")
    second = reload("[redis-1.json, more.json]", first)
    assert second[0].reading.lists == first[0].reading.lists != {}
    assert reload("more.json", second)[0].reading.lists == {}
