"""What bayesbin raises and warns about, and helpers that word the messages."""

import difflib
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any


class BayesbinError(ValueError):
    """Input that bayesbin cannot use.

    The message names the cause and the way out. It is a kind of `ValueError`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> try:
    ...     bb.Normal(0, -1)
    ... except bb.BayesbinError as error:
    ...     print(error)
    Normal's sigma must be above 0, not -1.
    """


class LinkError(BayesbinError):
    """A log or identity link that cannot describe the data.

    `effects()` raises it when the fit presses on the boundary of valid risks, and the logit link
    predicts better and gives another answer. Use the logit link or a more flexible formula, or pass
    `check_link=False` to have the number with a warning.

    Examples
    --------
    >>> import bayesbin as bb
    >>> from bayesbin.errors import LinkError
    >>> fit = bb.log_binomial("switch ~ arsenic", bb.load_data("wells")).fit_ml()
    >>> try:
    ...     fit.effects()
    ... except LinkError as error:
    ...     print(str(error).split(".")[0])
    The log link cannot describe these data
    """


class BayesbinWarning(UserWarning):
    """A result that needs care.

    The same text is in the result's `notes`, so nothing is lost by silencing the warning.

    Examples
    --------
    >>> import bayesbin as bb
    >>> import warnings
    >>> trial = {"treated": [0, 1], "events": [0, 5], "n": [10, 10]}
    >>> with warnings.catch_warnings(action="ignore", category=bb.BayesbinWarning):
    ...     table = bb.classical.two_by_two("events ~ treated", trial, trials="n")
    >>> "zero cell" in table.notes[0]
    True
    """


def warn(message: str) -> None:
    """Warn from the user's own line, however deep in the package the cause lies."""
    warnings.warn(message, BayesbinWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def listing(items: Iterable[object], most: int = 12) -> str:
    quoted = [f"'{item}'" for item in items]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + ("" if count == 1 else "s")


def unknown(kind: str, name: object, known: Iterable[object], advice: str = "") -> BayesbinError:
    """The error for a name that is not among the known ones, with the nearest suggested."""
    names = [str(item) for item in known]
    by_case = {item.casefold(): item for item in names}
    close = difflib.get_close_matches(str(name).casefold(), by_case, n=1)
    hint = f" Did you mean '{by_case[close[0]]}'?" if close else ""
    choices = f" Choose from {listing(names, most=40)}." if names else ""
    return BayesbinError(f"Unknown {kind} '{name}'.{hint}{choices} {advice}".strip())


def choose[T](kind: str, name: object, table: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in table:
        raise unknown(kind, name, table)
    return table[name]


def require_option(kind: str, name: object, options: Iterable[str]) -> None:
    choose(kind, name, dict.fromkeys(options))


def whole_number(name: str, value: Any, least: int, most: float = float("inf")) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of at least {least}" if most == float("inf") else f"from {least} to {most:,}"
        raise BayesbinError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def finite_number(name: str, value: Any, *, positive: bool = False) -> float:
    if not isinstance(value, Real) or not abs(float(value)) < float("inf"):
        raise BayesbinError(f"{name} must be a finite number, not {value!r}.")
    if positive and float(value) <= 0:
        raise BayesbinError(f"{name} must be above 0, not {value!r}.")
    return float(value)


def proportion(name: str, value: Any) -> float:
    if not 0 < finite_number(name, value) < 1:
        raise BayesbinError(f"{name} must lie between 0 and 1 (0.95 for 95%), not {value!r}.")
    return float(value)
