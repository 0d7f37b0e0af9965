"""Removes secrets, keys and values from what is quoted."""

import re

HIDDEN = "[hidden]"
# Any other word in that place may be a renamed command, or data from a damaged file.
_COMMAND = (
    r"(?i:[a-z]{2,8}\.[a-z]{2,16}|flush(?:db|all)|swapdb|config|keys|debug|shutdown|eval(?:sha)?"
    r"|p?sync|replconf|auth|ping|hello|info|client|cluster|sentinel|slaveof|replicaof"
    r"|script|function|select|multi|exec|unlink|rename|restore|move|copy|publish|persist"
    r"|[hlmpsxz]{0,2}(?:del|set|add|rem|trim|expire|getex|getdel|ack)(?:at|ex|nx)?)"
)
# All that follows is dropped, since a password may hold spaces and quotes.
_SECRET_FOLLOWS = re.compile(
    r"with args beginning with:|(?<!\S)(?:-a|--pass|--askpass)(?= )|(?<!to )\bAUTH(?= )"
    r"|\b(?i:requirepass|masterauth|primaryauth|auth-pass|sentinel-pass|REDISCLI_AUTH)\b"
    r"|(?i:pass(?:word|wd|phrase)?|secret|token)(?=[\"']? ?[=:])|(?i:password is)(?! set)"
    r"|sending an error to its \w{1,10}: '(?!WRONGTYPE Operation against a key holding)-?\w{0,20}"
    rf"|[Uu]nknown command(?= )(?! '?{_COMMAND}['\s,])"
    r"|corrupted cluster config file|qbuf initial bytes:"
    r"|>>> '(?!sentinel monitor |replicaof|slaveof|tls-port)(?:sentinel )?[\w.-]{0,60}+(?!')"
    r"|duplicated key|Latest backlog is|Query buffer during protocol error"
    r"|://(?=\S{0,500}@)"
)
_NAMES_A_THING = (
    r"\b(?:type|[Mm]odule|command|hostname|file|dir|directory|chdir to|argument|result) |>>> "
)
# A reply that the server quotes begins with its code. Other quoted text may be data.
_QUOTED = re.compile(
    rf"(?P<thing>(?:{_NAMES_A_THING})(?:'[^' ]{{0,200}}'|'[\w -]{{0,40}} (?=\[hidden)))"
    r"|(?P<reply>(?<!\w)'[-+][A-Z])"
    r"|(?<![\w.)])(?:'(?! ).*?(?:'(?!\w)|$)|\"(?! |$).*?(?:\"|$))"
)
_AFTER_KEY = re.compile(
    r"(?i)\b((?<!private )(?:key|value|field|member|channel|argv\[\d+\])(?:: ?|=| ))"
    r"(?!(?:is|was|has|of|in|for|to|and|or|that|holding|from|with|file|must|out)\b|\[hidden)\S+"
)
_WORD = re.compile(r"[^\s,;()'\"\[\]]+")
_MAY_BE_DATA = re.compile(r"[^\W\d]\d|\d[^\W\d]|\w[:@{=]+[\w{]|[\w+/=-]{32}")
_IS_NO_DATA = re.compile(
    r"\.{0,2}/[\w./-]*:?|[\w.-]+\.(?:rdb|aof|conf|so|c|h|service|manifest|acl)(?::\d+)?[.:]?"
    r"|(?:[\d.]+|[\w-]+(?:\.[\w-]+)+|[\da-f]*:[\da-f]*:[\da-f:]*):\d{1,5}(?:@\d{1,5})?[.:]?"
    r"|[\da-f]{40}[.:]?|[\d.]+(?:[kKMGmu]?[bBs]|th)[.:]?|(?:IPv|ARM|TLSv|SSLv?|(?:ssl|tls)v?)\d\S*"
    r"|error:[\dA-F]{8}:\w*|routines:\S*|[a-z-]+=[\d.:-]+|[\d:.TZ-]{8,30}"
)


def without_secrets(text: str) -> str:
    """For a known message, in which the places of secrets are known."""
    found = _SECRET_FOLLOWS.search(text)
    return f"{text[: found.end()]} {HIDDEN}" if found else text


def without_data(text: str) -> str:
    """For any text. It also hides each word that has the shape or the place of a key or value."""
    text = _QUOTED.sub(lambda m: m[0] if m.lastgroup else HIDDEN, without_secrets(text))
    return _WORD.sub(_unless_data, _AFTER_KEY.sub(rf"\1{HIDDEN}", text))


def _unless_data(word: re.Match[str]) -> str:
    names_a_thing = word.string.endswith(("type '", "odule '", "hostname '"), 0, word.start())
    is_data = _MAY_BE_DATA.search(word[0]) and not _IS_NO_DATA.fullmatch(word[0])
    return HIDDEN if is_data and not names_a_thing else word[0]
