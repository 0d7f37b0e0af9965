"""Builds the made-up texts of these tests."""


def log(*messages, who="7:M", at="10:00", step=1, prefix=""):
    """A message that begins with its level keeps it. Any other is a warning."""
    lines = (text if text.startswith("* ") else f"# {text}" for text in messages)
    return "".join(
        f"{prefix}{who} 03 Mar 2031 {at}:{n * step:02}.000 {text}\n" for n, text in enumerate(lines)
    )


def reply(command, *words, at="10.0.0.10:6379"):
    lines = "".join(f'{n}) "{word}"\n' for n, word in enumerate(words, 1))
    return f"{at}> {command}\n{lines}"


def member(letter, address, flags="master", slots="", pong=1930298427000, link="connected"):
    return f"{letter * 40} {address}@16379 {flags} - 0 {pong} 1 {link} {slots}\n"


def only_fault(verdict, rule, severity):
    [fault] = verdict.faults
    assert (fault["rule"], fault["severity"]) == (rule, severity), fault
    return fault["summary"], " ".join(fault["advice"])
