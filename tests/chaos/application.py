"""The ACL users of a deployment with real clients, and the application's ordinary work."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.chaos.ledger import KEY_PREFIX

# Names that are no ordinary words of a page, so that finding one there means something.
APP, IDLE, OPERATOR = "webshop", "nightjob", "handyman"
MONITOR = "redismon"
CHANNEL = "news"
SCRIPT = "return redis.call('INCR', KEYS[1])"


def password(user):
    return f"{user}-4417"


def user_line(name, *rights):
    return " ".join([name, "on", f">{password(name)}", *rights])


APP_USER = user_line(APP, f"~{KEY_PREFIX}* resetchannels &{CHANNEL} +@all -@dangerous")
IDLE_USER = user_line(IDLE, "~*", "+@read")
OPERATOR_USER = user_line(OPERATOR, "~*", "allchannels", "+@all")


def shipped_user(checkout, name):
    """redismon's user in one of the files in `config/`, without the word `user`."""
    lines = (checkout / "config" / name).read_text().splitlines()
    [line] = [line for line in lines if line.startswith("user ")]
    return line.removeprefix("user ").replace("CHANGE_ME", password(MONITOR))


def connection_to(node, user, secret, timeout, database=0):
    """It bypasses the relay, and connects at its first use."""
    return redis.Connection(
        host=node.hidden_host,
        port=node.port,
        db=database,
        username=user,
        password=secret,
        protocol=2,
        driver_info=None,
        socket_timeout=timeout,
        retry=Retry(NoBackoff(), 0),
    )


def work(number):
    """A round's commands. The first one writes a key that must last."""
    order, session = f"{KEY_PREFIX}order:{number}", f"{KEY_PREFIX}session:{number % 10}"
    counter, recent = f"{KEY_PREFIX}counter", f"{KEY_PREFIX}recent"
    return [
        ("SET", order, number),
        ("GET", order),
        ("PING",),
        ("HSET", session, "order", number),
        ("EXPIRE", session, 3600),
        ("TTL", session),
        ("LPUSH", recent, number),
        ("LTRIM", recent, 0, 9),
        ("EVAL", SCRIPT, 1, counter),
        ("PUBLISH", CHANNEL, number),
        ("MULTI",),
        ("INCR", counter),
        ("EXEC",),
    ]


COMMANDS = tuple(words[0].lower() for words in work(0))
