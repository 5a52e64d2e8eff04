"""Find the figures that a notebook's prose quotes, and whether its output bears them out."""

import re
from dataclasses import dataclass

_NUMBER = r"(?<![\w.])([-\N{MINUS SIGN}]?)(\d{1,3}(?:,\d{3})+(?!\d)|\d[\d_]*)(\.\d+)?"
_IN_OUTPUT = re.compile(_NUMBER + r"(e[-+]?\d+)?")
_IN_PROSE = re.compile(_NUMBER + r"(?!\w|\.\d)")
# Code, formulas, links' targets and the numbers of a list.
_NOT_PROSE = re.compile(
    r"```.*?```|`[^`]*`|\$[^$]*\$|\]\([^)]*\)|^[ #*]*\d+\.\**(?= )", re.S | re.M
)
_HEDGED = re.compile(r"\b(about|some|nearly|roughly|around)\s+$", re.I)
_RANGE = r"(%?\s+(to|or|and)\s+-?[\d.]+)?"
_OUT_OF = {
    100: re.compile(_RANGE + r"(%|\s+(percentage\s+)?points?\b)"),
    1000: re.compile(_RANGE + r"(\s+[a-z]+){0,2}\s+(in|per)\s+1,000"),
}
_CONVENTIONAL = {0, 1, 95, 1000}  # no effect, the intervals' level, and what rates are out of


def numbers(text):
    return [
        float(f"{'-' * bool(sign)}{whole.replace(',', '').rstrip('_')}{decimals}{exponent}")
        for sign, whole, decimals, exponent in _IN_OUTPUT.findall(text)
    ]


@dataclass(frozen=True)
class Figure:
    text: str
    value: float
    unit: float  # of its last digit that counts
    scales: tuple[int, ...]  # 100 too, for a percentage

    def is_among(self, values, slack=0.0):
        """Prose may say "lower by 3" of -3. `slack` is in units of the last digit."""
        allowed = (0.5001 + slack) * self.unit + 0.03 * slack * abs(self.value)
        return any(
            abs(scale * (value if self.value < 0 else abs(value)) - self.value) <= allowed
            for value in values
            for scale in self.scales
        )


def quoted(markdown):
    prose, figures = _NOT_PROSE.sub(" ", markdown), []
    for match in _IN_PROSE.finditer(prose):
        (value,), decimals = numbers(match[0]), match[3]
        unit = 10.0 ** (1 - len(decimals)) if decimals else 1
        if not decimals and _HEDGED.search(prose, 0, match.start()):
            digits = str(abs(int(value)))
            unit = 10 ** (len(digits) - len(digits.rstrip("0") or "0"))
        scales = [scale for scale, after in _OUT_OF.items() if after.match(prose, match.end())]
        if decimals or value not in _CONVENTIONAL:
            figures.append(Figure(match[0], value, unit, (1, *scales)))
    return figures
