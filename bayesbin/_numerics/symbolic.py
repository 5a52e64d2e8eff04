"""The PyTensor side of the array namespace; `arrays.NUMPY` is the other."""

from math import sqrt
from types import SimpleNamespace

import pymc as pm
import pytensor.tensor as pt

PYTENSOR = SimpleNamespace(
    abs=pt.abs,
    betaln=lambda a, b: pt.gammaln(a) + pt.gammaln(b) - pt.gammaln(a + b),
    concatenate=pt.concatenate,
    exp=pt.exp,
    expm1=pt.expm1,
    gammaln=pt.gammaln,
    highest=lambda rows, theta: rows.eta(theta).max(),
    log=pt.log,
    log1p=pt.log1p,
    log_ndtr=lambda x: pm.logcdf(pm.Normal.dist(), x, warn_rvs=False),
    logaddexp=pt.logaddexp,
    maximum=pt.maximum,
    ndtr=lambda x: pt.erfc(-x / sqrt(2)) / 2,
    sigmoid=pt.sigmoid,
    softplus=pt.softplus,
    tanh=pt.tanh,
    where=pt.where,
)
