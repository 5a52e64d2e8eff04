"""Risks and effects worked out without bayesbin, to hold its answers against."""

import numpy as np
from scipy import special

QUANTILES = [0.025, 0.25, 0.5, 0.75, 0.975]
RISK = {
    "logit": special.expit,
    "log": np.exp,
    "identity": np.positive,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
ETA = {
    "logit": special.logit,
    "log": np.log,
    "identity": np.positive,
    "probit": special.ndtri,
    "cloglog": lambda risk: np.log(-np.log1p(-risk)),
}


def contrasts(risk0, risk1):
    odds0, odds1 = risk0 / (1 - risk0), risk1 / (1 - risk1)
    return {"RD": risk1 - risk0, "RR": risk1 / risk0, "OR": odds1 / odds0}


def flat_draws(fit):
    """The coefficients by draw and term."""
    return fit.idata.posterior["coef"].values.reshape(-1, len(fit.spec.design.names))
