import gzip
import json

import pytest
from msgspec.structs import replace

from redismon.config.schema import Credentials, Deployment, Target
from redismon.facts.observations import Scrape
from redismon.parse.clients import parse_clients
from redismon.parse.errors import failure_of_info, is_refusal
from redismon.parse.info import parse_commandstats, parse_info
from redismon.recording.records import encode
from redismon.recording.redact import redact_error, redact_reply
from redismon.recording.translate import deployment_of, start_record, step_lines
from tests.fakes import DATA

INFO = (
    "# Server\r\nexecutable:/SECRET\r\nconfig_file:/SECRET\r\nlistener1:name=unix,bind=/SECRET\r\n"
    "\r\n# Replication\r\nrole:master\r\n\r\n# search_index\r\nname:SECRET\r\n\r\n"
    "# Errorstats\r\nerrorstat_SECRET:count=1\r\n# Stats\r\nposed:SECRET\r\n\r\n"
    "# Cluster\r\ncluster_enabled:1\r\n\r\n# Keyspace\r\ndb0:keys=5,expires=0\r\n"
)


def test_keeps_no_secret():
    replies = {
        "INFO": INFO,
        "CLIENT LIST": "id=1 addr=a:1 name=SECRET flags=N omem=0 new=SECRET\n",
        "CONFIG GET save": ["save", "", "masterauth", "SECRET"],
        "CONFIG GET requirepass": ["requirepass", "SECRET"],
        "SENTINEL MASTERS": [["name", "main", "auth-pass", "SECRET", "new-field", "SECRET"]],
        "ACL LIST": ["user app on #SECRET ~* +@all"],
        "SLOWLOG GET": [["SET", "SECRET"]],
    }
    errors = {"A": "ERR unknown command 'X', with args beginning with: 'SECRET'", "B": "SECRET x"}
    assert b"SECRET" not in step_lines("a", [Scrape("a:1", 0, 0, replies, errors)], 0, 0)


def test_keeps_the_settings_of_a_sentinel_group():
    row = ["name", "main", "failover-timeout", "9000", "notification-script", "/bin/notify"]
    assert redact_reply("SENTINEL MASTERS", [row]) == [row]


def test_settings_come_back_without_credentials():
    login = Credentials("SECRET", "SECRET")
    deployment = Deployment(name="a", targets=(Target("a:1", True),), labels={"team": "b"})
    private = replace(deployment, targets=(Target("a:1", True, login),), credentials=login)
    start = start_record(private, 2)
    assert b"SECRET" not in encode(start)
    assert replace(deployment_of(start), rules={}) == deployment


def test_keeps_the_name_of_a_client_that_a_finding_may_need():
    line = "id=1 addr=a:1 name=mailer flags=P sub=1 omem=5 cmd=subscribe lib-name=x\n"
    assert parse_clients(redact_reply("CLIENT LIST", line)) == parse_clients(line)


@pytest.mark.parametrize(
    "error",
    ["BUSY x", "LOADING x", "NOAUTH x", "DENIED x", "ERR No such x", "ERR max number of clients x"],
)
def test_errors_keep_their_meaning(error):
    assert is_refusal(redact_error(error)) == is_refusal(error)
    assert failure_of_info(redact_error(error)).kind == failure_of_info(error).kind


@pytest.mark.parametrize("version", ["2.8", "4.0", "5.0"])
def test_what_is_judged_is_kept(version):
    with gzip.open(DATA / f"redis-{version}.jsonl.gz", "rt") as lines:
        samples = [json.loads(line)["replies"] for line in lines]
    for replies in [{"INFO": INFO}, *samples]:
        assert parse_info(redact_reply("INFO", replies["INFO"]), 0) == parse_info(
            replies["INFO"], 0
        )
        stats = replies.get("INFO COMMANDSTATS", "")
        assert parse_commandstats(redact_reply("INFO", stats)) == parse_commandstats(stats)
