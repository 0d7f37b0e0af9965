"""Numbers as people read them."""

from collections.abc import Sequence


def format_bytes(count: float) -> str:
    """Decimal units, as bandwidth is sold: `26 MB`, `2.6 GB`."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if abs(count) >= size * 0.9995:
            return f"{_short(count / size)} {unit}"
    return f"{count:.0f} B"


def format_rate(bytes_per_second: float) -> str:
    return f"{format_bytes(bytes_per_second)}/s"


def format_mbit(bytes_per_second: float) -> str:
    mbit = bytes_per_second * 8 / 1e6
    return f"{mbit:.2g} Mbit/s" if mbit < 1 else f"{_short(mbit)} Mbit/s"


def format_seconds(seconds: float) -> str:
    for unit, size, start in (("days", 86400, 172800), ("h", 3600, 7200), ("min", 60, 120)):
        if seconds >= start:
            return f"{_short(seconds / size)} {unit}"
    return f"{_short(seconds)} s"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 9.95 else f"{value:.1f}".removesuffix(".0")


def on_calendar(unix_time: float) -> float:
    """The nearest time that can be written as a date. NaN gives 0."""
    return min(max(0.0, unix_time), 2e11)


def some_of(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def sentence(clause: str) -> str:
    """A first word that is an address, or the name of a setting, keeps its spelling."""
    word, _, rest = clause.partition(" ")
    is_a_setting = rest.startswith(('is "', 'was set to "')) or word in ("masterauth", "maxmemory")
    is_a_name = is_a_setting or word == "redismon" or not word.rstrip(",").isalpha()
    return f"{clause if is_a_name else clause[0].upper() + clause[1:]}."
