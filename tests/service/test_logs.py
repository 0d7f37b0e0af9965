import json
import logging
import os
import subprocess
import sys

import pytest

from redismon.service import log_writer
from redismon.service.alert_log import AlertLog
from redismon.service.logs import JsonFormatter
from tests import reports

SCRIPT = """
import logging
from redismon.service.logs import start_logging
start_logging()
logging.getLogger("redismon").warning("one\\n<0>two")
"""


@pytest.mark.parametrize("is_journal", [True, False])
def test_the_journal_gets_priorities_and_no_times(tmp_path, is_journal):
    path = tmp_path / "log"
    with path.open("w") as log:
        stream = f"{path.stat().st_dev}:{path.stat().st_ino if is_journal else 0}"
        env = {**os.environ, "JOURNAL_STREAM": stream}
        subprocess.run([sys.executable, "-c", SCRIPT], stderr=log, env=env, check=True)
    head, _, rest = path.read_text().partition("one")
    assert head == "<4>" if is_journal else head.endswith("Z WARNING ")
    assert rest == "\\n<0>two\n"


def test_json_names_the_alert_in_fields(caplog):
    caplog.set_level(logging.INFO)
    AlertLog().note(reports.hostile().deployments[0])
    entry = json.loads(JsonFormatter().format(caplog.records[0]))
    assert entry["event"] == "firing"
    assert {"time", "level", "message", "id", "rule", "severity", "deployment"} <= entry.keys()
    assert all(value.isprintable() for value in entry.values())


def test_lines_that_nobody_reads_are_counted_and_admitted(monkeypatch):
    monkeypatch.setattr(log_writer, "MOST_WAITING", 10_000)
    reading, writing = os.pipe()
    writer = log_writer.LogWriter(writing)
    for _ in range(2000):
        writer.handle(logging.makeLogRecord({"msg": "x" * 1000}))
    arrived = admitted = 0
    with open(reading) as lines:
        while arrived + admitted < 2000:
            line = lines.readline()
            arrived += line.startswith("x")
            admitted += 0 if line.startswith("x") else int(line.split()[0].replace(",", ""))
    os.close(writing)
    assert (arrived + admitted, admitted) == (2000, writer.dropped)
    assert admitted > 1800
