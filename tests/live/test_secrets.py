"""Every secret has a marker. Neither it nor its hash may leave redismon, in any form."""

import base64
import gzip
import hashlib
import json
import re
import signal
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest
import redis

from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.demo.lab.server import LabServer
from tests.inbox import Inbox
from tests.live.harness import REDISMON, redismon

ROOT = Path(__file__).parents[2]
MARKER = "zq7marker"
UNKNOWN = 3
GZIP_START = b"\x1f\x8b\x08"
# No option turns on the debug level, so Python loads this first.
LOG_EVERYTHING = """
import logging
logging.Logger.isEnabledFor = lambda self, level: True
logging.lastResort.setLevel(logging.DEBUG)
"""


class Secrets:
    """Gives the secret of each name, and finds any of them again."""

    def __init__(self):
        self._forms = {MARKER.encode(): "a marker"}

    def __call__(self, name):
        secret = f"{MARKER}-{name}"
        digest = hashlib.sha256(secret.encode()).digest()
        # The start of a hash is enough to test a guess.
        for form in (digest.hex()[:12].encode(), digest[:8], base64.b64encode(digest)[:12]):
            self._forms[form] = f"the hash of {name}"
        return secret

    def found_in(self, content):
        data = content.encode() if isinstance(content, str) else content
        return sorted({what for form, what in self._forms.items() if form.lower() in data.lower()})


def unpacked(path):
    """A file's bytes, and all that is compressed in it."""
    parts = [data := path.read_bytes()]
    if data.startswith(b"SQLite"):
        with closing(sqlite3.connect(path)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            rows = [r for (t,) in tables.fetchall() for r in database.execute(f"SELECT * FROM {t}")]
        for blob in (value for row in rows for value in row if isinstance(value, bytes)):
            with suppress(zlib.error):
                parts.append(zlib.decompress(blob))
    elif GZIP_START in data[:100]:
        parts.append(gzip.decompress(data[data.index(GZIP_START) :]))
    return b"\n".join(parts)


def shipped_user(file, password):
    [line] = re.findall(r"^user (.+)", (ROOT / "config" / file).read_text(), flags=re.M)
    return line.replace("CHANGE_ME", password)


class Group:
    """A master, two replicas and two Sentinels. Some secrets differ between the nodes."""

    def __init__(self, lab, secret):
        self._lab, self._secret = lab, secret
        self.master = lab.server(**self._options("a"))
        self.replicas = [lab.replica(self.master, **self._options(name)) for name in "bc"]
        self.master.fill(50)
        self.sentinels = [self._sentinel(), self._sentinel()]
        self.app = redis.Redis(
            LOOPBACK, self.master.port, username="app", password=secret("app-on-a"), protocol=2
        )
        lab.callback(self.app.close)
        self.app.set("key", 1)
        wait_until(
            lambda: all(s.info("sentinel")["master0"]["sentinels"] == 2 for s in self.sentinels),
            "the Sentinels to find each other",
        )

    def _options(self, name):
        secret = self._secret
        return {
            "requirepass": secret("requirepass"),
            "masteruser": "copier",
            "masterauth": secret("masterauth"),
            "tls_key_file_pass": secret(f"tls-key-on-{name}"),
            "tls_client_key_file_pass": secret("tls-client-key"),
            "user": [
                shipped_user("redis-acl.conf", secret("own")),
                f"app on >{secret(f'app-on-{name}')} ~* +@all",
                f"copier on >{secret('masterauth')} +psync +replconf +ping",
                f"watchman on >{secret('auth-pass')} allchannels +@all",
                f"only-on-{name} on >{secret(f'user-on-{name}')} +ping",
            ],
            # Older servers keep the arguments of CONFIG SET and ACL SETUSER there.
            "slowlog_log_slower_than": 0,
            "slowlog_max_len": 10_000,
        }

    def _sentinel(self):
        secret = self._secret
        options = {
            "requirepass": secret("sentinel-pass"),
            "user": shipped_user("sentinel-acl.conf", secret("own")),
            "sentinel": [
                f"monitor main {LOOPBACK} {self.master.port} 2",
                "auth-user main watchman",
                f"auth-pass main {secret('auth-pass')}",
                f"sentinel-pass {secret('sentinel-pass')}",
            ],
        }
        server = LabServer(self._lab.directory(), self._lab.port(), options, flags=["--sentinel"])
        self._lab.callback(server.kill)
        server.start()
        return server

    def change_secrets(self):
        """On one node each. The last change breaks a link."""
        secret, (first, second) = self._secret, self.replicas
        for server in (self.master, *self.replicas, *self.sentinels):
            server.call("ACL", "SETUSER", "redismon", f">{secret('new-own')}")
        self.master.configure(tls_key_file_pass=secret("new-tls-key"))
        self.master.call("ACL", "SETUSER", "app", f">{secret('new-app')}")
        self.master.call("ACL", "SETUSER", "watchman", f">{secret('new-auth-pass')}")
        self.master.call("ACL", "SETUSER", "newcomer", "on", f">{secret('newcomer')}")
        self.master.call("ACL", "DELUSER", "only-on-a")
        self.sentinels[0].call("SENTINEL", "SET", "main", "auth-pass", secret("new-auth-pass"))
        self.sentinels[0].call("SENTINEL", "CONFIG", "SET", "sentinel-pass", secret("new-peer"))
        with pytest.raises(redis.AuthenticationError):
            self.master.call("AUTH", "app", secret("mistyped"))

        with first.config_file.open("a") as file:
            file.write(f"tls-client-key-file-pass {secret('tls-client-key-after-restart')}\n")
            file.write(f"user after-restart on >{secret('after-restart')}\n")
        first.restart()
        first.call("ACL", "SETUSER", "redismon", f">{secret('new-own')}")
        second.configure(requirepass=secret("new-requirepass"), masterauth=secret("wrong"))
        second.call("CLIENT", "KILL", "TYPE", "master")


def routes(daemon, group):
    """Those of the manual, with each incident, each node and each firing rule filled in."""
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    listed = set(re.findall(r"`(?:GET )?(/(?:api/v1|incidents|review|runbook)[\w/.{}-]*)", manual))
    incidents = json.loads(daemon.get("/api/v1/incidents")[1])["incidents"]
    assert incidents
    paths = {"/", "/metrics", "/healthz", "/readyz"}
    for route in listed:
        paths |= {route.replace("{id}", each["id"]) for each in incidents}
        paths |= {route.replace("{rule}", each["rule"]) for each in incidents}
    paths |= {f"/api/v1/can-stop?node={node.address}" for node in (group.master, *group.replicas)}
    assert {"/api/v1/report", "/api/v1/events", f"/incidents/{incidents[0]['id']}"} <= paths
    return sorted(path for path in paths if "{" not in path), [each["id"] for each in incidents]


def commands(lab, group, secret, config, files, env):
    """Their outputs, by command line. They mostly wait, so they run together."""
    master, sentinel = group.master.address, group.sentinels[0].address
    as_default = f"redis://default:{secret('requirepass')}@{master}"
    mistyped = f"redis://redismon:{secret('mistyped-own')}@{master}"
    brief, as_json = ("--window", "1s"), ("--format", "json")
    lines = [
        ("check", "--config", config, *brief, "--tree", "--state", files / "check.state"),
        ("check", "--config", config, *brief, "--format", "nagios"),
        ("check", as_default, *brief, *as_json),
        ("check", mistyped, *brief),
        ("failover-check", "--config", config, *brief),
        ("failover-check", "--config", config, *brief, "--node", master),
        ("failover-check", "--config", config, *brief, "--node", sentinel, *as_json),
        ("failover-check", as_default, *brief, "--node", master, *as_json),
        ("record", as_default, "--duration", "2s", "--output", files / "as-default.jsonl.gz"),
    ]
    logs = [lab.directory() / "output" for _ in lines]
    children = [lab.spawn([*REDISMON, *w], log, env) for w, log in zip(lines, logs, strict=True)]
    codes = [child.process.wait(90) for child in children]
    outputs = {f"command {n}, {lines[n][0]}": log.read_text() for n, log in enumerate(logs)}
    print(*outputs.values(), sep="\n")
    assert [code == UNKNOWN for code in codes] == [mistyped in words for words in lines]
    assert not any("Traceback" in text for text in outputs.values())
    return outputs


@pytest.mark.seconds(30)
def test_no_secret_and_no_hash_of_one_leaves_redismon(lab, watch):
    secret, inbox = Secrets(), lab.enter_context(Inbox())
    group, files, own = Group(lab, secret), lab.directory(), lab.directory()
    (own / "sitecustomize.py").write_text(LOG_EVERYTHING)
    (own / "password").write_text(secret("own"))
    env = {"PYTHONPATH": str(own)}
    daemon = watch(
        *group.sentinels,
        deployment={"username": "redismon", "password_file": str(own / "password")},
        webhook={"urls": [inbox.url], "username": "pager", "password": secret("webhook")},
        web={"admin_token": secret("admin-token")},
        recorder={"directory": str(files / "recordings")},
        state_directory=str(files / "state"),
        env=env,
    )
    config, recording = ("--config", daemon.config_file), files / "record.jsonl.gz"
    words = ["record", *config, "--output", recording, "--interval", "500ms", "--duration", "5m"]
    recorder = lab.spawn([*REDISMON, *words], own / "record.log", env)
    daemon.wait(lambda: sum(bool(n["up"]) for n in daemon.report["nodes"]) == 5, "every node")
    daemon.wait(lambda: "Recording" in (own / "record.log").read_text(), "the recording to begin")
    daemon.observe(2)

    group.change_secrets()
    (own / "password").write_text(secret("new-own"))
    daemon.child.process.send_signal(signal.SIGHUP)
    # The event for this setting shows that redismon has read the settings since the changes.
    group.master.configure(repl_backlog_size=3_000_000)
    daemon.wait(lambda: "repl-backlog-size" in daemon.get("/api/v1/events")[1], "its event")
    daemon.wait_firing("link_down", replica=group.replicas[1])
    daemon.wait(lambda: inbox.taken and list(files.glob("recordings/*.gz")), "a page and a file")

    outputs = commands(lab, group, secret, daemon.config_file, files, env)
    paths, incidents = routes(daemon, group)
    outputs |= {f"GET {path}": daemon.get(path)[1] for path in paths}
    told = redismon("history", *config, "--format", "markdown", incidents[0], env=env)
    assert told.code == 0
    outputs["history"] = told.stdout + told.stderr

    recorder.process.send_signal(signal.SIGINT)
    assert recorder.process.wait(30) == 0
    assert daemon.child.terminate() == 0
    for path, form in ((recording, "text"), (next(files.glob("recordings/*.gz")), "json")):
        replayed = redismon("replay", path, "--format", form, env=env)
        assert "link_down" in replayed.stdout
        outputs[f"replay as {form}"] = replayed.stdout + replayed.stderr
    outputs["the webhook"] = json.dumps([post.body for post in inbox.posts])
    outputs |= {"the daemon's log": daemon.log, "record's log": (own / "record.log").read_text()}
    assert "Using selector" in daemon.log, "asyncio's line at the debug level"

    stored = {path: unpacked(path) for path in files.rglob("*") if path.is_file()}
    # A binary file is really unpacked if it shows the master's address or the configuration's path.
    signs = (group.master.address.encode(), bytes(daemon.config_file))
    binary = {path: data for path, data in stored.items() if not data.isascii()}
    assert [path for path, data in binary.items() if not any(s in data for s in signs)] == []
    assert len(binary) >= 6  # two states, the history and three recordings
    leaks = {str(place): secret.found_in(text) for place, text in (outputs | stored).items()}
    assert {place: found for place, found in leaks.items() if found} == {}


def test_the_search_finds_what_a_server_shows(lab, tmp_path):
    secret = Secrets()
    server = lab.server(requirepass=secret("requirepass"))
    settings, user = server.call("CONFIG", "GET", "*"), server.call("ACL", "GETUSER", "default")
    assert secret.found_in(str(settings)) == ["a marker"]

    state, history = tmp_path / "state", tmp_path / "history"
    state.write_bytes(b"a header\n" + gzip.compress(b"first") + gzip.compress(str(user).encode()))
    with closing(sqlite3.connect(history)) as database, database:
        database.execute("CREATE TABLE records (record BLOB)")
        database.execute("INSERT INTO records VALUES (?)", [zlib.compress(str(user).encode())])
    for path in (state, history):
        assert secret.found_in(unpacked(path)) == ["the hash of requirepass"]
