import asyncio
from types import SimpleNamespace

import pytest

from redismon.collect.monitor import Monitor
from redismon.config.schema import Config
from redismon.service import state_saver
from redismon.service.shard import Shard
from redismon.service.state_saver import StateSaver


def started(directory, listen="127.0.0.1:1", number=0):
    saver = StateSaver(directory, Shard(number, 2), listen)
    return saver, saver.load()


def stop(saver, note):
    asyncio.run(saver.close(Monitor(Config(deployments=()), print), lambda: note))


def test_twins_and_shards_get_their_own_state_back_in_any_order(tmp_path):
    daemons = [("127.0.0.1:1", 0), ("127.0.0.1:2", 0), ("127.0.0.1:1", 1)]
    savers = [started(tmp_path, *daemon)[0] for daemon in daemons]
    for saver, daemon in zip(savers, daemons, strict=True):
        stop(saver, repr(daemon).encode())
    for daemon in reversed(daemons):
        assert started(tmp_path, *daemon)[1].notifier == repr(daemon).encode()


def test_a_directory_that_cannot_be_used_is_reported_once_and_tried_again(tmp_path, caplog):
    (tmp_path / "file").touch()
    saver, _ = started(tmp_path / "file" / "state")
    stop(saver, b"")
    assert saver.fault.endswith("Not a directory")
    assert caplog.text.count("cannot save state") == 1
    (tmp_path / "file").unlink()
    stop(saver, b"sent")
    assert saver.fault is None
    assert started(tmp_path / "file" / "state")[1].notifier == b"sent"


def test_a_slow_save_does_not_put_off_the_next_few(tmp_path, monkeypatch):
    """An alert, its page and the page's delivery each need one, within a moment."""
    saver, _ = started(tmp_path)
    clock, rests, changed = [0.0], [], asyncio.Event()

    async def save(*_):
        clock[0] += 0.5
        changed.set()

    async def rest(seconds):
        clock[0] += seconds
        rests.append(seconds)
        if len(rests) == 30:
            raise EOFError

    monkeypatch.setattr(saver, "_save", save)
    monkeypatch.setattr(state_saver, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(asyncio, "sleep", rest)
    changed.set()
    with pytest.raises(EOFError):
        asyncio.run(saver.run(None, bytes, changed))
    assert rests[:5] == [0] * 5
    assert rests[-1] == pytest.approx(0.5 * state_saver.REST)


@pytest.mark.parametrize("passes", range(4))
def test_it_stops_when_a_change_comes_at_the_same_moment(passes):
    async def has_stopped():
        changed, saver = asyncio.Event(), StateSaver(None, Shard(0, 1), "here")
        task = asyncio.create_task(saver.run(None, bytes, changed))
        for _ in range(5):
            await asyncio.sleep(0)
        changed.set()
        for _ in range(passes):
            await asyncio.sleep(0)
        task.cancel()
        for _ in range(20):
            await asyncio.sleep(0)
        return task.done()

    assert asyncio.run(has_stopped())
