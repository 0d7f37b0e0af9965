"""What the history says of real failovers and resyncs, against what happened."""

import time

import pytest

from redismon.demo.lab.relay import Relay


class SlowToResume(Relay):
    """Holds back the first message that has these bytes, as a congested network would."""

    held = None

    def _pump(self, source, sink, limited):
        relay = self

        class Source:
            shutdown = source.shutdown

            def recv(self, size):
                data = source.recv(size)
                if relay.held and relay.held in data:
                    relay.held = None
                    time.sleep(3)
                return data

        super()._pump(Source(), sink, limited)


def link_events(daemon):
    return [event["kind"] for event in daemon.report["events"] if event["replica"]]


@pytest.mark.seconds(35)
@pytest.mark.parametrize(
    ("held", "discover"), [(b"+CONTINUE", True), (b"ACK", False)], ids=["both ends", "master only"]
)
def test_a_slow_partial_resync_is_no_full_sync(lab, watch, held, discover):
    master = lab.server()
    relay = SlowToResume(lab.port(), master.port)
    lab.callback(relay.cut)
    lab.replica(relay)
    lab.load(master, rate=20, size=100)
    daemon = watch(master, defaults=True, deployment={"discover": discover})
    daemon.wait(lambda: [e for e in daemon.report["links"] if e["state"] == "online"], "the link")

    def resync(seconds):
        told = len(link_events(daemon))
        relay.cut()
        daemon.observe(seconds)
        relay.held = held
        relay.restore()
        daemon.wait(lambda: "connected" in link_events(daemon)[told:], "the link's return")
        daemon.observe(4)
        return link_events(daemon)[told:]

    assert resync(6) == ["disconnected", "partial_sync", "connected"]
    assert (relay.held, master.info("stats")["sync_full"]) == (None, 1)
    master.call("DEBUG", "CHANGE-REPL-ID")
    assert resync(3) == ["disconnected", "full_sync_started", "full_sync_finished", "connected"]
    assert master.info("stats")["sync_full"] == 2
