"""A complex survey."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Survey:
    weights: str
    strata: str | None = None
    psu: str | None = None
    domain: str | None = None
