"""An event loop that never waits and has no sockets, and the clocks that follow it."""

import asyncio
import gc
import time
from functools import cache
from types import FunctionType, SimpleNamespace

from redismon.service import threads
from tests.synthetic import START

BOOTED_FOR = 10_000.0
ONE_PASS = 0.00005  # of the loop, so that no two things happen at the same moment


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self.elapsed = 0.0
        self.clock_error = 0.0  # of the daemon's machine
        self.signal_handlers = {}
        self._selector = SimpleNamespace(select=self._skip)

    def take_over(self, patch):
        """Until the patch is undone, all clocks are this loop's, and threads run at once."""
        for function, defaults in _defaults_with_the_clock():
            virtual = tuple(self.time if each is time.monotonic else each for each in defaults)
            patch.setattr(function, "__defaults__", virtual)
        patch.setattr(time, "time", lambda: self.true_time() + self.clock_error)
        patch.setattr(time, "monotonic", self.time)
        patch.setattr(time, "clock_gettime", lambda _: self.time())
        patch.setattr(time, "process_time", lambda: 0.0)
        patch.setattr(threads, "threading", SimpleNamespace(Thread=_InlineThread))

    def time(self):
        return BOOTED_FOR + self.elapsed

    def true_time(self):
        return START + self.elapsed

    def _skip(self, timeout):
        assert timeout is not None, "everything waits, and no timer is set"
        self.elapsed += timeout + ONE_PASS

    def _process_events(self, events):
        """There is no socket that could have any."""

    def _write_to_self(self):
        """There is no other thread that could need to wake the loop."""

    def add_signal_handler(self, number, callback, *arguments):
        self.signal_handlers[number] = lambda: callback(*arguments)

    def remove_signal_handler(self, number):
        del self.signal_handlers[number]


@cache
def _defaults_with_the_clock():
    """A default argument took the real clock when its module was imported."""
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    return [
        (each, each.__defaults__)
        for each in functions
        if str(each.__module__).startswith("redismon.")
        and any(default is time.monotonic for default in each.__defaults__ or ())
    ]


class _InlineThread:
    def __init__(self, target, **_):
        self.start = target
