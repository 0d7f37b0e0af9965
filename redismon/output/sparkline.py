"""A series of numbers as one line of text."""

import math
from collections.abc import Sequence

from redismon.output.downsampling import Downsampler, peak_of

_BLOCKS = "▁▂▃▄▅▆▇█"
_ASCII = "_.-~=+*#"


def sparkline(
    values: Sequence[float | None], width: int, *, least_scale: float = 0.0, unicode: bool = True
) -> str:
    """At most `width` characters, each as high as the worst of the values that it stands for.

    The scale runs from zero to the peak, or to `least_scale` if that is more. An unknown value
    (None or NaN) is a space.
    """
    cells = min(width, len(values))
    line = Downsampler(1, 1, cells)
    for number, value in enumerate(values if cells > 0 else (), start=1):
        line.add((number * cells - 1) // len(values), (value,))
    [peaks] = line.columns
    scale = max(peak_of(peaks) or 0, least_scale) or 1
    levels = _BLOCKS if unicode else _ASCII
    return "".join(
        " " if math.isnan(peak) else levels[round(max(peak, 0) / scale * (len(levels) - 1))]
        for peak in peaks
    )
