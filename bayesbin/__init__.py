"""Bayesian regression for yes/no outcomes: marginal risk differences, risk ratios and odds ratios.

>>> import bayesbin as bb
>>> model = bb.log_binomial("switch ~ assoc + arsenic", bb.load_data("wells"), exposure="assoc")
>>> list(model.fit(random_seed=1).effects().summary().measure)
['risk0', 'risk1', 'RD', 'RR', 'OR']
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that importing bayesbin itself costs nothing.
_PUBLIC = {
    "model.builders": ["identity_binomial", "log_binomial", "logistic"],
    "classical.compare": ["compare_methods"],
    "io.reading": ["read_data"],
    "simulation.harness": ["simulate"],
    "simulation.course": ["prior_study"],
    "checks.comparison": ["compare"],
    "storage": ["load"],
    "sensitivity.stated": ["Interval", "earlier_study", "enthusiastic", "sceptical"],
    "datasets": ["load_data"],
    "errors": ["BayesbinError", "BayesbinWarning"],
    "model": ["Model"],
    "priors.distributions": [
        "Cauchy",
        "Exponential",
        "Flat",
        "HalfNormal",
        "Laplace",
        "Mixture",
        "Normal",
        "StudentT",
    ],
    "results.effects": ["Effects"],
    "model.solutions.solution": ["Fit"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
_NAMESPACES = ["checks", "classical", "plots", "report", "sensitivity", "simulation"]
__all__ = sorted([*_HOMES, *_NAMESPACES])


def __getattr__(name: str) -> Any:
    if name in _NAMESPACES:
        return import_module(f"bayesbin.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'bayesbin' has no attribute '{name}'")
    return getattr(import_module(f"bayesbin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
