"""The exact posterior of a two-arm model, which knows nothing of the modes that samplers seek."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import integrate, special, stats

from benchmarks.calibration.robustness import without_nuts
from benchmarks.calibration.truth import ETA, QUANTILES, RISK

# Nodes that crowd around an anchor, and reach far enough for a Cauchy prior's tails.
_NET = 1e-3 * np.sinh(np.linspace(-20, 20, 241))
_DENSITIES = {
    "Normal": lambda x, p: stats.norm.pdf(x, p.mu, p.sigma),
    "Cauchy": lambda x, p: stats.cauchy.pdf(x, p.alpha, p.beta),
    "StudentT": lambda x, p: stats.t.pdf(x, p.nu, p.mu, p.sigma),
    "Flat": lambda x, p: np.ones_like(x),
    "Mixture": lambda x, p: np.average([_density(x, part) for part in p.components], 0, p.weights),
}


def _density(x, prior):
    return _DENSITIES[type(prior).__name__](x, prior)


def _centres(prior):
    parts = getattr(prior, "components", [prior])
    return [getattr(part, "mu", getattr(part, "alpha", 0)) for part in parts]


@np.errstate(all="ignore")
def slope_distribution(data, link, priors, on_log_odds=False):
    """Values of the slope in `y ~ a`, and the posterior probability below each."""
    arms = data.groupby("a").y
    events, people, exposed = arms.sum().to_numpy(), arms.size().to_numpy(), data.a.mean()
    seen = ETA[link]((events + 0.5) / (people + 1))
    floor, ceiling = ETA[link](np.array([0.0, 1.0]))

    def log_density(unexposed, slope):
        height = np.log(_density(unexposed + exposed * slope, priors["Intercept"]))
        for arm, (y, n) in enumerate(zip(events, people, strict=True)):
            risk = np.clip(RISK[link](unexposed + arm * slope), 0, 1)
            height += special.xlogy(y, risk) + special.xlog1py(n - y, -risk)
        if not on_log_odds:
            return height + np.log(_density(slope, priors["a"]))
        first, second = unexposed, unexposed + slope
        stretch = exposed / (first * (1 - first)) + (1 - exposed) / (second * (1 - second))
        prior = _density(special.logit(second) - special.logit(first), priors["a"]) * stretch
        return height + np.log(np.nan_to_num(np.maximum(prior, 0)))

    def nodes(anchors, slope):
        # Those beyond the valid interval fall on its ends, where they enclose no area.
        around = np.sort(np.hstack([anchor + _NET for anchor in anchors]))
        return np.clip(around, floor - np.minimum(slope, 0), ceiling - np.maximum(slope, 0))

    def below(slope):
        rough = nodes([seen[0] + 0 * slope, seen[1] - slope, -exposed * slope], slope)
        best = np.take_along_axis(rough, log_density(rough, slope).argmax(axis=1)[:, None], 1)
        unexposed = nodes([best, -exposed * slope], slope)
        height = log_density(unexposed, slope)
        marginal = integrate.trapezoid(np.exp(height - height.max()), unexposed)
        mass = integrate.cumulative_trapezoid(marginal, slope.ravel(), initial=0)
        return mass / mass[-1]

    slope = np.unique([anchor + _NET for anchor in [seen[1] - seen[0], *_centres(priors["a"])]])
    # A prior in conflict with the data puts the mass between the anchors, so nodes follow it there.
    following = np.interp(special.expit(np.linspace(-9, 9, 400)), below(slope[:, None]), slope)
    slope = np.union1d(slope, following)
    return slope, below(slope[:, None])


def quadrature_trial(problem, seed):
    """The default fit's largest gap from the slope's exact quantiles, in Monte Carlo errors."""
    model = problem.model()
    if (fit := without_nuts(model, seed)) is None:
        return np.nan
    draws = fit.idata.posterior["coef"].sel(term="a").values
    on_log_odds = problem.link == "identity" and "a" not in model.given_priors
    slope, below = slope_distribution(problem.data, problem.link, model.priors, on_log_odds)
    gaps = []
    for probability in QUANTILES:
        is_below = (draws <= np.interp(probability, below, slope)).astype(float)
        variance = probability * (1 - probability) / array_stats.ess(is_below, method="mean")
        gaps.append(abs(is_below.mean() - probability) / np.sqrt(variance))
    return float(np.max(gaps))
