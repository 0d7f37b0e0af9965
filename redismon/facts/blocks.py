"""Time in which a server kept its clients waiting, and how much of a window that fills."""

from collections.abc import Sequence

from msgspec import Struct

SLOW_CALL = 0.2  # seconds; shorter calls are load, and not blocks
BLOCKS_KEPT = 128


class Block(Struct, frozen=True, gc=False):
    """Clients waited for `seconds` in all, somewhere between two moments."""

    began: float
    ended: float
    seconds: float
    command: str = ""
    client: str = ""

    def seconds_after(self, time: float) -> float:
        if time <= self.began:
            return self.seconds
        if time >= self.ended:
            return 0.0
        return self.seconds * (self.ended - time) / (self.ended - self.began)


class Stretch(Struct, frozen=True, gc=False):
    """The blocks of one window."""

    blocks: Sequence[Block]
    seconds: float

    @property
    def ended(self) -> float:
        return self.blocks[-1].ended


def with_block(blocks: tuple[Block, ...], block: Block) -> tuple[Block, ...]:
    return (*blocks[1 - BLOCKS_KEPT :], block)


def latest_stretch(
    blocks: Sequence[Block], window: float, at_least: float, since: float
) -> Stretch | None:
    """The last window, of those that end after `since`, that has so many blocked seconds."""
    for count in range(len(blocks), 0, -1):
        end = blocks[count - 1].ended
        if end < since:
            break
        inside = [each for each in blocks[:count] if each.ended > end - window]
        seconds = min(sum(each.seconds_after(end - window) for each in inside), window)
        if inside and seconds >= at_least:
            return Stretch(inside, seconds)
    return None
