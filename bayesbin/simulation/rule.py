"""The rule that a trial is judged by."""

from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np

from bayesbin.effects.measures import MEASURES, Measure
from bayesbin.effects.uncertainty import span
from bayesbin.errors import BayesbinError, proportion

STRICTEST = 0.9999
_DRAWS_IN_THE_TAIL = 25


@dataclass(frozen=True)
class Rule:
    """What counts as a trial's success, or as its futility: a high posterior probability.

    For non-inferiority, give the margin as the bound, as in `Rule("RD", below=0.05)`.

    Parameters
    ----------
    quantity : str
        A measure, such as "RD", "RR" or "OR", or one of the scenario's coefficients.
    below, above : float, optional
        The upper and the lower bound on the quantity. Give one or both.
    probability : float, default 0.975
        The least posterior probability of lying within them that meets the rule.

    Examples
    --------
    >>> import bayesbin as bb
    >>> print(bb.simulation.Rule("RR", below=1, probability=0.975))
    P(RR < 1) >= 0.975
    """

    quantity: str
    below: float | None = field(default=None, kw_only=True)
    above: float | None = field(default=None, kw_only=True)
    probability: float = field(default=0.975, kw_only=True)

    def __post_init__(self) -> None:
        proportion("probability", self.probability)
        if not isinstance(self.quantity, str):
            raise BayesbinError(f"A rule is about a name, such as 'RR', not {self.quantity!r}.")
        ends = self.span
        if (measure := MEASURES.get(self.quantity)) is None:
            return
        least, most = _range(measure)
        given = [end for end in ends if np.isfinite(end)]
        if most == 1 and any(abs(end) > 1 for end in given):
            raise BayesbinError(f"{self.quantity} is a proportion: write 5 points as 0.05.")
        if min(given) < least or not any(is_inside(measure, end) for end in given):
            raise BayesbinError(
                f"A threshold of {min(given):g} is not inside the range of {self.quantity}, which "
                + (
                    "is above 0. Give the ratio, not its log; no effect is 1."
                    if measure.log_scale
                    else f"runs from {least:g} to {most:g}. Choose a value between those."
                )
            )

    @property
    def span(self) -> tuple[float, float]:
        """The limits, of which one may be infinite.

        :meta private:
        """
        return span(self.below, self.above)

    @property
    def claim(self) -> str:
        """What the rule would conclude, such as "RR < 1"."""
        if self.below is None:
            return f"{self.quantity} > {self.above:g}"
        start = "" if self.above is None else f"{self.above:g} < "
        return f"{start}{self.quantity} < {self.below:g}"

    def is_true_of(self, truth: Any) -> Any:
        """Whether the claim holds of true values. One on a limit, to rounding, does not meet it.

        :meta private:
        """
        low, high = self.span
        is_on_limit = np.isclose(truth, low, 1e-9, 1e-12) | np.isclose(truth, high, 1e-9, 1e-12)
        return (truth > low) & (truth < high) & ~is_on_limit

    @property
    def draws_needed(self) -> int:
        """A strict rule is decided far out in the tail, where 1,000 draws would have too few.

        :meta private:
        """
        if self.probability > STRICTEST:
            raise BayesbinError(f"A rule's probability can be at most {STRICTEST}. Lower it.")
        return ceil(round(_DRAWS_IN_THE_TAIL / (1 - self.probability), 6))

    @property
    def doubts(self) -> tuple[str, ...]:
        """As a rule for success.

        :meta private:
        """
        if self.probability >= 0.5:
            return ()
        return (
            f"The rule counts a trial as a success even when {self.claim} is improbable. Its "
            f"probability is not a significance level: did you mean {1 - self.probability:g}?",
        )

    def __str__(self) -> str:
        return f"P({self.claim}) >= {self.probability:g}"


def require_rule(rule: object, name: str = "") -> None:
    if not isinstance(rule, Rule):
        where = f" for {name}=" * bool(name)
        raise BayesbinError(f"Expected a rule{where}, such as Rule('RR', below=1), not {rule!r}.")


def _range(measure: Measure) -> tuple[float, float]:
    return (0, np.inf) if measure.log_scale else measure.bounds


def is_inside(measure: Measure, value: float) -> bool:
    least, most = _range(measure)
    return least < value < most
