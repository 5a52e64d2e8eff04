"""What was said of the priors, and the independent combinations that it comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from bayesbin._numerics.arrays import Array
from bayesbin.design.matrix import INTERCEPT
from bayesbin.effects.interventions import each_level
from bayesbin.errors import BayesbinError, listing
from bayesbin.model.data import ModelData
from bayesbin.model.priors.arm_risk import ArmRisk
from bayesbin.model.priors.average_effect import AverageEffect, average_effects
from bayesbin.model.priors.default import WIDE, DefaultPrior
from bayesbin.model.priors.shrinkage import Subgroups, shrunken_blocks
from bayesbin.model.priors.shrunken_terms import ShrunkenTerm
from bayesbin.priors.beta import on_risk
from bayesbin.priors.distributions import Flat, Normal, Powered, Prior
from bayesbin.priors.hierarchical import HierarchicalPrior, Horseshoe, Hyperprior, ScalePrior
from bayesbin.priors.joint import SCALE_PRIOR, JointPrior
from bayesbin.priors.log_odds import LogOddsPrior


@dataclass(frozen=True, eq=False)
class PriorSpec:
    given: Mapping[str, Prior] = field(default_factory=dict)
    # Those that are on an average effect or an arm's risk, not on the coefficient they name.
    averaged: Mapping[str, AverageEffect] = field(default_factory=dict)
    stated: Mapping[str, str] = field(default_factory=dict)  # what was said, and what that implies
    exposure: str | None = None  # of a refit for effects
    learnt_for: Subgroups | None = None  # what that refit leaves wide, if it learns scales
    power: float = 1.0  # of all the priors
    widening: float = 1.0  # of the default ones
    shrunken: tuple[ShrunkenTerm, ...] = ()  # unless a term has since been given other priors

    def without_given(self) -> "PriorSpec":
        return replace(self, given={}, averaged={}, stated={}, shrunken=())

    @property
    def arms(self) -> dict[str, ArmRisk]:
        """Those of "risk0" and "risk1" that have a prior."""
        return {one.contrast: one for one in self.averaged.values() if isinstance(one, ArmRisk)}

    @property
    def risks(self) -> dict[str, Prior]:
        """Their priors, each a Beta or a mixture of those."""
        return {name: on_risk(self.given[arm.coefficient]) for name, arm in self.arms.items()}


@dataclass(frozen=True, eq=False)
class _Own:
    """A combination with a prior of its own, and the direction that the default gives up to it."""

    row: Array
    direction: Array
    prior: Prior


@dataclass(frozen=True, eq=False)
class Combinations:
    """A model's priors as one independent distribution for each coefficient's place.

    Rows act on the slopes in the data's units, and on any intercept at the columns' means.
    """

    data: ModelData
    default: DefaultPrior
    spec: PriorSpec

    def _place(self, name: str) -> int:
        return self.data.design.names.index(name)

    @property
    def exposure(self) -> str | None:
        """The one that was named, or else the only variable."""
        design = self.data.design
        alone = design.formula.contrastable if len(design.formula.predictors) == 1 else ()
        return self.spec.exposure or self.data.exposure or next(iter(alone), None)

    @cached_property
    def shrunken(self) -> list[ShrunkenTerm]:
        """The terms whose prior is hierarchical."""
        kept = []
        for one in self.spec.shrunken:
            is_given = [name in self.spec.given for name in self.data.design.terms[one.term]]
            if any(is_given) and not all(is_given):
                raise BayesbinError(
                    f"'{one.term}' has the prior {one.prior}, so none of its coefficients can have "
                    "another. Give one prior to the whole term."
                )
            kept += [] if any(is_given) else [one]
        return kept

    @cached_property
    def given(self) -> dict[str, Prior | HierarchicalPrior]:
        """Every prior that is not a default, by parameter or by risk."""
        terms, replaced = self.data.design.terms, [a.coefficient for a in self.spec.arms.values()]
        plain = {name: prior for name, prior in self.spec.given.items() if name not in replaced}
        shrunken = {name: one.prior for one in self.shrunken for name in terms[one.term]}
        return {**self.spec.risks, **plain, **shrunken}

    @cached_property
    def given_blocks(self) -> dict[tuple[int, ...], ScalePrior]:
        """The shrunken terms' places, by the scale that they share."""
        sharing: dict[tuple[str, ...], list[ShrunkenTerm]] = {}
        for one in self.shrunken:
            sharing.setdefault(one.shared_by, []).append(one)
        blocks: dict[tuple[int, ...], ScalePrior] = {}
        for number, terms in enumerate(sharing.values()):
            places, prior, width = [*map(self._places, terms)], terms[0].prior, terms[0].width
            if terms[0].has_local_rows:
                places = [(place,) for place in places[0]]
            if isinstance(prior, Horseshoe):
                blocks |= dict.fromkeys(places, ScalePrior(width, number, prior.slab))
            else:
                blocks[sum(places, ())] = ScalePrior(width)
        return blocks

    def _places(self, shrunken: ShrunkenTerm) -> tuple[int, ...]:
        return tuple(map(self._place, self.data.design.terms[shrunken.term]))

    @cached_property
    def on_log_odds(self) -> list[AverageEffect]:
        """The effects whose default prior is on the log odds ratio, as where eta is a risk."""
        data, exposure, link = self.data, self.exposure, self.data.family.link
        if not (link.bounded and link.is_linear and self.default.follows_estimand):
            return []
        if exposure is None or data.constant is None or data.design.levels(exposure) is None:
            return []
        main, crossed = data.columns_of(exposure)
        own = np.compress(main if main.any() else crossed, data.design.names)
        taken = [*self.given, *(a.coefficient for n, a in self.spec.arms.items() if n == "risk1")]
        if not own.size or not {*own, *self._given_baselines}.isdisjoint(taken):
            return []
        try:
            effects = average_effects(data, exposure)
        except BayesbinError:  # the formula does not tell every level apart
            return []
        return effects if len({e.coefficient for e in effects}) == len(effects) else []

    @property
    def _given_baselines(self) -> list[str]:
        """In a model without an intercept, the columns that stand in for it and have priors."""
        data, spec = self.data, self.spec
        if data.constant is None or data.design.has_intercept:
            return []
        baselines = np.compress(data.constant, data.design.names)
        return [name for name in baselines if name in spec.given and name not in spec.averaged]

    @cached_property
    def _own(self) -> dict[int, _Own]:
        data, spec, unit = self.data, self.spec, np.eye(len(self.data.design.names))
        own = {
            self._place(e.coefficient): _Own(e.row, e.direction, Flat()) for e in self.on_log_odds
        }
        for place, name in enumerate(data.design.names):
            if effect := spec.averaged.get(name):
                own[place] = _Own(effect.row, effect.direction, spec.given[name])
            elif name in spec.given:
                own[place] = _Own(unit[place], unit[place], spec.given[name])
        held = {j: Normal(0, scale.sd) for block, scale in self.given_blocks.items() for j in block}
        for one in self.shrunken:
            for place, *pair in zip(self._places(one), one.rows, one.directions, strict=True):
                own[place] = _Own(pair[0], pair[1], held[place])
        if "risk0" in spec.arms and self._given_baselines:
            raise BayesbinError(
                f"The priors on risk0 and on {listing(self._given_baselines)} state the baseline "
                "twice. Keep one of them."
            )
        has_baseline = self._given_baselines or INTERCEPT in spec.given or "risk0" in spec.arms
        if self.default.intercept is None or has_baseline:
            return own
        assert data.constant is not None
        place = next(int(j) for j in np.flatnonzero(data.constant) if j not in own)
        row = unit[0] if data.design.has_intercept else data.mean_row()
        return own | {place: _Own(row, data.constant, self._intercept)}

    @property
    def _intercept(self) -> Prior:
        assert self.default.intercept is not None
        prior = self.default.intercept.widened(self.spec.widening)
        # Without an intercept, no parameter takes up the mean offset.
        offset = np.average(self.data.likelihood.rows.offset, weights=self.data.likelihood.people)
        return prior if self.data.design.has_intercept else prior.affine(1, -offset)

    @cached_property
    def _wide(self) -> tuple[Array, Array, Array]:
        """The other places, their combinations, and the means of those. Each has an SD of 1.

        They span all that the own priors' directions leave unchanged. So the default slopes keep
        their joint marginal: conditioning on the others would narrow it.
        """
        size, root, own = len(self.data.design.names), self.default.root, self._own
        root, mean = root * self.spec.widening, np.zeros(size)
        if self.default.intercept is not None and self._given_baselines:
            assert self.data.constant is not None
            _, location, scale = self._intercept.standard()
            root = root - np.outer(self.data.constant, self.data.mean_row() @ root)
            root = np.column_stack([root, max(scale, 1) * self.data.constant])
            mean = location * self.data.constant
        taken = list(own)
        rest = np.delete(np.arange(size), taken)
        rows = np.eye(size)[rest]
        if not len(rest):
            return rest, rows, mean[rest]
        if taken:
            directions = np.array([one.direction for one in own.values()])
            rows[:, taken] = -np.linalg.solve(directions[:, taken], directions[:, rest]).T
        lower = np.linalg.qr((rows @ root).T, mode="r").T
        rows = np.linalg.solve(lower * np.sign(lower.diagonal()), rows)
        return rest, rows, rows @ mean

    @cached_property
    def _table(self) -> tuple[Array, list[Prior], tuple[tuple[int, ...], ...]]:
        """The rows, their priors, and the blocks that share a learnt scale."""
        rest, wide, means = self._wide
        rows = np.zeros((len(self.data.design.names),) * 2)
        rows[rest] = wide
        for place, one in self._own.items():
            rows[place] = one.row
        priors = {place: one.prior for place, one in self._own.items()}
        self._require_independent(rows)
        blocks = list(self.given_blocks)
        if self.spec.learnt_for is not None and len(rest):
            free = self.data.uncentred(np.linalg.inv(rows)[:, rest].T).T / self.spec.widening
            found = shrunken_blocks(self.data, str(self.exposure), self.spec.learnt_for, free)
            for block in found:
                places, rest = rest[: len(block)], rest[len(block) :]
                rows[places] = block @ wide * self.spec.widening
                priors |= dict.fromkeys(places, Normal(0, SCALE_PRIOR.sigma))
                blocks.append(tuple(map(int, places)))
            if found:
                others = linalg.null_space(np.vstack(found)).T
                rows[rest], means = others @ wide, others @ means
        standard = Normal()
        priors |= {j: Normal(m) if m else standard for j, m in zip(rest, means, strict=True)}
        return rows, [priors[place] for place in range(len(rows))], tuple(blocks)

    def _require_independent(self, rows: Array) -> None:
        if self.spec.averaged:
            own = rows[list(self._own)] / self.data.scaling.spread
            if np.linalg.matrix_rank(own / np.linalg.norm(own, axis=1)[:, None], 1e-9) < len(own):
                raise BayesbinError(
                    f"The priors on {listing(self.given)} say one thing twice. Keep either "
                    "the prior on the average effect, or those on its coefficients."
                )

    @property
    def rows(self) -> Array:
        return self._table[0]

    def rows_centred_at(self, centre: Array) -> Array:
        """For other people, whose columns have these means. An arm's risk stays that arm's."""
        rows, places = (
            self.rows.copy(),
            [self._place(a.coefficient) for a in self.spec.arms.values()],
        )
        rows[places] += self.data.scaling.centre - centre
        return rows

    @property
    def priors(self) -> list[Prior]:
        return self._table[1]

    @property
    def blocks(self) -> tuple[tuple[int, ...], ...]:
        return self._table[2]

    @property
    def own_places(self) -> list[int]:
        """Those whose rows are not the default slopes'."""
        return list(self._own)

    @property
    def scales(self) -> dict[str, Prior]:
        """The priors of the auxiliary parameter, then of the group SDs."""
        given, widening = self.spec.given, self.spec.widening
        return {n: given.get(n, p.widened(widening)) for n, p in self.default.scales.items()}

    @cached_property
    def joint(self) -> JointPrior:
        """The same on the standardised parameters, for the algorithms."""
        power, shrunken = self.spec.power, {place for block in self.blocks for place in block}
        priors = [
            # As in any hierarchy, the level that is learnt takes no power.
            Powered(prior, power) if power != 1 and prior.proper and j not in shrunken else prior
            for j, prior in enumerate([*self.priors, *self.scales.values()])
        ]
        rows = self.rows / self.data.scaling.spread
        joint = JointPrior.of(priors, rows, self.data.design.layout)
        scales = (self.given_blocks.get(b, ScalePrior(SCALE_PRIOR.sigma)) for b in self.blocks)
        hyperprior = Hyperprior(tuple(scales))
        return replace(joint, blocks=self.blocks, log_odds=self._log_odds(), hyperprior=hyperprior)

    def _log_odds(self) -> LogOddsPrior | None:
        if not self.on_log_odds:
            return None
        data, exposure = self.data, str(self.exposure)
        rows = [data.standardised_mean_row(c) for c in each_level(data.design, exposure)]
        # Two risks have one log odds ratio. More have a level each, as a factor does.
        scale = WIDE * self.spec.widening / np.sqrt(self.spec.power * (1 + (len(rows) == 2)))
        shares = data.level_shares(exposure, data.distinct_people)
        if "risk0" in self.spec.arms and self.spec.arms["risk0"].exposure == exposure:
            shares = np.eye(len(rows))[0]  # the odds ratios are then independent of that risk
        return LogOddsPrior(np.array(rows), shares, np.float64(scale))
