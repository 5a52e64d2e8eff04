"""Checks need known covariates. So a fit with imputations is checked on one table, and says so."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, Concatenate
from weakref import WeakKeyDictionary

from bayesbin.checks.people import require_fit
from bayesbin.checks.result import Check
from bayesbin.model import Fit, Model
from bayesbin.model.imputation.tables import refuse_imputations
from bayesbin.model.solutions.pooled import Pooled

_ALONE: WeakKeyDictionary[Fit, Fit] = WeakKeyDictionary()


def require_own_data(fit: Fit, what: str) -> Fit:
    advice = (
        "Tables that were imputed under different models hold different data. Test terms with "
        "bb.checks.wald_test."
    )
    refuse_imputations(require_fit(fit).spec, what, advice)
    return fit


def on_one_table[**P, C: Check](
    check: Callable[Concatenate[Any, P], C],
) -> Callable[Concatenate[Any, P], C]:
    @wraps(check)
    def checked(fit: Any, *arguments: P.args, **options: P.kwargs) -> C:
        if not isinstance(fit, Fit | Model) or (imputations := fit.spec.imputations) is None:
            return check(fit, *arguments, **options)
        if isinstance(fit, Fit) and isinstance(fit.solution, Pooled):
            if fit not in _ALONE:
                _ALONE[fit] = fit.with_solution(fit.solution.first_table)
            fit = _ALONE[fit]
        found = check(fit, *arguments, **options)
        return found if imputations.count == 1 else _saying_so(found, imputations.count)

    return checked


def _saying_so[C: Check](check: C, count: int) -> C:
    fact = (
        f"the first of {count:,} completed tables, fitted alone; imputed values can hide a misfit, "
        "so check the complete cases too"
    )
    changes: dict[str, Any] = {"facts": check.facts | {"Checked on": fact}}
    if parts := getattr(check, "checks", None):
        changes["checks"] = {name: _saying_so(part, count) for name, part in parts.items()}
    return replace(check, **changes)
