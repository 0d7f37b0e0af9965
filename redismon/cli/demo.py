"""`redismon demo`: break real servers, and watch redismon catch it."""

import click

INCIDENTS = ("slow-link", "link-down", "resync-loop", "cluster-slots", "fsync-stall")


@click.command()
@click.argument(
    "incident", type=click.Choice(INCIDENTS), default=INCIDENTS[0], metavar="[INCIDENT]"
)
def command(incident: str) -> None:
    """Start real servers on loopback, cause an incident, and show it caught and cured.

    INCIDENT is slow-link (the default), link-down, resync-loop, cluster-slots or fsync-stall.
    Needs redis-server or valkey-server on PATH, or a server's path in REDISMON_SERVER.
    Everything that it starts is removed at the end, also on Ctrl-C.
    """
    from redismon.demo.show import show

    show(incident)
