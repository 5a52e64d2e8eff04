"""Sizes past which input is refused at once, rather than left to exhaust time or memory."""

from bayesbin.errors import BayesbinError

FILE_BYTES = 2_000_000_000
FORMULA_CHARACTERS = 20_000
FORMULA_DEPTH = 30
FORMULA_CHAIN = 100
DESIGN_COLUMNS = 1_000
DESIGN_CELLS = 500_000_000
FACTOR_LEVELS = 500
GROUPS = 10_000
VARYING_COLUMNS = 5
BASIS_COLUMNS = 50
SUBGROUPS = 1_000
DRAWS = 1_000_000
DRAWS_TIMES_COEFFICIENTS = 100_000_000
DRAWS_TIMES_ROWS = 100_000_000_000


def enforce(size: float, limit: int, what: str, advice: str) -> None:
    if size > limit:
        raise BayesbinError(f"{what}: {size:,} is past the limit of {limit:,}. {advice}")
