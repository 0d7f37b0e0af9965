"""Retells a finding in the past tense, so that no rule needs a second sentence for that."""

import re

_IRREGULAR = (
    "is:was are:were has:had have:had does:did do:did can:could will:would may:might "
    "find:found get:got give:gave go:went grow:grew hide:hid hold:held keep:kept know:knew "
    "lead:led leave:left let:let lose:lost make:made mean:meant read:read run:ran say:said "
    "see:saw send:sent take:took cost:cost stop:stopped drop:dropped deny:denied apply:applied"
)
_REGULAR = (
    "accept allow announce answer ask block call close connect cover delay depend differ discard "
    "end evict exceed exist fail finish follow happen lack list listen load match miss name need "
    "disagree ignore monitor promote raise reach receive refuse reject require resolve seem serve "
    "share disagree show start stay suggest survive treat use wait work"
)
_PAST = dict(pair.split(":") for pair in _IRREGULAR.split()) | {
    verb: verb.removesuffix("e") + "ed" for verb in _REGULAR.split()
}
_ALWAYS_VERBS = {"is", "are", "has", "does", "can", "cannot", "will", "may", "disagree"}
_BEFORE_AN_INFINITIVE = re.findall(
    r"\w+", "to not still can cannot could will would should may might must"
)
# What follows one of these is a noun, or a verb that has no tense of its own.
_NO_SUBJECT = frozenset(
    re.findall(
        r"\w+",
        """a an the its their no all any some these those other more many few two both such of for
        with by in on to as between slow failed full than not is was has does this""",
    )
)
_COUNT = re.compile(r"[\d,]+")
_QUANTITY = r"[\d.,]+ (?:m?s|min|h|days?)\b"
# What a server or a user wrote, and not a rule. A name has no space, and may look like a verb.
_FOREIGN = re.compile(
    "|".join(
        (
            r'(?<![^\s(])".*?"(?![^\s,.;:)])',
            r"`[^`]*`",
            r"(?<=INFO is refused: ).*",
            r"(?<=fail over )[^:]+(?=:)",
            r"(?:(?<=[Uu]ser )(?<!ACL user )|(?<=the module )|(?<=one host, ))[a-z]+\b",
            r"(?:(?<= of )|(?<= on )|(?<= for ))(?:will|may|can|is)\b",
        )
    )
)
_MASK = "\0"
_WORD = re.compile(r"(?<=\S )[a-z]+(?=[,.:;)]*(?: |$))")
# English whose past is more than the form of one verb.
_REPHRASED = (
    (re.compile(rf",? (?:about )?{_QUANTITY} ago\b"), ""),
    (re.compile(rf"\b(within|of|in) the last (?={_QUANTITY})"), r"\1 "),
    (re.compile(r"\bmay not (?=run |use |read |write )"), "was not allowed to "),
    (re.compile(r"\b(is|are) now\b"), r"\1 by then"),
)


def own_words(text: str) -> str:
    """With a mark in place of each name, quotation and command."""
    return _FOREIGN.sub(_MASK, text)


def in_the_past(text: str) -> str:
    words, foreign = own_words(text), iter(_FOREIGN.findall(text))
    for pattern, replacement in _REPHRASED:
        words = pattern.sub(replacement, words)
    return re.sub(_MASK, lambda mask: next(foreign, mask[0]), _WORD.sub(_past_form, words))


def _past_form(found: re.Match[str]) -> str:
    word, before = found[0], found.string[: found.start()].split()[-1].lower()
    if word in _ALWAYS_VERBS:
        return "could not" if word == "cannot" else _PAST[word]
    if word in ("have", "do"):
        return word if before in _BEFORE_AN_INFINITIVE else _PAST[word]
    if before in _NO_SUBJECT or _COUNT.fullmatch(before):
        return word
    if word in _PAST:
        has_a_plural_subject = before in ("they", "both") or re.fullmatch(r"[a-z]+[^su]s", before)
        return _PAST[word] if has_a_plural_subject else word
    stems = (word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    return next((_PAST[stem] for stem in stems if stem in _PAST), word)
