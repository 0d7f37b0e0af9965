"""The line of a JSON text that an error is about. Decoders give only a byte or a path."""

import json
import re
from collections.abc import Sequence

_BETWEEN_VALUES = re.compile(r"[\s,:]*")


def line_of_syntax_error(text: str, message: str) -> int:
    """A message without a byte says that the text ends too soon."""
    byte = re.search(r"\(byte (\d+)\)", message)
    return text.rstrip().encode()[: int(byte[1]) if byte else None].count(b"\n") + 1


def line_of_value(text: str, path: Sequence[int | str]) -> int:
    """The text must be valid up to that value."""
    read_value = json.JSONDecoder(parse_int=str).raw_decode

    def next_value(start: int) -> int:
        between = _BETWEEN_VALUES.match(text, start)
        return between.end() if between else start

    def skip(start: int) -> tuple[object, int]:
        value, end = read_value(text, start)
        return value, next_value(end)

    place = next_value(0)
    for step in path:
        place = next_value(place + 1)
        if isinstance(step, int):
            for _ in range(step):
                place = skip(place)[1]
        else:
            key, place = skip(place)
            while key != step:
                key, place = skip(skip(place)[1])
    return text.count("\n", 0, place) + 1
