"""`check --url`, against the daemon's real routes with a prepared report."""

import asyncio
import json
import socket

import msgspec
import pytest

from redismon.cli.main import run
from redismon.config.schema import Credentials
from redismon.output.json_report import report_document
from redismon.output.nagios import render_nagios
from redismon.output.terminal import print_report
from redismon.output.whole_report import whole_report_pieces
from redismon.recording.replay import replay
from redismon.report.result import Report, Status
from tests import reports
from tests.live.harness import redismon
from tests.recording.kept import NAMES, path_of
from tests.reports import FixedMonitor
from tests.web.test_http import served


def check(monitor, *arguments, login=None):
    async def scenario():
        async with served(monitor, lambda: login) as address:
            return await asyncio.to_thread(
                redismon, "check", "--url", f"http://{address}", *arguments
            )

    return asyncio.run(scenario())


def polled(*addresses):
    return [reports.node(address, polls=3) for address in addresses]


@pytest.mark.parametrize("report", [reports.slow_chain(), reports.hostile(), reports.cluster(3, 1)])
def test_each_format_is_that_of_a_check_with_the_same_report(report, capsys):
    print_report(report)
    text, monitor = capsys.readouterr().out, FixedMonitor(report)
    results = [check(monitor, "--format", each) for each in ("text", "json", "nagios")]
    assert [each.code for each in results] == [report.status.exit_code] * 3
    assert results[0].stdout == text
    assert results[1].report == report_document(report)
    assert results[2].stdout == render_nagios(report) + "\n"


SILENT = reports.node(silence="no answer")


@pytest.mark.parametrize(
    ("state", "code", "words"),
    [
        ({}, 0, "REDIS OK"),
        ({"ready": False}, 3, "first polls"),
        ({"stalled": True}, 3, "stalled"),
        ({"latest": Report(())}, 3, "REDIS UNKNOWN"),
        ({"latest": reports.report([SILENT], status=Status.UNKNOWN)}, 3, "UNKNOWN: no answer"),
    ],
    ids=["well", "starting", "stalled", "watches nothing", "only saved state"],
)
def test_ok_needs_a_current_report(state, code, words):
    monitor = FixedMonitor(**{"latest": reports.report(polled(reports.MASTER))} | state)
    result = check(monitor, "--format", "nagios")
    assert result.code == code
    assert words in result.stdout


def test_a_daemon_that_is_gone_or_hangs_is_unknown():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        arguments = "check", "--url", f"http://127.0.0.1:{silent.getsockname()[1]}", "-t", "300ms"
        hung = redismon(*arguments, "--format", "nagios")
    for result in (hung, redismon(*arguments, "--format", "nagios")):
        assert result.code == 3
        assert result.stdout.startswith("REDIS UNKNOWN: no answer from http://127.0.0.1:")


def test_one_deployment():
    well = reports.deployment(polled(reports.THIRD), name="a&b c")
    monitor = FixedMonitor(Report((*reports.slow_chain().deployments, well)))
    result = check(monitor, "--deployment", "a&b c", "--format", "json")
    assert (result.code, [n["address"] for n in result.report["nodes"]]) == (0, [reports.THIRD])
    result = check(monitor, "--deployment", "cahce")
    assert result.code == 3
    assert "no deployment is named `cahce`" in result.stderr


def test_the_login_comes_from_the_configuration(tmp_path):
    (path := tmp_path / "c.yml").write_text(json.dumps({"web": {"username": "a", "password": "b"}}))
    login = Credentials("a", "b")
    assert check(FixedMonitor(), login=login).code == 3
    assert check(FixedMonitor(), "--config", path, login=login).code == 2


@pytest.mark.parametrize(
    "words",
    ["redis-a", "--no-discover", "--purpose cache", "--window 0", "--state s", "--watch"],
)
def test_options_of_sampling_are_refused(words, capsys):
    assert run(["check", "--url", "http://127.0.0.1:1", *words.split()]) == 3
    assert "does not apply" in capsys.readouterr().err


def test_a_second_daemon_is_not_silently_left_out(capsys):
    assert run(["check", "--url", "http://127.0.0.1:1", "--url", "http://127.0.0.1:2"]) == 3
    assert "give --url once" in capsys.readouterr().err


@pytest.mark.parametrize("name", NAMES)
def test_every_report_of_a_real_incident_arrives_whole(name):
    steps = []
    with path_of(name).open("rb") as stream:
        replay(stream, name, on_step=lambda report, events: steps.append(Report((report,))))
    assert steps
    for report in steps:
        arrived = msgspec.convert(json.loads(b"".join(whole_report_pieces(report))), Report)
        assert report_document(arrived) == report_document(report)
