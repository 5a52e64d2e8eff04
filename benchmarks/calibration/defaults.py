"""Coverage of default fits of the right model, by repeated sampling of data as users have them."""

import warnings
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesbin as bb
from benchmarks.calibration.truth import ETA, RISK

LIMITS = ["estimate", "ci_lower", "ci_upper"]


@dataclass(frozen=True, eq=False)
class Study:
    """One data set, and the true pair of averages behind the contrast in row `cell`."""

    formula: str
    data: pd.DataFrame
    truth: tuple[float, float]
    model: dict = field(default_factory=dict)
    asked: dict = field(default_factory=dict)
    cell: int = 0
    coefficient: str | None = None  # judged in place of the effects, as a ratio

    def intervals(self, seed):
        """The difference's, then the ratio's."""
        fit = bb.Model(self.formula, self.data, **{"exposure": "a"} | self.model).fit(
            random_seed=seed
        )
        if self.coefficient:
            ratio = fit.conditional_effects().loc[self.coefficient, LIMITS].to_numpy(float)
            return np.array([ratio - 1, ratio])
        effects = fit.effects(**self.asked)
        table, names = effects.summary(), list(effects.measures)[2:4]
        return np.array(
            [table.loc[table.measure == n, LIMITS].to_numpy()[self.cell] for n in names]
        )


def _observed(rng, formula, data, risk0, risk1, link="logit", among=slice(None), **others):
    """Draw the outcomes of people, or of rows of `n` people, whose exposure is `a`."""
    data = pd.DataFrame(data)
    people = data.get("n", pd.Series(1, data.index)).to_numpy()
    risks = np.array(np.broadcast_arrays(risk0, risk1, people)[:2])
    data = data.assign(n=people, y=rng.binomial(people, np.where(data.a, risks[1], risks[0])))
    truth = np.average(risks[:, among], axis=1, weights=people[among])
    return Study(formula, data, truth, {"link": link, "trials": "n"}, **others)


def _terms(table):
    return " + ".join(table)


def _noise(rng, n, count):
    return pd.DataFrame(rng.uniform(-1.7, 1.7, (n, count))).add_prefix("x")


def many_covariates(rng, link, n, count, risks, confounding=0.0):
    x = _noise(rng, n, count)
    score = x.mean(axis=1) * count**0.5
    a = 1 * (rng.random(n) < expit(0.8 * score * bool(confounding)))
    risk0, risk1 = (RISK[link](ETA[link](r) + confounding * score).clip(1e-3, 0.999) for r in risks)
    return _observed(rng, f"y ~ a + {_terms(x)}", x.assign(a=a), risk0, risk1, link)


def rare_flags(rng, link):
    """A dozen comorbidities, each in 2% to 10% of the people."""
    x = pd.DataFrame(1 * (rng.random((1000, 12)) < np.linspace(0.02, 0.1, 12))).add_prefix("x")
    shift = (0.03 if link == "identity" else 0.15) * x.iloc[:, ::3].sum(axis=1)
    risks = (
        RISK[link](ETA[link](r) + shift)
        for r in ((0.08, 0.16) if link == "identity" else (0.3, 0.5))
    )
    return _observed(
        rng, f"y ~ a + {_terms(x)}", x.assign(a=rng.integers(2, size=1000)), *risks, link
    )


def sites(rng, formula, count, risks, effect, sizes):
    data = {"site": np.arange(2 * count) // 2, "a": [0, 1] * count, "n": sizes * count}
    risk0 = np.linspace(*risks, count)[data["site"]]
    return _observed(rng, formula, data, risk0, risk0 + effect, "identity")


def skewed(rng, log_sd, formula="y ~ a + x", far=None, bend=0.0):
    x = rng.lognormal(0, log_sd, 500)
    x[0] = far or x[0]
    risk = expit(-2 + 0.3 * x + bend * x**2)
    data = {"x": x, "a": 1 * (rng.random(500) < expit(0.3 * x - 1))}
    return _observed(rng, formula, data, risk, risk)


def mostly_zero(rng, zeros):
    """Pack-years: nothing for many, and skewed for the rest."""
    x = rng.lognormal(2.5, 1.2, 800) * (rng.random(800) > zeros)
    risk = expit(-2.5 + 0.06 * x)
    return _observed(
        rng, "y ~ a + x", {"x": x, "a": 1 * (rng.random(800) < expit(0.05 * x - 1))}, risk, risk
    )


def curved(rng, formula):
    """A U-shaped confounder far from zero, as serum sodium is."""
    z = rng.standard_normal(1500)
    data = {
        "x": 140 + 3 * z,
        "x2": (140 + 3 * z) ** 2,
        "a": 1 * (rng.random(1500) < expit(0.6 * z**2 - 1)),
    }
    return _observed(rng, formula, data, *[expit(0.6 * z**2 - 2)] * 2)


def calendar_year(rng):
    year = rng.integers(1980, 1995, 2000)
    data = {"year": year, "a": 1 * (rng.random(2000) < 0.2)}
    base = -0.1 * (year - 1987)
    study = _observed(rng, "y ~ a * year", data, expit(base), expit(base + 0.08 * (year - 1992)))
    return Study(study.formula, study.data, (expit(0.5), expit(-0.3)), asked={"at": {"year": 1982}})


def few_exposed(rng, exposed, others, risk, link="logit", covariates=0):
    if not covariates:
        return _observed(rng, "y ~ a", {"a": [0, 1], "n": [others, exposed]}, risk, risk, link)
    x = _noise(rng, exposed + others, covariates)
    a = 1 * (np.arange(len(x)) < exposed)
    return _observed(rng, f"y ~ a + {_terms(x)}", x.assign(a=a), risk, risk, link)


def few_exposed_with_interaction(rng):
    x, a = rng.normal(60, 10, 3000).round(), 1 * (np.arange(3000) < 30)
    return _observed(rng, "y ~ a * x", {"x": x, "a": a}, *[expit(-3.5 + 0.04 * (x - 60))] * 2)


def rare_dose(rng):
    data = pd.DataFrame({"a": [0, 1, 2, 3], "n": [10_000, 10, 10, 10]})
    data["y"] = rng.binomial(data.n, 0.02)
    return Study("y ~ a", data, (0.02, 0.02), {"trials": "n"}, {"values": (0, 2)})


def levels(rng, risks, sizes, link, cell):
    data = pd.DataFrame({"a": [f"level {j:02}" for j in range(len(risks))], "n": sizes})
    data["y"] = rng.binomial(data.n, risks)
    return Study(
        "y ~ a", data, (risks[0], risks[cell + 1]), {"trials": "n", "link": link}, cell=cell
    )


def age_bands(rng):
    """Three deaths are expected in the reference, and the last band's log rate ratio is 7."""
    expected = 3 * np.exp(np.linspace(0, 7, 18))
    data = pd.DataFrame({"a": [f"band {j:02}" for j in range(18)], "y": rng.poisson(expected)})
    return Study("y ~ a", data, (expected[0], expected[-1]), {"family": "poisson"}, cell=16)


def counts(rng, family):
    x, years = rng.lognormal(0, 1.5, 400), rng.uniform(0.2, 5, 400)
    a = 1 * (rng.random(400) < expit(0.5 * np.log(x)))
    rate = 0.1 * x**0.5
    frailty = 1 if family == "poisson" else rng.gamma(2, 0.5, 400)
    y = rng.poisson(rate * 1.5**a * years * frailty)
    data, mean = (
        pd.DataFrame({"y": y, "a": a, "x": x, "years": years}),
        np.average(rate, weights=years),
    )
    return Study(
        "y ~ a + log(x) + offset(log(years))", data, (mean, 1.5 * mean), {"family": family}
    )


def cell_means(rng):
    data = pd.DataFrame({"a": ["no", "yes"] * 10})
    data["y"] = rng.normal(37 + 0.3 * (data.a == "yes"), 0.4)
    return Study("y ~ 0 + a", data, (37, 37.3), {"family": "gaussian"})


def continuous_exposure(rng, link, formula="y ~ a"):
    def risk(age):
        base, slope = (0.25, 0.015) if link == "log" else (0.06, 0.002)
        return RISK[link](ETA[link](base) + slope * (age - 20))

    x, a = _noise(rng, 600, 8), rng.uniform(20, 80, 600)
    data, asked = x.assign(a=a, y=1 * (rng.random(600) < risk(a))), {"values": (30, 70)}
    return Study(f"{formula} + {_terms(x)}", data, (risk(30), risk(70)), {"link": link}, asked)


def one_real_modifier(rng):
    x = pd.DataFrame(rng.integers(2, size=(1500, 8))).add_prefix("x")
    data, formula = x.assign(a=rng.integers(2, size=1500)), f"y ~ a * ({_terms(x)})"
    risk1 = 0.45 * 1.6**x.x0
    return _observed(
        rng, formula, data, 0.45, risk1, "log", (x.x0 == 1).to_numpy(), asked={"by": "x0"}, cell=1
    )


def effect_grows_with_confounder(rng):
    x = _noise(rng, 1500, 6)
    data = x.assign(a=1 * (rng.random(1500) < expit(0.8 * x.x0)), low=x.x0 < -0.85)
    risk0 = 0.35 * np.exp(0.15 * x.x0)
    risks, among = (risk0, 1.3 * risk0 * np.exp(0.2 * x.x0)), data.low.to_numpy()
    return _observed(
        rng, f"y ~ a * ({_terms(x)})", data, *risks, "log", among, asked={"by": "low"}, cell=1
    )


def one_real_risk_factor(rng):
    x = _noise(rng, 1000, 15)
    data, risk = x.assign(a=rng.integers(2, size=1000)), 0.25 * np.exp(0.25 * x.x0)
    study = _observed(rng, f"y ~ a + {_terms(x)}", data, risk, risk, "log")
    return Study(study.formula, study.data, (1, np.exp(0.25)), study.model, coefficient="x0")


def conditional_ratio(rng):
    study = many_covariates(rng, "log", 400, 20, (0.4, 0.6))
    return Study(study.formula, study.data, (1, 1.5), study.model, coefficient="a")


def case_control(rng, cases, controls):
    x = rng.standard_normal(40_000)
    a = 1 * (rng.random(len(x)) < expit(0.7 * x - 1))
    risk0, risk1 = expit(-3 + 0.8 * x), expit(-2 + 0.8 * x)
    risk = np.where(a, risk1, risk0)
    everyone = pd.DataFrame({"a": a, "x": x, "y": 1 * (rng.random(len(x)) < risk)})
    data = pd.concat([everyone[everyone.y == y][:size] for y, size in ((1, cases), (0, controls))])
    design = {"case_control": True, "prevalence": risk.mean()}
    return Study("y ~ a + x", data, (risk0.mean(), risk1.mean()), design)


def few_groups(rng):
    g, (u, v) = np.arange(10) // 2, 0.5 * rng.standard_normal((2, 5))
    data = {"g": g, "a": [0, 1] * 5, "n": 500}
    return _observed(rng, "y ~ a + (1 + a | g)", data, expit(u - 1)[g], expit(u + v - 0.6)[g])


_identity, _log = partial(many_covariates, link="identity"), partial(many_covariates, link="log")
_BEST_AND_REST = [0.02, *np.linspace(0.1, 0.3, 49)]
# Two directions always stay wide, which acts like two events. Here only three are expected.
FEW_EVENTS = "identity, 3 events in an arm"
SCENARIOS = {
    "identity, 11 covariates": partial(_identity, n=500, count=11, risks=(0.1, 0.2)),
    "identity, 11 covariates, rare outcome": partial(_identity, n=500, count=11, risks=(0.04, 0.1)),
    "identity, 11 confounders": partial(
        _identity, n=500, count=11, risks=(0.25, 0.35), confounding=0.05
    ),
    FEW_EVENTS: partial(_identity, n=120, count=2, risks=(0.05, 0.2)),
    "identity, 12 comorbidities": partial(rare_flags, link="identity"),
    "identity, 20 sites by exposure": partial(
        sites,
        formula="y ~ a * factor(site)",
        count=20,
        risks=(0.05, 0.05),
        effect=0,
        sizes=[400, 20],
    ),
    "identity, 15 sites": partial(
        sites,
        formula="y ~ a + factor(site)",
        count=15,
        risks=(0.005, 0.06),
        effect=0.01,
        sizes=[200, 200],
    ),
    "identity, rare exposure": partial(
        few_exposed, exposed=200, others=200_000, risk=1e-4, link="identity"
    ),
    "identity, rare exposure, adjusted": partial(
        few_exposed, exposed=30, others=1000, risk=0.03, link="identity", covariates=4
    ),
    "identity, rare third level": partial(
        levels, risks=[0.001] * 3, sizes=[50_000, 20_000, 50], link="identity", cell=1
    ),
    "identity, continuous exposure": partial(continuous_exposure, link="identity"),
    "log, 21 covariates": partial(_log, n=400, count=21, risks=(0.4, 0.6)),
    "log, 11 confounders": partial(_log, n=500, count=11, risks=(0.28, 0.42), confounding=0.2),
    "log, 12 comorbidities": partial(rare_flags, link="log"),
    "log, spline exposure": partial(continuous_exposure, link="log", formula="y ~ ns(a, 3)"),
    "log, one real modifier of 8": one_real_modifier,
    "log, lowest quarter of a modifier": effect_grows_with_confounder,
    "log, one risk factor's coefficient": one_real_risk_factor,
    "log, exposure's coefficient": conditional_ratio,
    "skewed confounder": partial(skewed, log_sd=2.5),
    "one far value": partial(skewed, log_sd=1, far=5000),
    "one far value, squared": partial(
        skewed, log_sd=0.7, formula="y ~ a + x + I(x^2)", far=5000, bend=0.1
    ),
    "confounder 72% zeros": partial(mostly_zero, zeros=0.72),
    "confounder 85% zeros": partial(mostly_zero, zeros=0.85),
    "uncentred square": partial(curved, formula="y ~ a + x + I(x^2)"),
    "square made beforehand": partial(curved, formula="y ~ a + x + x2"),
    "spline confounder": partial(curved, formula="y ~ a + bs(x, 5)"),
    "interaction with calendar year": calendar_year,
    "rare exposure": partial(few_exposed, exposed=30, others=10_000, risk=0.02),
    "rare exposure, with an interaction": few_exposed_with_interaction,
    "rare dose": rare_dose,
    "50 hospitals against the best": partial(
        levels, risks=_BEST_AND_REST, sizes=[100] * 50, link="logit", cell=24
    ),
    "Poisson, 18 age bands": age_bands,
    "Poisson rates": partial(counts, family="poisson"),
    "negative binomial rates": partial(counts, family="negative_binomial"),
    "Gaussian, no intercept": cell_means,
    "case-control": partial(case_control, cases=200, controls=200),
}
WITH_GROUPS = {"5 groups with varying slopes": few_groups}


def coverage(draw, replicates, seed=0):
    """How often the intervals held the true difference and ratio, and the ratio's median."""
    truths, found = [], []
    for replicate in range(replicates):
        study = draw(np.random.default_rng([seed, replicate]))
        truths.append(study.truth)
        with warnings.catch_warnings(action="ignore"):
            try:
                found.append(study.intervals(replicate))
            except bb.BayesbinError:  # the model is right, so a refusal counts against it
                found.append(np.full((2, 3), np.nan))
    first, second = np.mean(truths, axis=0)
    truth, (estimate, low, high) = [second - first, second / first], np.moveaxis(found, 2, 0)
    difference, ratio = ((low <= truth) & (truth <= high)).mean(axis=0)
    refused = np.isnan(estimate[:, 1]).sum()
    figures = [difference, ratio, truth[1], np.nanmedian(estimate[:, 1]), refused]
    return pd.Series(figures, ["difference", "ratio", "true ratio", "median ratio", "refused"])
