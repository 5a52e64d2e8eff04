"""The same effects under several named priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.blocks import tracked
from bayesbin.design.prior_choice import Statement, aimed
from bayesbin.errors import BayesbinError
from bayesbin.model import Model
from bayesbin.priors import Prior
from bayesbin.results.display import Sheet, Shown
from bayesbin.results.effects import Effects
from bayesbin.results.posterior import Posterior
from bayesbin.sensitivity.reweighting import effects_under, prior_change, require_posterior
from bayesbin.sensitivity.translation import translations


@dataclass(frozen=True, eq=False, repr=False)
class PriorComparison(Shown):
    """`effects` and `methods` (reweighted or refitted) are by the priors' names."""

    effects: dict[str, Effects]
    methods: dict[str, str]

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The table of `Effects.summary` for each `prior`, and the chance `below_null`."""
        tables = []
        for name, effects in self.effects.items():
            below = [
                np.full(len(effects.labels), np.nan)
                if measure.null is None
                else np.atleast_1d(effects.probability(key, below=measure.null))
                for key, measure in effects.measures.items()
            ]
            table = effects.summary(ci_prob)
            table.insert(0, "prior", name)
            tables.append(table.assign(below_null=np.ravel(below, "F"), method=self.methods[name]))
        return pd.concat(tables, ignore_index=True)

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """A forest plot, with a row for each prior. Returns the axes."""
        from bayesbin.plots.sensitivity import plot_comparison

        return plot_comparison(self, ax, ci_prob)

    def sheet(self) -> Sheet:
        first, table = next(iter(self.effects.values())), self.summary()
        notes = [
            f"{name}: {note}"
            for name, effects in self.effects.items()
            for note in (*effects.fit.model.stated_priors.values(), *effects.notes)
        ]
        return Sheet(
            f"{first.title}, by prior", first.facts, table[table.below_null.notna()], notes
        )


def compare_priors(
    fit: Posterior, priors: Mapping[str, Any], exposure: str | None = None, **options: Any
) -> PriorComparison:
    """The effects under each of several named priors. `options` are those of `fit.effects`.

    Each entry is a prior for the exposure, a dict like `priors=`, or None for the fit's own. A
    stated prior is taken to be about the contrast that `values` or `shift` ask for.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.compare_priors({"default": None, "sceptical": bb.sceptical("RR", 0.7)}).methods
    {'default': 'reweighted', 'sceptical': 'refitted'}
    """
    if not isinstance(priors, Mapping) or not priors:
        raise BayesbinError("Give the priors by name, as {'sceptical': bb.sceptical('RR', 0.7)}.")
    base = require_posterior(fit).effects(exposure, **options)
    if "prior" in base.labels:
        raise BayesbinError("The results would have two columns named 'prior'. Rename yours.")
    models = [_with(fit.model, base.exposure, entry, options) for entry in priors.values()]
    source = require_posterior(base.fit)
    found = (
        effects_under(base, m, prior_change(source, m), lambda f: f.effects(exposure, **options))
        for m in models
    )
    effects, methods = zip(*tracked(found, "Priors", len(models)), strict=True)
    names = list(map(str, priors))
    return PriorComparison(
        dict(zip(names, effects, strict=True)), dict(zip(names, methods, strict=True))
    )


def _with(model: Model, exposure: str, entry: Any, options: dict[str, Any]) -> Model:
    if isinstance(entry, Statement):
        own = any(part is not None for part in entry.contrast)
        contrast = entry.contrast if own else (options.get("values"), options.get("shift"))
        entry = {found.coefficient: entry for found in translations(model, exposure, *contrast)}
    elif isinstance(entry, Prior):
        entry = dict.fromkeys(model.design.terms_of(exposure) or [exposure], entry)
    return model.with_priors({} if entry is None else aimed(model.design, entry, exposure, options))
