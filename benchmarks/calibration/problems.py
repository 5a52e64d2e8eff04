"""Random awkward problems, each a function of its number alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayesbin as bb
from benchmarks.calibration.truth import ETA, RISK

TRAITS = ["rare", "near-certain", "separation", "empty cell", "collinear", "scales"]
SIZES = {
    1: 0.05,
    2: 0.15,
    3: 0.17,
    4: 0.17,
    5: 0.14,
    6: 0.12,
    8: 0.12,
    12: 0.04,
    20: 0.02,
    40: 0.02,
}
LINKS = {"logit": 0.3, "log": 0.3, "identity": 0.3, "probit": 0.05, "cloglog": 0.05}
PRIORS = {"default": 0.5, "heavy": 0.2, "conflict": 0.1, "heavy conflict": 0.1, "mixture": 0.1}


@dataclass(frozen=True, eq=False)
class Awkward:
    link: str
    belief: str
    traits: list[str]
    data: pd.DataFrame
    terms: list[str]

    def matrix(self, **setting):
        """The design, with any variables set for everyone."""
        table = self.data.assign(**setting)
        columns = [table[term.split(":")].prod(axis=1) for term in self.terms]
        return np.column_stack([np.ones(len(table)), *columns])

    @property
    def valid_rows(self):
        """Everyone, exposed and unexposed."""
        return np.vstack([self.matrix(a=0), self.matrix(a=1)])

    def model(self):
        formula = f"y ~ {' + '.join(self.terms) or 1}"
        exposure = "a" if self.terms else None
        return bb.Model(formula, self.data, link=self.link, exposure=exposure, priors=self.priors())

    def priors(self):
        # A large effect on this link's scale, against which the conflicting priors are set.
        large = 0.4 if self.link == "identity" else 2.0
        if self.belief == "heavy":
            spreads = self.matrix().std(axis=0)[1:]
            pairs = zip(self.terms, spreads, strict=True)
            return {term: bb.Cauchy(0, large / (spread or 1)) for term, spread in pairs}
        beliefs = {
            "conflict": bb.Normal(-large, large / 20),
            "heavy conflict": bb.Cauchy(-large, large / 100),
            "mixture": bb.Mixture([0.9, 0.1], [bb.Normal(-0.5, 0.03), bb.Normal(0, 2)]),
        }
        name = "a" if self.terms else "Intercept"
        return {name: beliefs[self.belief]} if self.belief in beliefs else {}


def awkward(number, structure=None):
    """`structure` fixes the link, the number of coefficients and the kind of prior."""
    rng = np.random.default_rng([number, structure is None])
    link, size, belief = structure or (_one(LINKS, rng), _one(SIZES, rng), _one(PRIORS, rng))
    if size > 8 and belief in ("heavy conflict", "mixture"):
        belief = "conflict"  # NUTS often takes over here, and compiles for each shape of prior
    traits = list(map(str, rng.choice(TRAITS, rng.integers(1, 4), replace=False)))
    n = int(np.exp(rng.uniform(np.log(10 + 2 * size), np.log(1000))))
    data = _covariates(n, size, traits, rng)
    terms = list(data.columns[: size - 1])
    if "empty cell" in traits and size >= 4:
        # Nobody is both exposed and in stratum z, so only its prior speaks for the interaction.
        terms = ["a", "z", *terms[1:-2], "a:z"]
        data["z"] = (1 - data.a) * np.resize([1, 1, 0, 0], n)
    standard = (data - data.mean()) / data.std()
    score = standard.to_numpy() @ rng.normal(0, 0.5 / np.sqrt(size), data.shape[1]) + data.a / 2
    base = 2 / n if "rare" in traits else 1 - 2 / n if "near-certain" in traits else 0.35
    y = rng.random(n) < RISK["logit"](ETA["logit"](base) + score)
    if "separation" in traits:
        y = [y & (data.a == 1), y | (data.a == 1), score > np.median(score)][rng.integers(3)]
    return Awkward(link, belief, traits, data.assign(y=y.astype(int)), terms)


def _one(shares, rng):
    return rng.choice(list(shares), p=list(shares.values())).item()


def _covariates(n, size, traits, rng):
    kinds = [rng.standard_normal, lambda n: rng.lognormal(size=n), rng.random]
    columns = {"a": np.resize([0.0, 1.0], n)}
    for j in range(1, size - 1):
        columns[f"x{j}"] = kinds[rng.integers(3)](n)
    names = list(columns)
    if "collinear" in traits and size >= 3:
        twin = columns[names[rng.integers(min(2, size - 2))]]
        columns[names[min(2, size - 2)]] = twin + rng.normal(0, 10 ** rng.uniform(-4, -1), n)
    if "scales" in traits:
        for name in names[1:]:
            columns[name] = (columns[name] + rng.choice([0, 100])) * 10 ** rng.uniform(-6, 6)
    return pd.DataFrame(columns)
