"""Lines of text for a terminal or a pipe. All that is shown passes through `Screen.line`."""

import os
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TextIO

from redismon.facts.text import printable
from redismon.output.wording import glue_units

Style = Literal["plain", "bold", "dim", "ok", "info", "warning", "critical", "unknown", "command"]
Span = tuple[str, Style]

BLANK: Span = ("", "plain")
WIDEST = 110  # longer lines of prose are hard to read
NARROWEST = 30
_SGR: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "ok": "32",
    "info": "34",
    "warning": "33",
    "critical": "1;31",
    "unknown": "35",
    "command": "36",
}


@dataclass
class Screen:
    width: int | None = None  # None: never wrap, so that a sentence can be found with grep
    colour: bool = False
    encoding: str = "utf-8"
    lines: list[str] = field(default_factory=list)

    @classmethod
    def fitting(cls, stream: TextIO) -> Self:
        colour = is_terminal(stream) and not os.environ.get("NO_COLOR")
        return cls(columns_of(stream), colour, stream.encoding or "utf-8")

    @property
    def unicode(self) -> bool:
        return self.encoding.lower().startswith("utf")

    def line(self, *spans: Span) -> None:
        self.lines.append("".join(self._paint(*span) for span in spans).rstrip())

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def paragraph(
        self, text: str, style: Style = "plain", *, indent: int = 0, lead: Span = BLANK
    ) -> None:
        """Wrapped text. `lead` opens the first line, and the others hang under its end."""
        text = self._safe(text)
        room = self._room(indent + len(lead[0]))
        rows = [text]
        if room is not None and len(text) > room:
            glued = glue_units(text, "\0")
            rows = textwrap.wrap(glued, room, break_long_words=False, break_on_hyphens=False)
            rows = [row.replace("\0", " ") for row in rows]
        self._hang(rows, style, indent, lead)

    def listing(
        self, items: Sequence[str], style: Style = "plain", *, indent: int = 0, lead: Span = BLANK
    ) -> None:
        """Like `paragraph`, with commas between the items, and breaks only there."""
        room = self._room(indent + len(lead[0]))
        rows: list[str] = []
        for item in map(self._safe, items):
            if not rows:
                rows.append(item)
            elif room is None or len(rows[-1]) + len(item) + 3 <= room:
                rows[-1] += f", {item}"
            else:
                rows[-1] += ","
                rows.append(item)
        self._hang(rows, style, indent, lead)

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[Span]]) -> None:
        """Aligned columns, less those that are empty in every row.

        The last column is free text, which moves under its row where it would not fit.
        """
        heading_row: list[Span] = [(heading, "dim") for heading in headings]
        cells = [[(self._safe(text), style) for text, style in row] for row in [heading_row, *rows]]
        widths = {
            column: max(len(row[column][0]) for row in cells) + 2
            for column in range(len(headings) - 1)
            if any(row[column][0] for row in rows)
        }
        room = sys.maxsize if self.width is None else self.width - sum(widths.values())
        if not any(0 < len(row[-1][0]) <= room for row in cells[1:]):
            cells[0][-1] = BLANK
        for row in cells:
            spans: list[Span] = []
            for column, width in widths.items():
                spans += [row[column], (" " * (width - len(row[column][0])), "plain")]
            if len(row[-1][0]) <= max(room, 0):
                self.line(*spans, row[-1])
            else:
                self.line(*spans)
                self.paragraph(*row[-1], indent=next(iter(widths.values()), 0))

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def _room(self, used: int) -> int | None:
        return None if self.width is None else max(min(self.width, WIDEST) - used, NARROWEST)

    def _hang(self, rows: Sequence[str], style: Style, indent: int, lead: Span) -> None:
        for row in rows:
            self.line((" " * indent, "plain"), lead, (row, style))
            lead = (" " * len(lead[0]), "plain")

    def _safe(self, text: str) -> str:
        return encodable(printable(text), self.encoding)

    def _paint(self, text: str, style: Style) -> str:
        text = self._safe(text)
        if self.colour and text and style != "plain":
            return f"\x1b[{_SGR[style]}m{text}\x1b[0m"
        return text


def encodable(text: str, encoding: str) -> str:
    """The text, with whatever the locale cannot show spelled out."""
    return text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding)


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def columns_of(stream: TextIO) -> int | None:
    declared = os.environ.get("COLUMNS", "")
    if declared.isascii() and declared.isdigit() and len(declared) < 6:
        return int(declared) or None
    try:
        return os.get_terminal_size(stream.fileno()).columns or None
    except (OSError, ValueError):
        return None
