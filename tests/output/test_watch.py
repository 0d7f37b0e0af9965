import pytest
from msgspec.structs import replace

from redismon.facts.events import Event, EventKind
from redismon.output.screen import Screen
from redismon.output.trends import Trends
from redismon.output.watch_text import cells_of, frame
from redismon.report.result import Report
from tests import reports
from tests.reports import NOW


def shown(sample, width=100, height=60, **options):
    trends = Trends()
    for step in range(8):
        for each in sample.deployments:
            links = tuple(replace(link, lag_seconds=step) for link in each.links)
            trends.note(replace(each, links=links, evaluated_at=NOW + 5 * step))
    return frame(Screen(width), height, sample, trends, now=NOW + 60, **options)


def test_a_frame_has_every_part_with_the_findings_first():
    events = (Event(EventKind.RESTARTED, NOW, reports.MASTER),)
    text = "\n".join(shown(Report((replace(reports.slow_chain().deployments[0], events=events),))))
    parts = ["CRITICAL", reports.COMMAND, "As a result", "└─", "▁▂▃▄▅▆▇█ peak 7 s", "Not checked"]
    parts += [f"03:07:00  {reports.MASTER} restarted", "Ctrl-C"]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)


@pytest.mark.parametrize(("width", "height"), [(200, 60), (80, 24), (40, 12), (10, 3), (1, 1)])
@pytest.mark.parametrize(
    "sample", [reports.slow_chain(), reports.cluster(500, hit=40), reports.hostile()]
)
def test_a_frame_fits_the_window_and_stays_text(sample, width, height):
    lines = shown(sample, width, height)
    assert sum(max(-(-cells_of(line) // width), 1) for line in lines) <= height
    assert "".join(lines).isprintable()
    assert all(reports.COMMAND in line for line in lines if "redis-cli -h" in line)


def test_a_note_takes_one_line():
    note = reports.finding("resync_risk", severity="info", advice=(reports.COMMAND,))
    lines = shown(reports.report([reports.node()], [], [note]))
    assert lines[2:4] == [f"INFO  {note.summary}", ""]


def test_a_small_window_says_what_it_leaves_out():
    assert any("more lines" in line for line in shown(reports.slow_chain(), 80, 20))


def test_a_stall_does_not_read_as_healthy():
    first, second, *_ = shown(reports.healthy_pair(), stalled=True)
    assert first == "STALE  polling has stalled; the data below is up to 60 s old"
    assert second.startswith("was OK")


def test_wide_characters_count_twice_and_colours_not_at_all():
    assert cells_of("\x1b[1;31m支払a\x1b[0m") == 5
