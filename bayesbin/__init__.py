"""Bayesian regression for yes/no outcomes: marginal risk differences, risk ratios and odds ratios.

>>> import bayesbin as bb
>>> model = bb.log_binomial("switch ~ assoc + arsenic", bb.load_data("wells"), exposure="assoc")
>>> list(model.fit(random_seed=1).effects().summary().measure)
['risk0', 'risk1', 'RD', 'RR', 'OR']
"""

import lazy_loader

__version__ = "0.1.0"

# Each name of the stub file is imported on first use, so that importing bayesbin costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
