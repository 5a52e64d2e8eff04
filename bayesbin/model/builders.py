"""The three models that most analyses want, each a `Model` with its link fixed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from bayesbin.errors import BayesbinError
from bayesbin.model.model import Model
from bayesbin.model.spec import Priors

if TYPE_CHECKING:
    from bayesbin.design.survey import Survey


def logistic(
    formula: str,
    data: Any,
    *,
    link: Literal["logit"] = "logit",
    family: str = "binomial",
    exposure: str | None = None,
    priors: Priors | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    case_control: bool = False,
    prevalence: float | None = None,
    missing: Literal["drop", "impute"] = "drop",
    auxiliary: str | Sequence[str] | None = None,
    imputations: str | int | None = None,
    survey: "Survey | None" = None,
) -> Model:
    """Build a logistic regression, whose slopes are log odds ratios.

    Every link gives the marginal risk difference, risk ratio and odds ratio, by `Fit.effects`.

    Parameters
    ----------
    formula : str
        As in R, such as ``"died ~ drug + age"``.
    data : DataFrame, dict or path
        A pandas, polars or Arrow table, or a file that `read_data` reads.
    link : {"logit"}
        For another link, use `Model`.
    family : {"binomial"}, default "binomial"
        The outcome's distribution. For counts and measurements, use `Model`.
    exposure : str, optional
        The variable that `effects` contrasts. Under the log and identity links, everyone's
        risk is kept valid at each of its levels.
    priors : dict, optional
        From a coefficient, a term or ``"Intercept"`` to its prior. The others keep their
        wide defaults. ``"risk0"`` and ``"risk1"`` take a `Beta`.
    trials : str, optional
        For grouped rows, the column of people. The outcome then counts their events.
    weights : str, optional
        A column of frequencies: how many people each row stands for.
    event : scalar, optional
        The outcome's value that counts as the event, if it is not 1, True or "yes".
    case_control : bool, default False
        Whether people were sampled by their outcome.
    prevalence : float, optional
        For case-control data, the outcome's risk in the population. Risks need it.
    missing : {"drop", "impute"}, default "drop"
        Whether rows with a missing value are dropped and counted, or their covariates and
        exposure are imputed, by multiple imputation.
    auxiliary : list of str, optional
        Columns outside the formula that help to impute.
    imputations : str or int, optional
        For a stacked table that mice, Stata or SAS imputed, the column that numbers its tables,
        such as ``".imp"``. With ``missing="impute"``, how many tables to make, if not 50.
    survey : Survey, optional
        The design of a survey: its weights, strata, PSUs and domain.

    Returns
    -------
    Model
        The model, not yet fitted.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("switch ~ assoc + arsenic", bb.load_data("wells"), exposure="assoc")
    >>> model.link
    'logit'
    """
    return Model(
        formula,
        data,
        link=_own(link, "logit"),
        family=family,
        exposure=exposure,
        priors=priors,
        trials=trials,
        weights=weights,
        event=event,
        case_control=case_control,
        prevalence=prevalence,
        missing=missing,
        auxiliary=auxiliary,
        imputations=imputations,
        survey=survey,
    )


def log_binomial(
    formula: str,
    data: Any,
    *,
    link: Literal["log"] = "log",
    family: str = "binomial",
    exposure: str | None = None,
    priors: Priors | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    case_control: bool = False,
    prevalence: float | None = None,
    missing: Literal["drop", "impute"] = "drop",
    auxiliary: str | Sequence[str] | None = None,
    imputations: str | int | None = None,
    survey: "Survey | None" = None,
) -> Model:
    """Build a log-binomial regression, whose slopes are log risk ratios.

    Every link gives the marginal risk difference, risk ratio and odds ratio, by `Fit.effects`.

    Parameters
    ----------
    formula : str
        As in R, such as ``"died ~ drug + age"``.
    data : DataFrame, dict or path
        A pandas, polars or Arrow table, or a file that `read_data` reads.
    link : {"log"}
        For another link, use `Model`.
    family : {"binomial", "poisson", "negative_binomial"}, default "binomial"
        The outcome's distribution.
    exposure : str, optional
        The variable that `effects` contrasts. Under the log and identity links, everyone's
        risk is kept valid at each of its levels.
    priors : dict, optional
        From a coefficient, a term or ``"Intercept"`` to its prior. The others keep their
        wide defaults. ``"risk0"`` and ``"risk1"`` take a `Beta`.
    trials : str, optional
        For grouped rows, the column of people. The outcome then counts their events.
    weights : str, optional
        A column of frequencies: how many people each row stands for.
    event : scalar, optional
        The outcome's value that counts as the event, if it is not 1, True or "yes".
    case_control : bool, default False
        Whether people were sampled by their outcome.
    prevalence : float, optional
        For case-control data, the outcome's risk in the population. Risks need it.
    missing : {"drop", "impute"}, default "drop"
        Whether rows with a missing value are dropped and counted, or their covariates and
        exposure are imputed, by multiple imputation.
    auxiliary : list of str, optional
        Columns outside the formula that help to impute.
    imputations : str or int, optional
        For a stacked table that mice, Stata or SAS imputed, the column that numbers its tables,
        such as ``".imp"``. With ``missing="impute"``, how many tables to make, if not 50.
    survey : Survey, optional
        The design of a survey: its weights, strata, PSUs and domain.

    Returns
    -------
    Model
        The model, not yet fitted.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.log_binomial("cbind(mi, total - mi) ~ aspirin", bb.load_data("aspirin"))
    >>> model.link
    'log'
    """
    return Model(
        formula,
        data,
        link=_own(link, "log"),
        family=family,
        exposure=exposure,
        priors=priors,
        trials=trials,
        weights=weights,
        event=event,
        case_control=case_control,
        prevalence=prevalence,
        missing=missing,
        auxiliary=auxiliary,
        imputations=imputations,
        survey=survey,
    )


def identity_binomial(
    formula: str,
    data: Any,
    *,
    link: Literal["identity"] = "identity",
    family: str = "binomial",
    exposure: str | None = None,
    priors: Priors | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    case_control: bool = False,
    prevalence: float | None = None,
    missing: Literal["drop", "impute"] = "drop",
    auxiliary: str | Sequence[str] | None = None,
    imputations: str | int | None = None,
    survey: "Survey | None" = None,
) -> Model:
    """Build a binomial regression whose slopes are risk differences.

    Every link gives the marginal risk difference, risk ratio and odds ratio, by `Fit.effects`.

    Parameters
    ----------
    formula : str
        As in R, such as ``"died ~ drug + age"``.
    data : DataFrame, dict or path
        A pandas, polars or Arrow table, or a file that `read_data` reads.
    link : {"identity"}
        For another link, use `Model`.
    family : {"binomial", "gaussian"}, default "binomial"
        The outcome's distribution.
    exposure : str, optional
        The variable that `effects` contrasts. Under the log and identity links, everyone's
        risk is kept valid at each of its levels.
    priors : dict, optional
        From a coefficient, a term or ``"Intercept"`` to its prior. The others keep their
        wide defaults. ``"risk0"`` and ``"risk1"`` take a `Beta`.
    trials : str, optional
        For grouped rows, the column of people. The outcome then counts their events.
    weights : str, optional
        A column of frequencies: how many people each row stands for.
    event : scalar, optional
        The outcome's value that counts as the event, if it is not 1, True or "yes".
    case_control : bool, default False
        Whether people were sampled by their outcome.
    prevalence : float, optional
        For case-control data, the outcome's risk in the population. Risks need it.
    missing : {"drop", "impute"}, default "drop"
        Whether rows with a missing value are dropped and counted, or their covariates and
        exposure are imputed, by multiple imputation.
    auxiliary : list of str, optional
        Columns outside the formula that help to impute.
    imputations : str or int, optional
        For a stacked table that mice, Stata or SAS imputed, the column that numbers its tables,
        such as ``".imp"``. With ``missing="impute"``, how many tables to make, if not 50.
    survey : Survey, optional
        The design of a survey: its weights, strata, PSUs and domain.

    Returns
    -------
    Model
        The model, not yet fitted.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.identity_binomial("chd69 ~ dibpat", bb.load_data("wcgs"))
    >>> model.link
    'identity'
    """
    return Model(
        formula,
        data,
        link=_own(link, "identity"),
        family=family,
        exposure=exposure,
        priors=priors,
        trials=trials,
        weights=weights,
        event=event,
        case_control=case_control,
        prevalence=prevalence,
        missing=missing,
        auxiliary=auxiliary,
        imputations=imputations,
        survey=survey,
    )


def _own(link: str, own: str) -> str:
    if link != own:
        raise BayesbinError(f"This builder's link is {own}. Use bb.Model for {link!r}.")
    return link
