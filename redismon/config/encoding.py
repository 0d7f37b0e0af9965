"""The encoding of a file that a user wrote: a config, a password, a target list or a paste."""

import json


def encoding_of(start: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    The standard library decides from the first four bytes, for any text and not only for JSON.
    A statistical detector is not used, since it can misread a short password without an error.
    """
    return json.detect_encoding(start)
