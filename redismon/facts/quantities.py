"""The kinds of number that settings have."""

from typing import Annotated

from msgspec import Meta

# The loader reads `unit` to accept `5s`, `64mb` and `30%`.
Duration = Annotated[float, Meta(ge=0, extra={"unit": "duration"})]
Size = Annotated[int, Meta(ge=0, extra={"unit": "size"})]
Ratio = Annotated[float, Meta(ge=0, le=1, extra={"unit": "ratio"})]
Count = Annotated[int, Meta(ge=0)]
PositiveCount = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(ge=0)]

KIB = 1024
MIB = 1024 * KIB
