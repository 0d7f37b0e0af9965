"""The times when nobody watched. They count toward no timer that forgets something."""

from msgspec import Struct

MOST_GAPS = 100


class Unwatched(Struct):
    gaps: tuple[tuple[float, float], ...] = ()  # from when and until when, oldest first

    def note(self, start: float, end: float) -> None:
        if end <= start:
            return
        gaps = [*self.gaps, (start, end)]
        if len(gaps) > MOST_GAPS:
            # What lies between the two counts as unwatched, which can only delay forgetting.
            gaps[:2] = [(gaps[0][0], gaps[1][1])]
        self.gaps = tuple(gaps)

    def watched(self, since: float, now: float) -> float:
        """For how many of the seconds in between redismon was watching."""
        return now - since - sum(end - max(start, since) for start, end in self.gaps if end > since)

    def touches(self, start: float, end: float) -> bool:
        return any(began < end and ended > start for began, ended in self.gaps)

    def just_before(self, now: float) -> float:
        """The length of the gap that ends now, if there is one."""
        return now - self.gaps[-1][0] if self.gaps and self.gaps[-1][1] == now else 0.0
