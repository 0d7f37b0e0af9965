"""Text from users and servers, made safe to show."""


def printable(text: str, limit: int | None = None) -> str:
    """Spell out control and direction characters, so that the text cannot steer a terminal."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 3] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
