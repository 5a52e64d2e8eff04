"""A non-inferiority margin, which takes the place of "no effect"."""

from dataclasses import dataclass
from typing import Any

from bayesbin.effects.measures import Measure
from bayesbin.errors import BayesbinError, choose, finite_number


@dataclass(frozen=True)
class Margin:
    measure: str
    value: float

    @classmethod
    def of(cls, given: Any, measures: dict[str, Measure]) -> "Margin | None":
        """From what a user passed as `margin=`."""
        if given is None:
            return None
        if isinstance(given, Margin):
            given = given.measure, given.value
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise BayesbinError(
                f"margin= takes a measure and a value, such as ('RD', 0.05), not {given!r}."
            )
        contrasts = {name: one for name, one in measures.items() if one.null is not None}
        measure = choose("measure for a margin", given[0], contrasts)
        return cls(given[0], checked_threshold("The margin", given[1], given[0], measure))

    def __str__(self) -> str:
        return f"{self.measure} {self.value:g}"


def checked_threshold(what: str, value: Any, name: str, measure: Measure) -> float:
    """A value that the measure can lie on either side of."""
    value = finite_number(what, value)
    low, high = (0, float("inf")) if measure.log_scale else measure.bounds
    if not low < value < high:
        span = f"above {low:g}" if high == float("inf") else f"between {low:g} and {high:g}"
        hint = " Write 5 percentage points as 0.05." * (high == 1)
        hint += " Give the ratio itself, not its log." * measure.log_scale
        raise BayesbinError(f"{what} is {value:g}, but the {name} lies {span}.{hint}")
    return value
