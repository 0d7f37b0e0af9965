"""`redismon demo`: break real servers, and watch redismon catch it."""

import click

INCIDENTS = ("slow-link", "link-down", "resync-loop", "cluster-slots", "fsync-stall")


@click.command()
@click.argument(
    "incident", type=click.Choice(INCIDENTS), default=INCIDENTS[0], metavar="[INCIDENT]"
)
def command(incident: str) -> None:
    """Show how redismon detects an incident on real servers.

    The demo starts servers on loopback, causes the incident, fixes it, and prints its post-mortem.

    INCIDENT is slow-link (the default), link-down, resync-loop, cluster-slots or fsync-stall.
    The demo runs redis-server or valkey-server from PATH, or the server that REDISMON_SERVER names.
    Everything that it starts is removed at the end, also on Ctrl-C. If no server is
    installed, it plays a recording of the incident.
    """
    from redismon.demo.show import show

    show(incident)
