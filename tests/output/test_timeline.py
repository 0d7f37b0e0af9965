"""The timeline of a replay."""

from redismon.facts.events import Event, EventKind
from redismon.output.screen import Screen
from redismon.output.timeline import Moment, ReplayTimeline, show_replay
from redismon.recording.digest import Digest


def test_an_event_that_is_found_late_is_shown_at_its_time():
    timeline, screen = ReplayTimeline(), Screen()
    for time, node in ((28, "later:1"), (22, "earlier:1")):
        event = Event(EventKind.STOPPED_ANSWERING, time, node)
        timeline.events.add(Moment(time, "happened", "main", event=event))
    show_replay(screen, Digest().report(), timeline)
    assert screen.text().index("earlier:1") < screen.text().index("later:1")
