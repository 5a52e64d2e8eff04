"""Coverage in stratified cluster surveys whose chance of selection depends on the outcome."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import bayesbin as bb

DESIGN = bb.Survey("weight", strata="stratum", psu="psu")
_APPROACHED = 150  # in each PSU


def residents(rng, strata, psus, each):
    """PSUs differ in their risk, their covariate, their exposure and its effect."""
    psu = np.arange(strata * psus).repeat(each)
    stratum, own = psu // psus, rng.normal(size=(4, strata * psus))[:, psu]
    x = 0.5 * own[0] + rng.normal(size=len(psu))
    a = rng.logistic(size=len(psu)) < 0.5 * x + 0.4 * own[1]
    eta = -2 + 0.4 * np.cos(stratum) + 0.3 * x + 0.3 * own[2] + a * (0.5 + 0.25 * own[3])
    y = rng.random(len(psu)) < special.expit(eta)
    return pd.DataFrame({"y": y, "a": a, "x": x, "stratum": stratum, "psu": psu})


def surveyed(rng, strata, psus):
    """The exposed with the outcome are the likeliest to be taken, so an unweighted RR is wrong."""
    people = residents(rng, strata, psus, _APPROACHED)
    chance = 0.25 * (1 + people.y * (0.5 + people.a)) * (1 + people.stratum % 2 / 2)
    return people.assign(weight=1 / chance)[rng.random(len(people)) < chance]


def _ratio_and_difference(fit):
    return fit.effects("a").summary().set_index("measure").loc[["RR", "RD"]]


def coverage(strata, psus, link, count, seed=0):
    """Of the figures that the same model gives in a census of 1.5 million people."""
    census = residents(np.random.default_rng(seed), strata, 150_000 // strata, 10)
    truth = _ratio_and_difference(bb.Model("y ~ a + x", census, link=link).fit_ml()).estimate
    found = []
    for number in range(count):
        rng = np.random.default_rng([seed, strata, number])
        data = surveyed(rng, strata, psus)
        model = bb.Model("y ~ a + x", data, link=link, exposure="a", survey=DESIGN)
        unweighted = bb.Model("y ~ a + x", data)
        methods = {"posterior": partial(model.fit, random_seed=rng), "fit_ml": model.fit_ml}
        for name, fitted in (methods | {"unweighted": unweighted.fit_ml}).items():
            with suppress(bb.BayesbinError):  # a maximum on the boundary, or a link that misfits
                table = _ratio_and_difference(fitted())
                found.append((name, *((table.ci_lower < truth) & (truth < table.ci_upper))))
    by_method = pd.DataFrame(found, columns=["method", "RR", "RD"]).groupby("method")
    return by_method.mean().assign(answered=by_method.size() / count)
