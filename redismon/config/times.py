"""A moment that a user gives in place of a duration."""

from datetime import UTC, datetime


def parse_time(text: str) -> float:
    """Unix time. Without a zone, the text is in UTC, as every time that redismon shows."""
    try:
        moment = datetime.fromisoformat(text.strip().removesuffix(" UTC"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(
            "expected a duration such as 24h, or a time: 2026-01-31T03:00:00Z"
        ) from None
