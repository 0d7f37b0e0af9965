"""Builds the tree from PyYAML's events, under limits.

PyYAML's own composer recurses (in C, until it crashes), hides duplicate keys, and quotes source
lines in its errors, secrets included. Only its parser is used.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from redismon.config.document import YamlNode
from redismon.config.files import read_text
from redismon.errors import UserError
from redismon.facts.quantities import MIB

MAX_FILE_BYTES = 16 * MIB
MAX_DEPTH = 32
MAX_VALUES = 1_000_000
_CHARACTERS_PER_VALUE = 256  # so that aliases of a long text count for more

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_TOO_DEEP = f"the values are nested deeper than {MAX_DEPTH} levels"
_QUOTE_IT = "put the value in single quotes"


def read_document(path: Path) -> YamlNode:
    try:
        text = read_text(path, MAX_FILE_BYTES)
    except ValueError as error:
        raise UserError(f"{path} {error}") from None
    return parse_document(text, path)


def parse_document(text: str, path: Path) -> YamlNode:
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise UserError(
            f"{path}:{line}: the line contains a control character; is this a text file?"
        )
    composer = _Composer(path, _LINE_BREAK.split(text))
    try:
        return composer.compose(text)
    except yaml.MarkedYAMLError as error:
        raise composer.explain(error) from None


class _Composer:
    def __init__(self, file: Path, lines: list[str]) -> None:
        self.file = file
        self.lines = lines
        self.anchors: dict[str, YamlNode] = {}
        self.values = 0

    def compose(self, text: str) -> YamlNode:
        self.next_event = _Loader(text).get_event
        root = None
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.NodeEvent):
                continue
            document = self.node(event, None, None, 0)
            if document.is_null:
                continue
            if root:
                raise document.error("a second YAML document begins here; remove the --- above")
            root = document
        return root or YamlNode(self.file, 1, {})

    def node(
        self, event: Any, parent: YamlNode | None, key: str | int | None, depth: int, line: int = 0
    ) -> YamlNode:
        node = YamlNode(self.file, line or event.start_mark.line + 1, "")
        node.parent, node.key = parent, key
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), node)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise node.error(f"YAML reads a leading ! as a tag; {_QUOTE_IT}")
        if depth > MAX_DEPTH:
            raise UserError(f"{self.file}:{node.line}: {_TOO_DEEP}")
        before = self.values
        self.count(1, node)
        if isinstance(event, yaml.ScalarEvent):
            self.scalar(event, node)
        elif isinstance(event, yaml.SequenceStartEvent):
            items: list[YamlNode] = []
            node.value = items
            while not isinstance(item := self.next_event(), yaml.SequenceEndEvent):
                items.append(self.node(item, node, len(items), depth + 1))
        else:
            node.value = self.entries(node, depth + 1, event.flow_style)
        node.weight = self.values - before
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, node: YamlNode) -> None:
        node.value = event.value
        node.plain = not event.style and not event.tag
        self.count(len(event.value) // _CHARACTERS_PER_VALUE, node)
        end = event.end_mark
        if event.anchor:
            node.hazard = f"YAML reads a leading & as an anchor; {_QUOTE_IT}"
        elif event.tag and event.tag != "tag:yaml.org,2002:str":
            node.hazard = f"YAML reads a leading ! as a tag; {_QUOTE_IT}"
        elif node.plain and end.line < len(self.lines):
            after = self.lines[end.line][end.column : end.column + 80].lstrip()
            # `# words` is a comment by any reading; `#word` may be the rest of a password.
            if after.startswith("#") and (after[1:2].strip() or not event.value):
                node.hazard = f"YAML reads a # after a space as a comment; {_QUOTE_IT}"
            elif event.start_mark.line != end.line:
                node.hazard = "the value continues on the next line; check the indentation"

    def alias(self, anchor: str, place: YamlNode) -> YamlNode:
        node = self.anchors.get(anchor)
        if node is None:
            raise place.error(
                "YAML reads a leading * as an alias, but no such anchor is defined above; "
                f"if this is text, {_QUOTE_IT}"
            )
        self.count(node.weight, place)
        if node.value:
            node.hazard = None  # the anchor was meant as one
        return node

    def entries(self, mapping: YamlNode, depth: int, flow: bool) -> dict[str, YamlNode]:
        entries: dict[str, YamlNode] = {}
        lines: dict[str, int] = {}
        while not isinstance(event := self.next_event(), yaml.MappingEndEvent):
            key = self.node(event, mapping, None, depth)
            if not isinstance(key.value, str):
                raise key.error(f"a key must be text; if this is a value, {_QUOTE_IT}")
            key.key = key.value
            if key.value in entries:
                raise key.error(f"this is a duplicate key, first given on line {lines[key.value]}")
            event = self.next_event()
            if flow and _is_blank(event):
                key.key = None  # it may be the part of a password after a comma
                raise key.error(
                    "an entry in { } has no value; put a space after each colon, "
                    "and quotes around a value that contains a comma"
                )
            lines[key.value] = key.line
            entries[key.value] = self.node(event, mapping, key.value, depth, key.line)
        merge = entries.pop("<<", None)
        if merge is None:
            return entries
        for source in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                raise merge.error("<< takes a mapping or a list of mappings")
            for name, value in source.value.items():
                entries.setdefault(name, value)
        return entries

    def count(self, values: int, node: YamlNode) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise node.error(
                f"the file has more than {MAX_VALUES:,} keys and values, with aliases expanded"
            )

    def explain(self, error: yaml.MarkedYAMLError) -> UserError:
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        if "quoted scalar" in (error.context or "") or "simple key" in (error.context or ""):
            marks.reverse()  # these are noticed lines later, and begin at the context
        number = min(marks[0].line, len(self.lines) - 1) if marks else 0
        if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, and has its own limit
            return UserError(f"{self.file}:{number + 1}: {_TOO_DEEP}")
        if number and ":\xa0" in self.lines[number - 1]:
            number -= 1
        line = self.lines[number][:1000]
        entry = re.match(r"[\s-]*([a-z_]+):\s", line)
        key = f"{entry[1]}: " if entry else ""
        # The pure Python parser quotes the characters that it stumbled on.
        problem = re.sub(r"(, but found|, but got|(?<=character) ['\"]).*", "", error.problem or "")
        cause = _likely_cause(line) or f"{problem}; check the indentation, colons and quotes"
        return UserError(f"{self.file}:{number + 1}: {key}not valid YAML: {cause}")


def _is_blank(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not (event.value or event.style)


def _likely_cause(line: str) -> str | None:
    indent = line[: len(line) - len(line.lstrip())]
    if "\t" in indent:
        return "the line is indented with a tab; use spaces"
    if indent.strip(" "):
        return "the line is indented with non-breaking spaces; use ordinary spaces"
    if ":\xa0" in line:
        return "a non-breaking space follows the colon; use an ordinary space"
    if line.startswith("```"):
        return "remove the Markdown fence around the text"
    if re.search(r"[\[{].*\$\{", line):
        return "inside [ ] or { }, a ${VARIABLE} needs quotes"
    if re.search(r"\[[0-9a-fA-F:]*:[0-9a-fA-F:]*\]", line):
        return "an IPv6 address in brackets needs quotes"
    if re.search(r"(:\s+|^\s*-\s+|[\[,]\s*)[@%*&!`|>]", line):
        return f"a value cannot start with one of @ % * & ! ` | > unless quoted; {_QUOTE_IT}"
    if re.search(r'".*\\', line):
        return f"in double quotes a backslash starts an escape; {_QUOTE_IT}"
    if re.search(r"password:\s", line):
        return f"check the indentation, and {_QUOTE_IT}, and write each ' inside it twice"
    return None
