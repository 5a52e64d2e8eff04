"""Fit awkward problems, and check each answer in ways that do not rely on the default sampler."""

import signal
import time
from contextlib import contextmanager
from unittest import mock

import numpy as np
from arviz_stats.base import array_stats
from scipy import optimize

from bayesbin.inference.samplers import selection as sampling
from benchmarks.calibration.truth import ETA, QUANTILES, RISK, flat_draws

_ROUNDING = 1e-9
_REFERENCE_SECONDS = 10


class _Abandoned(Exception):
    """A NUTS run that is not waited for."""


def _abandon(*arguments):
    raise _Abandoned


@contextmanager
def _cpu_limit(seconds):
    before = signal.signal(signal.SIGPROF, _abandon)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def only_hmc():
    """A context in which every fit goes on from the independence sampler to the next."""
    return mock.patch.object(sampling, "_independence", lambda *_: "it was passed over")


def without_nuts(model, seed):
    """The default fit, or None where it hands over to NUTS."""
    try:
        with mock.patch.object(sampling, "_nuts", _abandon):
            return model.fit(random_seed=seed)
    except _Abandoned:
        return None


def has_valid_risks(problem, coef):
    with np.errstate(over="ignore"):
        risks = RISK[problem.link](coef @ problem.valid_rows.T)
    return bool(risks.min() >= -_ROUNDING and risks.max() <= 1 + _ROUNDING)


def posterior_trial(problem, seed):
    """How the default fit went."""
    started, fit = time.process_time(), problem.model().fit(random_seed=seed)
    valid = has_valid_risks(problem, flat_draws(fit))
    if problem.terms:
        risks = fit.effects(check_link=False).draws[["risk0", "risk1"]].to_dataarray().values
        valid &= bool(((risks >= 0) & (risks <= 1)).all())
    return {
        "hmc": fit.sampler == "hamiltonian",
        "nuts": fit.sampler == "nuts",
        "warned": not fit.solution.run.passed,
        "invalid": not valid,
        "seconds": time.process_time() - started,
    }


def nuts_trial(problem, seed, draws=2500):
    """The default fit's largest departure from a long NUTS run, in Monte Carlo errors.

    It is NaN where there is nothing to compare: the default fit was NUTS's too, or the long run
    failed its gate or was abandoned, as NUTS can spend a quarter of an hour in a Cauchy tail.
    """
    model = problem.model()
    if (fit := without_nuts(model, seed)) is None:
        return np.nan
    model.fit(sampler="nuts", draws=10, chains=1, random_seed=seed)  # compiles, outside the limit
    try:
        with _cpu_limit(_REFERENCE_SECONDS):
            reference = model.fit(sampler="nuts", draws=draws, random_seed=seed)
    except _Abandoned:
        return np.nan
    if not reference.run.passed:
        return np.nan
    return {"gap": departure(_series(fit), _series(reference)), "sampler": fit.sampler}


def _series(fit):
    """The coefficients and the RD, each by chain and draw."""
    difference = fit.effects(covariates="fixed", check_link=False).draws["RD"].values
    return np.moveaxis(np.concatenate([fit.idata.posterior["coef"].values, difference], 2), 2, 0)


def departure(series, reference):
    """The largest gap between the shares of two runs below a quantile, over its standard error."""
    gaps = []
    for probability in QUANTILES:
        cut = np.quantile(reference, probability, axis=(1, 2))[:, None, None]
        below = [(run <= cut).astype(float) for run in (series, reference)]
        first, second = (run.mean(axis=(1, 2)) for run in below)
        sizes = [array_stats.ess(run, method="mean") for run in below]
        error = np.sqrt(probability * (1 - probability) * (1 / sizes[0] + 1 / sizes[1]))
        gaps.append(np.abs(first - second) / error)
    return float(np.max(gaps))


def maximum_trial(problem):
    """By how much SLSQP's log-likelihood exceeds that of `fit_ml`, and whether risks are valid."""
    fit = problem.model().fit_ml()
    coef = fit.solution.coefficients.points[0]
    reached = _log_likelihood(problem, problem.matrix() @ coef)
    return {
        "shortfall": _independent_maximum(problem) - reached,
        "invalid": not has_valid_risks(problem, coef),
        "boundary": fit.on_boundary,
        "separated": fit.separated,
    }


def _log_likelihood(problem, eta):
    with np.errstate(over="ignore"):
        risk = RISK[problem.link](eta)
    return np.log(np.clip(np.where(problem.data.y, risk, 1 - risk), 1e-300, 1)).sum()


def _independent_maximum(problem):
    link, y, n = problem.link, problem.data.y.to_numpy(), len(problem.data)
    rows = np.vstack([problem.matrix(), problem.valid_rows])
    rows[:, 1:] = (rows[:, 1:] - rows[:, 1:].mean(axis=0)) / rows[:, 1:].std(axis=0)
    whitened = np.linalg.qr(rows)[0] * np.sqrt(len(rows))
    fitted, valid = whitened[:n], np.unique(whitened[n:], axis=0)

    def cost(z):
        eta = fitted @ z
        with np.errstate(all="ignore"):
            risk = RISK[link](eta)
            slope = np.nan_to_num(_SLOPE[link](eta, risk))
        score = np.where(y, slope, -slope) / np.maximum(np.where(y, risk, 1 - risk), 1e-12)
        return -_log_likelihood(problem, eta) / n, -score @ fitted / n

    with np.errstate(divide="ignore"):
        low, high = ETA[link](np.array([0.0, 1.0]))
    middle = np.linalg.lstsq(whitened, np.full(len(rows), ETA[link]((y.sum() + 1) / (n + 2))))[0]
    bounds = [optimize.LinearConstraint(valid, low + 1e-10, high - 1e-10)] if high < np.inf else []
    options = {"ftol": 1e-14, "maxiter": 300}
    z = optimize.minimize(
        cost, middle, jac=True, method="SLSQP", constraints=bounds, options=options
    ).x
    eta = valid @ z
    return (
        _log_likelihood(problem, fitted @ z)
        if low - 1e-7 < eta.min() and eta.max() < high + 1e-7
        else np.nan
    )


_SLOPE = {
    "logit": lambda eta, risk: risk * (1 - risk),
    "log": lambda eta, risk: risk,
    "identity": lambda eta, risk: np.ones_like(eta),
    "probit": lambda eta, risk: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
    "cloglog": lambda eta, risk: np.exp(eta - np.exp(eta)),
}
