"""The three models that most analyses want, each a `Model` with its link fixed."""

from typing import Any

from bayesbin.errors import BayesbinError
from bayesbin.model import Model


def logistic(formula: str, data: Any, **options: Any) -> Model:
    """Logistic regression, whose slopes are log odds ratios. `options` are those of `Model`.

    >>> import bayesbin as bb
    >>> bb.logistic("switch ~ assoc + arsenic", bb.load_data("wells"), exposure="assoc").link
    'logit'
    """
    return _with_link("logit", formula, data, options)


def log_binomial(formula: str, data: Any, **options: Any) -> Model:
    """Log-binomial regression, whose slopes are log risk ratios. `options` are those of `Model`.

    >>> import bayesbin as bb
    >>> bb.log_binomial("cbind(mi, total - mi) ~ aspirin", bb.load_data("aspirin")).link
    'log'
    """
    return _with_link("log", formula, data, options)


def identity_binomial(formula: str, data: Any, **options: Any) -> Model:
    """Binomial regression whose slopes are risk differences. `options` are those of `Model`.

    >>> import bayesbin as bb
    >>> bb.identity_binomial("chd69 ~ dibpat", bb.load_data("wcgs")).link
    'identity'
    """
    return _with_link("identity", formula, data, options)


def _with_link(link: str, formula: str, data: Any, options: dict[str, Any]) -> Model:
    if options.setdefault("link", link) != link:
        raise BayesbinError(f"This builder's link is {link}. Use bb.Model for {options['link']!r}.")
    return Model(formula, data, **options)
