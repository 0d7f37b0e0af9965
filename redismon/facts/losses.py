"""What the timelines show about a data set: writes that it lost, and masters that it has."""

from typing import Literal

from msgspec import Struct

from redismon.facts.timeline import Position

# It only chooses the sentence. Whether writes were lost does not depend on it.
Story = Literal[
    "was_behind",  # a replica took over without them
    "older_snapshot",
    "empty_restart",
    "demoted",  # the master that took them was made a replica
    "left_behind",  # the master that took them has stopped, or has been replaced
    "other_data",  # a master with an unrelated data set has taken their place
]


class Loss(Struct, frozen=True, gc=False):
    """Writes of one timeline that the master in charge lacks."""

    timeline: str
    successor: str  # the address of that master when the loss was found
    old_master: str
    story: Story
    time: float  # when it was found, or last grew
    writes: int  # at least
    bytes: int
    kept: Position | None = None
    upto: Position | None = None  # set if the writes past this were lost on an earlier occasion
    keys: int | None = None  # set if the whole data set went
    maybe_unanswered: bool = False  # some were run after a stall, when their clients had given up
    confirmed: bool = False  # every node that could have taken over with them has been asked
    found_at: float = 0.0


class Split(Struct, frozen=True, gc=False):
    """A data set that has, or lately had, more than one master."""

    label: str  # the later master's address when it began, which names the alert throughout
    timeline: str  # one of the family
    seen_at: float
    masters: tuple[str, ...] = ()  # the present ones, the latest last
    unsettled: bool = False  # a hand-over may be hiding one

    @property
    def key(self) -> tuple[str, None]:
        return self.label, None
