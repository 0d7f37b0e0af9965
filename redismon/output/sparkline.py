"""A series of numbers as one line of text."""

import math
from collections.abc import Sequence

_BLOCKS = "▁▂▃▄▅▆▇█"
_ASCII = "_.-~=+*#"


def sparkline(
    values: Sequence[float | None], width: int, *, least_scale: float = 0.0, unicode: bool = True
) -> str:
    """At most `width` characters, each as high as the worst of the values that it stands for.

    The scale runs from zero to the peak, or to `least_scale` if that is more. An unknown value
    (None or NaN) is a space.
    """
    count = len(values)
    cells = min(width, count)
    peaks = [_peak(values[n * count // cells : (n + 1) * count // cells]) for n in range(cells)]
    scale = max(_peak(peaks) or 0, least_scale) or 1
    levels = _BLOCKS if unicode else _ASCII
    return "".join(
        " " if peak is None else levels[round(max(peak, 0) / scale * (len(levels) - 1))]
        for peak in peaks
    )


def _peak(values: Sequence[float | None]) -> float | None:
    return max((v for v in values if v is not None and math.isfinite(v)), default=None)
