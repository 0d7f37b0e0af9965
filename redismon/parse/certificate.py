"""The end of an X.509 certificate. Python decodes one only if it has verified it."""

from datetime import UTC, datetime

_VERSION, _UTC_TIME = 0xA0, 0x17
_VALIDITY_AT = 3  # after the serial number, the signature's algorithm and the issuer


def certificate_end(der: bytes) -> float | None:
    """In Unix time. None if it cannot be read."""
    try:
        certificate = _elements(der)[0][1]
        fields = [body for tag, body in _elements(_elements(certificate)[0][1]) if tag != _VERSION]
        tag, digits = _elements(fields[_VALIDITY_AT])[1]
        text = digits.decode("ascii")
        if tag == _UTC_TIME:
            text = ("19" if text >= "50" else "20") + text
        return datetime.strptime(text, "%Y%m%d%H%M%SZ").replace(tzinfo=UTC).timestamp()
    except (IndexError, ValueError):
        return None


def _elements(data: bytes) -> list[tuple[int, bytes]]:
    """The tag and the body of each."""
    found, at = [], 0
    while at < len(data):
        tag, length, at = data[at], data[at + 1], at + 2
        if length & 0x80:
            size = length & 0x7F
            length, at = int.from_bytes(data[at : at + size]), at + size
        found.append((tag, data[at : at + length]))
        at += length
    return found
