"""A real HAProxy on loopback."""

import socket

from redismon.demo.lab.process import LOOPBACK, wait_until

DEFAULTS = """
defaults
    mode tcp
    timeout connect 1s
    timeout client {idle}
    timeout server {idle}
"""
SECTION = """
listen {name}
    bind {address}
    balance roundrobin
    option tcp-check
    tcp-check send info\\ replication\\r\\n
    tcp-check expect string role:{role}
    default-server check inter 300ms fall 1 rise 1 on-marked-down shutdown-sessions
"""


class HAProxy:
    """`primary` follows the master. `reader` leads to a replica, and else to the master.

    With a short `idle`, each poll needs a new connection, which `anyone` gives to the next server.
    """

    def __init__(self, lab, master, *replicas, idle="1h"):
        self.primary, self.reader, self.anyone = (f"{LOOPBACK}:{lab.port()}" for _ in range(3))
        servers = [f"    server s{each.port} {each.address}" for each in (master, *replicas)]
        lines = [
            DEFAULTS.format(idle=idle),
            SECTION.format(name="primary", address=self.primary, role="master"),
            *servers,
            SECTION.format(name="reader", address=self.reader, role=""),
            f"{servers[0]} backup",
            *servers[1:],
            SECTION.format(name="anyone", address=self.anyone, role=""),
            *servers,
        ]
        config = lab.directory() / "haproxy.cfg"
        config.write_text("\n".join([*lines, ""]))
        log = config.with_suffix(".log")
        child = lab.spawn(["haproxy", "-db", "-f", config], log)

        def follows_the_master():
            assert child.running, log.read_text()
            return all("role:master" in ask(self.primary) for _ in servers)

        wait_until(follows_the_master, "HAProxy to find the master")


def ask(address):
    host, port = address.split(":")
    try:
        with socket.create_connection((host, int(port)), timeout=5) as connection:
            connection.sendall(b"INFO replication\r\n")
            return connection.recv(4096).decode()
    except OSError:
        return ""
