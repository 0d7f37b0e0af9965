"""One node's polls that no evaluation follows, and the few of them that the core still needs."""

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts import commands
from redismon.facts.observations import Scrape


class _Kept(Struct, gc=False):
    scrape: Scrape
    polls: int  # so far, with this one
    views: int


class SkippedPolls(Struct, gc=False):
    """Since the last one that the core was given."""

    polls: int = 0
    views: int = 0
    last_view: _Kept | None = None  # or the core's views would grow old
    last_save: list[_Kept] = []  # they tell the writes that a restart keeps from those it loses
    before_a_lag: _Kept | None = None  # a lag in seconds needs two close samples

    def add(self, scrape: Scrape, is_near_a_save: bool, precedes_a_lag: bool) -> None:
        is_a_view = commands.has_view(scrape.replies)
        self.polls += 1
        self.views += is_a_view
        self.before_a_lag = None
        if not (is_a_view or is_near_a_save or precedes_a_lag):
            return
        kept = _Kept(scrape, self.polls, self.views)
        if is_a_view:
            self.last_view = kept
        if precedes_a_lag:
            self.before_a_lag = kept
        if is_near_a_save:
            if self.last_save and self.last_save[-1].polls < self.polls - 1:
                self.last_save.clear()
            self.last_save.append(kept)

    def take_before(self, scrape: Scrape) -> list[Scrape]:
        """Those that the core needs before this one. The others stay counted."""
        view = None if commands.has_view(scrape.replies) else self.last_view
        needed = {each.polls: each for each in (view, *self.last_save, self.before_a_lag) if each}
        older, polls, views = [], 0, 0
        for _, kept in sorted(needed.items()):
            earlier_views = kept.views - views - commands.has_view(kept.scrape.replies)
            older.append(
                replace(kept.scrape, skipped=kept.polls - polls, skipped_views=earlier_views)
            )
            polls, views = kept.polls, kept.views
        self.polls -= polls
        self.views -= views
        return older

    def counted_in(self, scrape: Scrape) -> Scrape:
        return replace(scrape, skipped=self.polls, skipped_views=self.views)
