"""Names for variables that PyMC, xarray and netCDF all accept."""

RESERVED = frozenset(
    ["coef", "term", "obs", "chain", "draw", "X", "offset", "jacobian", "groups_prior"]
)


class Namer:
    """Hands out each name once, as near as can be to the one wanted."""

    def __init__(self, *taken: str) -> None:
        self._taken = {*RESERVED, *taken}

    def __call__(self, wanted: str) -> str:
        name = wanted.replace("/", "\N{DIVISION SLASH}").replace("::", ":").strip(": ")
        while name in self._taken or not name:
            name += "_"
        self._taken.add(name)
        return name
