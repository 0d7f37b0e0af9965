import json

import pytest

from redismon.output.json_report import json_pieces, render_json
from redismon.report.result import Report
from tests import reports
from tests.reports import MASTER, REPLICA


def test_the_public_fields_keep_their_names_and_forms():
    document = json.loads(render_json(reports.slow_chain()))
    assert (document["schema"], document["status"]) == (1, "critical")
    promised = {
        "nodes": {"address": MASTER, "role": "master", "up": True, "version": "7.0.15"},
        "links": {
            "upstream": MASTER,
            "replica": REPLICA,
            "state": "online",
            "lag_bytes": 26_000_000,
            "lag_seconds": 26.0,
            "buffer_bytes": 23_000_000,
            "disconnect_in_seconds": 105.0,
        },
        "findings": {
            "rule": "output_buffer_growth",
            "severity": "critical",
            "state": "firing",
            "node": MASTER,
            "replica": REPLICA,
            "started_at": "2026-01-31T03:07:00Z",
            "ended_at": None,
            "caused_by": None,
        },
        "unchecked": {"rule": "resync_risk", "node": MASTER, "reason": reports.unchecked().reason},
    }
    for name, fields in promised.items():
        assert document[name][0].items() >= (fields | {"deployment": "default"}).items()
    cause, effect = document["findings"]
    assert effect["caused_by"] == cause["id"]
    assert cause["evidence"]["write_bytes_per_second"] == 1_000_000
    assert cause["advice"][-1] == reports.COMMAND


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_a_number_that_json_lacks_is_null(value):
    sample = reports.report(
        [], [reports.link(lag_seconds=value)], [reports.finding(evidence={"x": value})]
    )
    document = json.loads(render_json(sample))
    assert document["links"][0]["lag_seconds"] is None
    assert document["findings"][0]["evidence"] == {"x": None}


def test_server_text_arrives_whole_and_cannot_steer_a_terminal():
    text = render_json(reports.hostile())
    assert text.isascii()
    assert text.replace("\n", "").isprintable()
    assert json.loads(text)["findings"][0]["summary"] == reports.HOSTILE


@pytest.mark.parametrize("sample", [Report(()), reports.hostile(), reports.cluster(500, hit=100)])
def test_small_pieces_add_up_to_the_same_document(sample):
    pieces = list(json_pieces(sample))
    assert json.loads(b"".join(pieces)) == json.loads(render_json(sample))
    assert max(map(len, pieces)) < 50_000
