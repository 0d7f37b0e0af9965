"""The routine replies of one poll, as a sample."""

from msgspec.structs import replace

from redismon.facts import commands
from redismon.facts.observations import Failure, FailureKind, Scrape
from redismon.facts.sample import Sample
from redismon.facts.text import printable
from redismon.parse.clients import parse_clients, replica_clients
from redismon.parse.errors import failure_of_info
from redismon.parse.info import (
    TooManyReplicas,
    parse_commandstats,
    parse_info,
    stats_in_redis_terms,
)


def parse_scrape(scrape: Scrape) -> Sample | Failure:
    if scrape.failure is not None:
        return scrape.failure
    if commands.INFO in scrape.errors:
        return failure_of_info(scrape.errors[commands.INFO])
    try:
        sample = parse_info(scrape.text(commands.INFO) or "", scrape.finished)
    except TooManyReplicas as error:
        return Failure(FailureKind.PROTOCOL, str(error))
    if sample.role is None and sample.info.loading:
        return failure_of_info("LOADING")  # Kvrocks gives no role until it has loaded
    if sample.role is None:
        role = sample.info.role
        what = f"the unsupported role {printable(role, 40)}" if role else "no role"
        return Failure(FailureKind.PROTOCOL, f"its reply to INFO gives {what}")
    stats = scrape.text(commands.COMMANDSTATS)
    clients = scrape.text(commands.REPLICA_CLIENTS)
    if clients is None:
        clients = scrape.text(commands.ALL_CLIENTS)
    return replace(
        sample,
        latency=scrape.finished - scrape.started,
        stats=stats_in_redis_terms(parse_commandstats(stats), sample.engine) if stats else None,
        replica_clients=None if clients is None else replica_clients(parse_clients(clients)),
    )
