"""The predictive probability that a trial under way will end in success."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import BLOCK_CELLS, slices, tracked
from bayesbin.design.columns import distinct
from bayesbin.effects.interventions import choose_exposure, contrasts
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.uncertainty import Draws
from bayesbin.errors import BayesbinError, unknown, warn, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.model import Fit, Model, ModelSpec, Posterior, Seed
from bayesbin.model.data import ModelData
from bayesbin.simulation.data_set import FAILURES
from bayesbin.simulation.methods import Bayes
from bayesbin.simulation.plan import quietly
from bayesbin.simulation.quadrature import Pair, Quadrature, TwoArms
from bayesbin.simulation.rule import Rule, require_rule
from bayesbin.simulation.truth import MOST_PEOPLE

_FITTED_ENDS, _DRAWN_ENDS = 500, 8000
_MOST_TABLES = 20_000
_NEGLIGIBLE = 1e-5
_DRAWS_FOR_FEW_FUTURES = 100_000
_TOGETHER = 50


def predictive_success(fit: Fit, rule: Rule, n: int, random_seed: Seed = None) -> float:
    """The chance that the rule holds, under the fit's own priors, once there are `n` people."""
    posterior, spec = _continuable(fit), fit.spec
    require_rule(rule)
    exposure = _exposure(spec, rule)
    seen = int(spec.frame.people.sum())
    if whole_number("n", n, 1, MOST_PEOPLE) < seen:
        raise BayesbinError(
            f"n is the trial's final size, the {seen:,} people so far included, so it cannot be "
            f"{n:,}. For {n:,} more people, give n={seen + n:,}."
        )
    rng, draws = np.random.default_rng(resolve_seed(random_seed)), max(rule.draws_needed, 1000)
    if exposure is not None:
        posterior.effects(exposure)  # refuses a link that cannot describe the data
    with quietly():
        chance = _of_two_arms(spec, rule, n - seen, rng)
        if chance is not None:
            return chance
        found, shares = _of_any_model(posterior, exposure, rule, n - seen, draws, rng)
    if (failed := shares @ np.isnan(found)) > 0.001:
        warn(f"{failed:.1%} of the possible ends had no posterior, and count as no success.")
    return min(float(shares @ (found >= rule.probability)), 1.0)


def _continuable(fit: Fit) -> Posterior:
    if not isinstance(fit, Posterior):
        raise BayesbinError("Predictive success needs a posterior. Use fit(), not fit_ml().")
    spec, sampling = fit.spec, fit.spec.sampling
    obstacles = {
        "a survey, whose people stand for others": sampling.survey is not None,
        "imputed data": spec.imputations is not None,
        "matched sets": sampling.sets is not None,
        "case-control data, which are sampled by their outcome": sampling.by_outcome,
        "counts or measurements": spec.family.outcome != "binary",
        "varying terms, such as (1 | site)": bool(spec.design.groups),
        "draws from the prior alone": fit.prior_only,
        "draws that were made elsewhere, whose priors it cannot know": fit.sampler == "supplied",
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise BayesbinError(
                f"Predictive success is not available for {obstacle}. It continues a trial with a "
                "yes/no outcome and independent people, from a fit() of its complete rows."
            )
    if not fit.solution.run.passed:
        raise BayesbinError("This fit failed its diagnostics. Raise draws=, and fit it again.")
    return fit


def _exposure(spec: ModelSpec, rule: Rule) -> str | None:
    """None where the rule is about a coefficient, or about the one risk of `y ~ 1`."""
    design = spec.design
    if rule.quantity not in MEASURES:
        if rule.quantity not in design.names:
            raise unknown("quantity", rule.quantity, [*MEASURES, *design.names])
        return None
    if not design.formula.predictors:
        if rule.quantity != "risk0":
            raise BayesbinError(f"One arm has no {rule.quantity}. State the rule on 'risk0'.")
        return None
    exposure = choose_exposure(design, spec.exposure)
    if len(compared := contrasts(design, exposure, None, None, False).labels) > 1:
        raise BayesbinError(
            f"A rule is about one contrast, and '{exposure}' has {len(compared)}. State the rule "
            "on one arm's coefficient, or fit the two arms that matter."
        )
    return exposure


def _newcomers(people: Array, count: int) -> Array:
    """So many more people, split in the same shares."""
    return np.diff(np.round(np.append(0, people.cumsum()) * count / people.sum())).astype(int)


def _of_two_arms(spec: ModelSpec, rule: Rule, more: int, rng: np.random.Generator) -> float | None:
    """A sum over the tables that the trial could end with. None for any other model."""
    design, variables = spec.design, spec.design.formula.predictors
    if len(variables) != 1 or len(design.levels(variables[0]) or ()) != 2:
        return None
    if not TwoArms.can_integrate(spec):
        return None
    rows = np.array([each.matrix[0] for each in spec.data.rows_at_each_level(variables[0])])
    arm = 1 * (spec.data.rows.matrix == rows[1]).all(axis=1)
    people, events = (
        np.bincount(arm, x).astype(int) for x in (spec.frame.people, spec.frame.events)
    )
    added = _newcomers(people, more)
    now = TwoArms.of(spec, rows, _pair(people)).risks(_pair(events))
    if now is None:
        return None
    tables, shares = _future_tables(*now, added, rng)
    final = TwoArms.of(spec, rows, _pair(people + added))
    quadrature = Quadrature({rule.quantity: [rule.span]})
    # Tile by tile, so that each grid is made once.
    order = sorted(range(len(tables)), key=lambda j: final.tile(_pair(events + tables[j])))
    chance = unsettled = 0.0
    for table, share in zip(tables[order], shares[order].tolist(), strict=True):
        if (found := quadrature.posterior(final, _pair(events + table))) is None:
            unsettled += share
        elif found[rule.quantity].probability(*rule.span)[0] >= rule.probability:
            chance += share
    return min(chance, 1.0) if unsettled < 0.001 else None


def _evenly(scores: Array, count: int) -> Array:
    """The places of some that stand for all. The more a score foretells, the less they err."""
    return scores.argsort(kind="stable")[
        (len(scores) * (np.arange(count) + 0.5) // count).astype(int)
    ]


def _pair(counts: Array) -> Pair:
    return int(counts[0]), int(counts[1])


def _future_tables(
    risks: Array, masses: Array, added: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The newcomers' events in each arm, with their chances: all, or if too many a sample."""
    drawn = rng.binomial(added, risks[:, rng.choice(len(masses), _MOST_TABLES, p=masses)].T)
    if np.prod(np.ptp(drawn, axis=0) + 1) > _MOST_TABLES or added.max() > 2000:
        chosen = drawn[_evenly(np.diff(drawn / np.maximum(added, 1))[:, 0], _MOST_TABLES // 10)]
        tables, counts = np.unique(chosen, axis=0, return_counts=True)
        return tables, counts / counts.sum()
    from scipy.stats import binom

    joint = np.zeros(added + 1)
    (held,) = np.nonzero(masses > _NEGLIGIBLE / len(masses))
    for block in slices(len(held), 1000):
        first, second = (
            binom.pmf(np.arange(m + 1)[:, None], m, np.clip(p[held[block]], 1e-100, 1))
            for m, p in zip(added, risks, strict=True)
        )
        joint += (first * masses[held[block]]) @ second.T
    is_kept = joint > _NEGLIGIBLE / 1000
    return np.argwhere(is_kept), joint[is_kept] / joint[is_kept].sum()


def _of_any_model(
    fit: Posterior,
    exposure: str | None,
    rule: Rule,
    more: int,
    draws: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The rule's probability at some ends of the trial, and the chance of each end."""
    spec = fit.spec
    ends: Iterable[ModelSpec]
    if not more:
        ends, shares = [spec], np.ones(1)
    elif spec.design.formula.predictors:
        ends = _futures(spec, *_draws_of(fit, exposure, rule), more, rng)
        shares = np.full(_FITTED_ENDS, 1 / _FITTED_ENDS)
    else:
        ends, shares = _futures_of_one_arm(fit, more, rng)
    if len(shares) < _FITTED_ENDS:  # each of which counts for so much that noise must not decide it
        draws = max(draws, _DRAWS_FOR_FEW_FUTURES)
    method, remaining = Bayes(effective_draws=draws), iter(ends)

    def probabilities() -> Iterator[float]:
        for block in slices(len(shares), _TOGETHER * 1000 // draws):
            models = [Model.from_spec(next(remaining)) for _ in shares[block]]
            for end in method.for_summaries(models, rng.integers(2**62, size=len(models)).tolist()):
                try:
                    yield _probability(end(), exposure, rule)
                except FAILURES:
                    yield np.nan

    return np.array(tracked(probabilities(), "Predicting", len(shares))), shares


def _probability(fit: Any, exposure: str | None, rule: Rule) -> float:
    if not fit.solution.run.passed:
        return np.nan
    return _draws_of(fit, exposure, rule)[1].probability(*rule.span)[0]


def _draws_of(fit: Any, exposure: str | None, rule: Rule) -> tuple[Array, Draws]:
    """Of the coefficients, and of the rule's quantity. An effect's may come from a refit."""
    coef, names = fit.solution.coefficients, fit.spec.design.names
    if exposure is not None:
        effects = fit.effects(exposure)
        return effects.fit.solution.coefficients.points, effects.measure(rule.quantity)
    if rule.quantity in MEASURES:
        return coef.points, coef.map(lambda eta: fit.spec.family.link.inverse(eta, NUMPY))
    return coef.points, coef.map(lambda points: points[:, [names.index(rule.quantity)]])


def _with_newcomers(spec: ModelSpec, people: Array, events: Array) -> ModelSpec:
    """The same rows and priors, with more people in each row."""
    frame = replace(
        spec.frame, people=spec.frame.people + people, events=spec.frame.events + events
    )
    sampling = replace(spec.sampling, frame=frame)
    return spec.replace(
        data=ModelData.of(sampling, spec.design, spec.family, spec.exposure, spec.scaling)
    )


def _futures(
    spec: ModelSpec, points: Array, values: Draws, more: int, rng: np.random.Generator
) -> Iterator[ModelSpec]:
    """Newcomers are like the people so far. Arms keep their shares, and other covariates vary."""
    frame, name, link = spec.frame, spec.combinations.exposure, spec.family.link
    arms = np.zeros(len(frame.people), dtype=int)
    if name is not None and spec.design.levels(name):
        arms = distinct([frame.columns[name]], len(arms))[1]
    added, seed = _newcomers(np.bincount(arms, frame.people), more), int(rng.integers(2**62))

    def risks(coef: Array) -> Array:
        return np.clip(link.inverse(spec.data.rows.eta(coef), NUMPY), 1e-12, 1 - 1e-12)

    def newcomers(end: int) -> tuple[Array, Array]:
        own = np.random.default_rng([seed, end])
        # The covariates' distribution is uncertain too, which the Bayesian bootstrap allows for.
        weights, people = own.gamma(frame.people), np.zeros(len(arms), dtype=int)
        for arm, count in enumerate(added):
            people[arms == arm] = own.multinomial(count, (w := weights[arms == arm]) / w.sum())
        return people, own.binomial(people, risks(points[order[end % len(order)]]))

    # New data move the quantity by about its covariance with their log-likelihood. That is cheap to
    # work out for very many ends, of which only a few then need fitting.
    order, ranks = rng.permutation(len(points)), values.points[:, 0].argsort().argsort()
    centred, pulls = ranks - ranks.mean(), np.zeros((2, len(arms)))
    for block in slices(len(points), BLOCK_CELLS // len(arms)):
        some = risks(points[block])
        pulls += centred[block] @ np.array([np.log1p(-some), np.log(some / (1 - some))])
    scores = np.array([np.vdot(pulls, newcomers(end)) for end in range(_DRAWN_ENDS)])
    return (_with_newcomers(spec, *newcomers(int(end))) for end in _evenly(scores, _FITTED_ENDS))


def _futures_of_one_arm(
    fit: Posterior, more: int, rng: np.random.Generator
) -> tuple[Iterator[ModelSpec], Array]:
    spec, first = fit.spec, np.arange(len(fit.spec.frame.people)) == 0
    ample = fit.model.fit(draws=_DRAWS_FOR_FEW_FUTURES // 4, random_seed=rng)
    risks = spec.family.link.inverse(ample.solution.coefficients.points[:, 0], NUMPY)
    drawn = np.asarray(rng.binomial(more, risks))
    events, counts = np.unique(drawn[_evenly(drawn, _FITTED_ENDS)], return_counts=True)
    return (_with_newcomers(spec, more * first, y * first) for y in events), counts / counts.sum()
