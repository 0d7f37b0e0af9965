"""Undoes what tickets, shells and log collectors do to a line.

Prefixes are left on: each reader searches a line for its own kind of text, so an unknown
prefix does no harm. They are read only for which node spoke.
"""

import html
import re
from functools import lru_cache

LONGEST_PIECE = 16 * 1024
_SUSPECT = re.compile(r"[\\`&\x1b\t^]")
_NEWLINE = re.compile(r"(?<!\\)\\{1,8}(?:r\\{1,8}n|n|r(?![a-z]))|<br ?/?>|\^M|[\u2028\x85]")
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033)\[[0-9;?]{0,20}[A-Za-z]")
_CODE_POINT = re.compile(r"\\{1,8}u(00[2-7][0-9a-fA-F])")
_ESCAPE = re.compile(r"\\{1,8}([^\w\s\\]|_|$)")
_ENTITY = re.compile(r"&#?\w{2,6};")
# Stars beside a dot or another star mask an address.
_MARKUP = re.compile(r"(?<![*.])\*\*(?![*.])|`|</?(?:b|i|p|em|strong|code|pre|div|span|li)>")
_LOOKALIKES = str.maketrans(
    {"\xa0": " ", "\u202f": " ", "\t": " ", "\u200b": None, "\ufeff": None, "\uff1a": ":"}
)

_LABELS = re.compile(
    r"\[pod/([\w.-]{1,100})/"  # kubectl logs --prefix
    r"|(?:^|[\"'])[>\s_*-]{0,20}([A-Za-z][\w.@-]{0,100}) {1,80}\| "  # Compose
    r"|:\d\d\S{0,14} ([\w.-]{1,100}) [\w@./-]{1,60}\[\d{1,7}\]:"  # the journal and syslog
    r"|^[>\s]{0,20}([\w./-]{1,200}\.log[\w.]{0,12}):"  # grep over several files
    r"|^[>\s]{0,20}([a-z][a-z0-9]{0,40}-[a-z0-9-]{1,80}) [a-z][a-z0-9-]{0,60} $"  # stern
    r"|\"(?:[\w.]{0,20}pod(?:_name)?|container(?:_name)?|host(?:name)?)\": ?\"([\w.-]{1,100})\""
    r"|[,;]\"?([a-z][\w.]{0,60}-[\w.-]{0,60}\d[\w.-]{0,60})\"?[,;]"  # a CSV column
)
_CLI_PROMPT = re.compile(r"(?<!\S)([\w.*:\[\]-]{1,255}:\d{1,5})(?:\[\d{1,3}\])?(?:\(TX\))?>")
_CLI = re.compile(r"\b(?:redis|valkey|keydb)-cli\b")
_HOST = re.compile(r" -h +([\w.:*-]{1,255})(?!\S)")
_PORT = re.compile(r" -p +(\d{1,5})\b")
_URL = re.compile(
    r" -u +['\"]?\w{1,8}://(?:\S{0,500}@)?([\w.-]{1,255}:\d{1,5})(?:/\d*)?['\"]?(?!\S)"
)
# Where an array of JSON records, or a log that has lost its newlines, goes on to the next entry.
_NEXT_ENTRY = re.compile(r"(?<=\}),\s?(?=\{)|(?<=\S) (?=\d{1,7}:[MSCX] \d\d [A-Z][a-z]{2} )")
_ENTRY = re.compile(r"\d:[MSCX] \d\d [A-Z][a-z]{2} ")
_HEADING = re.compile(
    r"^[\s>#*_=-]{0,20}([a-z][\w.]{0,60}-[\w.-]{0,60}\d):?[\s*_=-]{0,20}$"
    r"|\b(?:kubectl|oc|docker) exec (?:-[it]{1,2} |-n \S{1,100} ){0,3}([a-z][\w./-]{1,100}) "
)
_COMMANDS = ("-cli ", "docker logs ", "kubectl logs ", "podman logs ", "journalctl ", " <==")


def unwrap(line: str) -> list[str]:
    """The lines that this one holds, without escapes and markup."""
    if len(line) > 120 and len(_ENTRY.findall(line)) > 1 and not _NEWLINE.search(line):
        return [piece for entry in _NEXT_ENTRY.split(line) for piece in _unescaped(entry)]
    return _unescaped(line)


def _unescaped(line: str) -> list[str]:
    if (
        line.isascii()
        and "**" not in line
        and "<b" not in line
        and "</" not in line
        and not _SUSPECT.search(line)
    ):
        return [line[:LONGEST_PIECE]]
    line = _COLOUR.sub("", line.translate(_LOOKALIKES))
    return [_plain(piece[:LONGEST_PIECE]) for piece in _NEWLINE.split(line) if piece]


def _plain(text: str) -> str:
    if "\\" in text:
        text = _ESCAPE.sub(r"\1", _CODE_POINT.sub(lambda code: chr(int(code[1], 16)), text))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\xa0", " "), text)
    return _MARKUP.sub("", text)


@lru_cache(maxsize=256)
def label_of(prefix: str) -> str | None:
    """The container, pod, host or file that a collector's prefix names."""
    found = _LABELS.search(prefix[:2000])
    return found[found.lastindex or 0] if found else None


def heading_in(line: str) -> str | None:
    """The pod or host whose reply follows."""
    found = _HEADING.search(line[:400]) if "-" in line or "exec" in line else None
    return found[found.lastindex or 0] if found else None


def is_command(line: str) -> bool:
    if ">" in line and _CLI_PROMPT.search(line):
        return True
    return any(words in line for words in _COMMANDS)


def address_asked(command: str) -> str | None:
    """The server that a prompt or a redis-cli command names. Nothing else of it is kept."""
    if found := _CLI_PROMPT.search(command) or _URL.search(command):
        return found[1]
    cli = _CLI.search(command)
    host, port = (each.search(command, cli.end()) if cli else None for each in (_HOST, _PORT))
    if not host and not port:
        return None
    name = host[1] if host else "127.0.0.1"
    return f"{f'[{name}]' if ':' in name else name}:{port[1] if port else 6379}"
