"""How sure a finding is. The surest sorts first."""

from enum import IntEnum


class Certainty(IntEnum):
    OBSERVED = 0
    LIKELY = 1
    GUESS = 2
    UNKNOWN = 3  # it says where a deletion stands, but not why
    PASSING = 4  # likewise, and it is normal for a moment

    def __str__(self) -> str:
        return self.name.lower()
