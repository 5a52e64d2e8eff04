"""The same effects under several named priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import tracked
from bayesbin.errors import BayesbinError
from bayesbin.model import Model
from bayesbin.model.priors.choice import Statement, aimed
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.priors.distributions import Prior
from bayesbin.results.display import Printable, Summary
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import notes_by_name
from bayesbin.results.probability import MORE_DRAWS
from bayesbin.sensitivity.reweighting import effects_under, prior_change, require_posterior
from bayesbin.sensitivity.stated import OnAverageEffect


@dataclass(frozen=True, eq=False, repr=False)
class PriorComparison(Printable):
    """`effects` and `methods` (reweighted or refitted) are by the priors' names."""

    effects: dict[str, Effects]
    methods: dict[str, str]

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The table of `Effects.summary` for each `prior`, `below_null` and its `mcse`."""
        tables = []
        for name, effects in self.effects.items():
            below = [
                np.full((2, len(effects.labels)), np.nan)
                if measure.null is None
                else effects.shares_within(key, measure.null)
                for key, measure in effects.measures.items()
            ]
            shares, errors = np.transpose(below, (1, 2, 0)).reshape(2, -1)
            table = effects.summary(ci_prob)
            table.insert(0, "prior", name)
            tables.append(table.assign(below_null=shares, mcse=errors, method=self.methods[name]))
        return pd.concat(tables, ignore_index=True)

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """A forest plot, with a row for each prior. Returns the axes."""
        from bayesbin.plots.sensitivity import plot_comparison

        return plot_comparison(self, ax, ci_prob)

    def sheet(self) -> Summary:
        first, table = next(iter(self.effects.values())), self.summary()
        notes = [
            f"{name}: {note}"
            for name, effects in self.effects.items()
            for note in effects.fit.model.stated_priors.values()
        ]
        notes += notes_by_name(self.effects)
        facts = {name: fact for name, fact in first.facts.items() if name != "Priors"}
        facts |= {"mcse": f"the Monte Carlo error of below_null; {MORE_DRAWS}"}
        return Summary(f"{first.title}, by prior", facts, table[table.below_null.notna()], notes)


def compare_priors(
    fit: Posterior, priors: Mapping[str, Any], exposure: str | None = None, **options: Any
) -> PriorComparison:
    """The effects under each of several named priors. `options` are those of `fit.effects`.

    Each entry is a prior for the exposure, a dict like `priors=`, or None for the fit's own. A
    prior for the exposure is on its average effect: the contrast that `values` or `shift` ask for,
    on the link's scale, averaged over the fitted people.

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
    source = require_posterior(base.fit)
    models = [_with(source.model, base.exposure, entry, options) for entry in priors.values()]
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
    if isinstance(entry, Prior | Statement):
        entry = {exposure: OnAverageEffect(entry) if isinstance(entry, Prior) else entry}
    if entry is None:
        return model
    return model.with_priors(aimed(model.design, entry, exposure, options))
