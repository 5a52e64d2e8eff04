"""Simulation-based calibration of the default priors, drawn here from their description alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg, special
from scipy.optimize.elementwise import find_root

import bayesbin as bb
from bayesbin.model.priors.shrinkage import Subgroups
from benchmarks.calibration.truth import RISK, contrasts, flat_draws

WIDE = 2.5
# The default intercept would leave nearly every data set without an event.
_LOG_PRIORS = {"Intercept": bb.Normal(-0.8, 0.3), "a": bb.Normal(0, 0.3)}


def _joint(rng, n):
    """A logit model with a factor, its interaction with the exposure, and an uncentred square."""
    g, x = np.arange(n) % 3, rng.uniform(9, 11, n)
    a = 1 * (np.arange(n) // 3 % 2 == 0)
    data = pd.DataFrame({"g": np.array(list("pqr"))[g], "x": x + 0.3 * a, "a": a})
    levels, effects = WIDE * rng.standard_normal((2, 3))
    effects += WIDE * rng.standard_normal()
    cells, powers = np.eye(6)[3 * a + g], np.column_stack([data.x, data.x**2])
    explained = np.linalg.lstsq(cells, powers)[0]
    residual = powers - cells @ explained
    slopes = np.linalg.solve(linalg.cholesky(residual.T @ residual / n), rng.normal(0, WIDE, 2))
    by_cell = np.concatenate([levels, levels + effects]) - explained @ slopes
    eta = np.array([by_cell[3 * level + g] + powers @ slopes for level in (0, 1)])
    eta += WIDE * rng.standard_t(3) - eta[a, np.arange(n)].mean()
    data["y"] = rng.random(n) < special.expit(eta[a, np.arange(n)])
    model = bb.logistic("y ~ a * g + x + I(x^2)", data, exposure="a")
    return model, special.expit(eta), {"x": slopes[0], "I(x^2)": slopes[1]}


def _learnt(rng, n, link, count=6):
    """The confounding direction is wide, and the others share a half-normal scale."""
    x = rng.uniform(-1, 1, (n, count))
    a = 1 * (np.argsort(np.argsort(x[:, 0] + rng.logistic(size=n))) >= n // 2)
    centred = x - x.mean(axis=0)
    whiten = np.linalg.inv(linalg.cholesky(centred.T @ centred / n))
    correlation = (centred @ whiten).T @ (a - 0.5) / (0.5 * n)
    axes = whiten @ np.column_stack(
        [correlation / np.linalg.norm(correlation), linalg.null_space(correlation[None])]
    )
    while True:
        z = rng.standard_normal((2000, count))
        z[:, 0] *= WIDE / np.sqrt(1 - correlation @ correlation)
        z[:, 1:] *= np.abs(rng.normal(0, WIDE, (len(z), 1)))
        if link == "log":
            centre, effect = (prior.draw(rng, len(z)) for prior in _LOG_PRIORS.values())
        else:
            centre, log_odds_ratio = rng.random(len(z)), rng.normal(0, WIDE, len(z))
            effect = _difference(centre, log_odds_ratio)
        adjustment = z @ axes.T @ centred.T
        risks = RISK[link]([(centre + s * effect)[:, None] + adjustment for s in (-0.5, 0.5)])
        if (is_valid := ((risks > 0) & (risks < 1)).all(axis=(0, 2))).any():
            break
    risks, slopes = risks[:, is_valid.argmax()], axes @ z[is_valid.argmax()]
    data = pd.DataFrame(x).add_prefix("x")
    formula = f"y ~ a + {' + '.join(data)}"
    data = data.assign(a=a, y=rng.random(n) < risks[a, np.arange(n)])
    model = bb.Model(
        formula, data, link=link, exposure="a", priors=_LOG_PRIORS if link == "log" else {}
    )
    # Whether effects() needs the learnt scale depends on the data, so here it is always used.
    everyone = Subgroups.each_coefficient(model.spec.data, "a")
    learning = replace(model.spec.priors, learnt_for=everyone)
    model = bb.Model.from_spec(model.spec.replace(priors=learning))
    return model, risks, {"x0": slopes[0], "x1": slopes[1]}


def _difference(risk, log_odds_ratio):
    """The RD of two equal arms with this overall risk."""

    def surplus(base, risk, gap):
        return (special.expit(base) + special.expit(base + gap)) / 2 - risk

    base = find_root(surplus, (-60.0, 60.0), args=(risk, log_odds_ratio)).x
    return special.expit(base + log_odds_ratio) - special.expit(base)


def joint_ranks(link, n, count, seed=0):
    """For each data set and quantity, the share of posterior draws below the truth."""
    rows = []
    for number in range(count):
        rng = np.random.default_rng([seed, len(link), n, number])
        with np.errstate(over="ignore"):
            model, risks, slopes = _joint(rng, n) if link == "logit" else _learnt(rng, n, link)
        fit = model.fit(random_seed=rng)
        draws = pd.DataFrame(flat_draws(fit), columns=model.spec.design.names)
        shares = {name: (draws[name] < slope).mean() for name, slope in slopes.items()}
        if link != "logit":
            # The length of the slopes is what feels a fault in the learnt scale most.
            others = draws.to_numpy()[:, 2:] @ model.spec.frame.table.filter(like="x").to_numpy().T
            truth = np.std(np.log(risks[0]) if link == "log" else risks[0])
            shares["spread"] = (others.std(axis=1) < truth).mean()
        effects = fit.effects(covariates="fixed", check_link=False)
        assert effects.fit is fit
        for name, truth in contrasts(*risks.mean(axis=1)).items():
            shares[name] = (effects.draws[name].values < truth).mean()
        rows.append(shares)
    return pd.DataFrame(rows)
