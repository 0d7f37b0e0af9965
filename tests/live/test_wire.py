"""Each kind of connection, on a real server."""

import asyncio
import re
from pathlib import Path

import pytest

from redismon.collect.connection import Wire, pack_commands
from redismon.config.schema import Tls
from redismon.config.tls import ssl_context
from redismon.demo.lab.process import LOOPBACK
from tests.live.pki import Pki


@pytest.mark.parametrize("kind", ["tcp", "tls", "unix"])
def test_a_connection_sends_only_its_own_commands_and_notices_the_end(lab, kind):
    pki, port = Pki(lab), lab.port()
    server = lab.server(tls_port=port, **pki.server)
    files = {name: Path(path) for name, path in pki.client.items() if name.endswith("_file")}
    wire = {
        "tcp": Wire.tcp(LOOPBACK, server.port, None),
        "tls": Wire.tcp(LOOPBACK, port, (ssl_context(Tls(**files)), pki.client["server_name"])),
        "unix": Wire.unix(str(server.socket_path)),
    }[kind]
    server.call("CONFIG", "RESETSTAT")
    replies = []

    async def scenario():
        await wire.open()
        replies.extend(
            await wire.exchange(pack_commands(("PING", "INFO COMMANDSTATS")), 2).result()
        )
        server.kill()
        with pytest.raises((OSError, EOFError)):
            await wire.exchange(pack_commands(("PING",)), 1).result()
        wire.close()
        with pytest.raises(ConnectionRefusedError):
            await wire.open()

    asyncio.run(scenario())
    assert replies[0] == "PONG"
    assert set(re.findall(r"cmdstat_([a-z]+)", replies[1])) == {"config", "ping"}
