"""Numbers as servers print them."""

from redismon.facts.info import LARGEST


def amount(text: object) -> int | None:
    """A count or size. Anything else, a wrapped negative number included, is unknown."""
    if isinstance(text, str) and text.isascii() and text.isdigit() and len(text) < 20:
        text = int(text)
    return text if isinstance(text, int) and 0 <= text <= LARGEST else None


def port_number(text: object) -> int | None:
    port = amount(text)
    return port if port and port <= 65535 else None
