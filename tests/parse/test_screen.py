"""The screen, on the replies of real servers."""

import re
from functools import partial

import pytest
from msgspec.structs import replace

from redismon.engine.gauges import NodeScreen
from redismon.facts import commands
from redismon.facts.history import History
from redismon.facts.observations import Scrape
from redismon.parse.scrape import parse_scrape
from redismon.parse.screen import read_vitals
from redismon.recording.reader import Reader
from redismon.recording.translate import observation_of
from redismon.tracking.bounds import bounds_of
from tests.recording.kept import path_of


def first_scrape(role):
    with path_of("cut-link").open("rb") as stream:
        records = [each for each in Reader(stream, "it") if hasattr(each, "replies")]
    scrapes = [each for each in map(observation_of, records) if f"role:{role}" in str(each.replies)]
    routine = (commands.INFO, commands.COMMANDSTATS)
    replies = {name: scrapes[1].replies[name] for name in routine}
    # The same reply twice shows no writes, so none may be in flight.
    replies[commands.INFO] = re.sub(r",offset=\d+", f",offset={10**9}", replies[commands.INFO])
    return Scrape("a:1", 0.0, 0.001, replies)


def is_news(role, /, command=commands.INFO, **changes):
    """Each change is a function of the field's text."""
    old = first_scrape(role)
    text = old.replies[command]
    for key, change in changes.items():
        found = re.search(f"\n{re.escape(key)}:([^\r]*)", text)
        text = text[: found.start(1)] + str(change(found[1])) + text[found.end(1) :]
    new = replace(old, started=1.999, finished=2.0, replies=old.replies | {command: text})
    screen = NodeScreen(old, read_vitals(old), {})
    screen.allow(bounds_of(parse_scrape(old), History(began=-60)))
    if not screen.take(new):
        return True
    if role == "master":
        screen.read_link(0, None, 1)
    return not screen.is_within_bounds()


def plus(amount):
    return lambda text: type(amount)(text) + amount


def with_ack(**values):
    return lambda line: re.sub(r"(offset|lag)=(\d+)", lambda m: f"{m[1]}={values[m[1]]}", line)


def test_ordinary_work_is_no_news():
    assert not is_news(
        "master",
        uptime_in_seconds=plus(2),
        total_commands_processed=plus(50_000),
        used_memory=plus(100_000),
        used_cpu_user=plus(0.3),
        evicted_keys=plus(500),
        master_repl_offset=lambda _: 10**9,
        slave0=with_ack(offset=6 * 10**8, lag=1),
    )


@pytest.mark.parametrize(
    ("role", "changes"),
    [
        ("master", {"run_id": lambda _: "other"}),
        ("master", {"sync_partial_ok": plus(1)}),
        ("master", {"rdb_last_bgsave_status": lambda _: "err"}),
        ("master", {"role": lambda text: f"{text}\r\nerrorstat_OOM:count=1"}),
        ("master", {"total_commands_processed": lambda _: 0}),
        ("master", {"used_memory": lambda _: "much"}),
        ("master", {"client_recent_max_output_buffer": plus(2**20)}),
        ("master", {"master_repl_offset": lambda _: 10**9, "slave0": with_ack(offset=1, lag=0)}),
        ("master", {"slave0": with_ack(offset=10**9, lag=5)}),
        ("master", {"slave0": lambda line: line.replace("online", "wait_bgsave")}),
        ("master", {"slave0": lambda line: line.replace("port=", "port=1")}),
        ("slave", {"evicted_keys": plus(1)}),
        ("slave", {"master_link_status": lambda _: "down"}),
        ("slave", {"slave_read_only": lambda _: 0}),
    ],
    ids=lambda each: each if isinstance(each, str) else " ".join(each),
)
def test_news(role, changes):
    assert not is_news(role)
    assert is_news(role, **changes)


def test_a_changed_setting_is_news():
    line = "\r\ncmdstat_config|set:calls=1,usec=9"
    assert is_news("master", commands.COMMANDSTATS, cmdstat_info=lambda text: text + line)


def test_a_slow_command_is_news():
    slower = partial(re.sub, r"usec=(\d+)", lambda found: f"usec={int(found[1]) + 300_000}")
    assert is_news("master", commands.COMMANDSTATS, cmdstat_replconf=slower)
