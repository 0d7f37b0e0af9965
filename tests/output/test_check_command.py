"""How `redismon check` presents a judgement, or the lack of one. No server is dialled."""

import json
import subprocess
import sys

import pytest

from redismon.cli.check import plan_time
from redismon.cli.main import run
from redismon.report.result import Status
from tests import reports


def judge_as(monkeypatch, outcome):
    async def take(*_):
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    monkeypatch.setattr("redismon.collect.one_shot_check.OneShotCheck.take", take)


@pytest.mark.parametrize(
    ("code", "status"), list(enumerate(["ok", "warning", "critical", "unknown"]))
)
def test_every_format_gives_the_status_and_its_exit_code(monkeypatch, capsys, code, status):
    judge_as(monkeypatch, reports.healthy_pair(status=Status(status)))
    printed = {}
    for name in ("text", "json", "nagios"):
        assert run(["check", "127.0.0.1:1", "--format", name]) == code
        printed[name], errors = capsys.readouterr()
        assert errors == ""
    assert printed["text"].startswith(status.upper())
    assert json.loads(printed["json"])["status"] == status
    assert printed["nagios"].startswith(f"REDIS {status.upper()}: ")


@pytest.mark.parametrize("nagios", [["--format", "nagios"], ["--format=nagios"], []])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--nonsense"], "--nonsense"),
        (["--window", "soon"], "--window"),
        (["--window", "0s"], "longer than 0"),
        (["--window", "9s", "-t", "5"], "longer than --window"),
        (["--watch", "--window", "1s", "127.0.0.1:1"], "--watch"),
        (["--config", "no|such.yml"], "such.yml"),
        (["127.0.0.1:1"], "internal error"),
    ],
)
def test_a_failure_is_unknown_also_to_nagios(monkeypatch, capsys, nagios, arguments, cause):
    judge_as(monkeypatch, ZeroDivisionError())
    assert run(["check", *arguments, *nagios]) == 3
    printed, errors = capsys.readouterr()
    assert cause in errors
    if nagios:
        assert printed.startswith("REDIS UNKNOWN: ")
        assert cause in printed
        assert "|" not in printed
    else:
        assert printed == ""


@pytest.mark.parametrize(
    ("given", "planned"),
    [((None, None), (5, 30)), ((60, None), (60, 85)), ((None, 4), (2, 4)), ((1, 2), (1, 2))],
)
def test_window_and_timeout_make_room_for_each_other(given, planned):
    assert plan_time(*given) == planned


@pytest.mark.parametrize("flag", ["--format=json", "--format=nagios", "--timeout=9s"])
def test_watch_refuses_what_makes_no_sense(capsys, flag):
    assert run(["check", "127.0.0.1:1", "--watch", flag]) == 3
    assert flag.split("=")[0] in capsys.readouterr().err


def test_printing_a_report_loads_no_heavy_library():
    program = (
        "import sys, redismon.cli.check, redismon.cli.run;"
        "from redismon.output import json_report, nagios, progress, terminal;"
        "print(*{'aiohttp', 'prometheus_client', 'redis', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
