"""A fit as the DataTree that ArviZ works on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, numerical_work, slices
from bayesbin.design.columns import pick
from bayesbin.effects.uncertainty import Draws
from bayesbin.errors import BayesbinError, warn
from bayesbin.inference.samplers.run import Run
from bayesbin.model.solutions.lazy_draws import lazy_variable
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.model.solutions.replicates import simulated_totals
from bayesbin.model.spec import ModelSpec

_SAMPLE = ("chain", "draw")
# Each tile of draws by observations has a seed of its own, so that a slice agrees with the whole.
_TILE_DRAWS, _TILE_OBSERVATIONS = 128, 1024
_MOST_REPEATS = 2_000_000  # of rows with frequencies, whose index is held in memory


def build_idata(spec: ModelSpec, draws: Draws, run: Run, prior_only: bool) -> xr.DataTree:
    """The groups that cost nothing to make, which are those of a saved fit."""
    attrs = {"inference_library": "bayesbin", "sampler": run.diagnostics.sampler}
    groups = {"posterior": _parameters(spec, draws).assign_attrs(attrs)}
    if run.statistics:
        statistics = {name: (_SAMPLE, values) for name, values in run.statistics.items()}
        groups["sample_stats"] = xr.Dataset(statistics, _sample_coords(draws))
    if prior_only:
        groups["prior"] = groups["posterior"]
    else:
        groups |= _Observations.by_row(spec).groups
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = attrs
    return tree


def full_idata(solution: PosteriorSample) -> xr.DataTree:
    """With the groups that are computed when read. One that has no valid form is left out."""
    spec, draws = solution.spec, solution.coefficients
    tree = build_idata(spec, draws, solution.run, solution.prior_only)
    coords, groups = _sample_coords(draws), {}
    sizes = {name: len(values) for name, values in coords.items()}
    # What each predictive group is simulated from.
    own = "prior" if solution.prior_only else "posterior"
    sources: dict[str, Callable[[], Array]] = {own: partial(np.asarray, draws.points)}

    # Draws that were made elsewhere may rest on any prior.
    if not solution.prior_only and solution.sampler != "supplied":
        joint = lazy_variable(sizes, partial(_log_prior, spec, draws.points))
        groups["log_prior"] = xr.Dataset({"joint": joint}, coords)
        if (prior := _PriorDraws(solution)).is_proper:
            groups["prior"], sources["prior"] = prior.like(tree["posterior"].dataset), prior.points

    if not solution.prior_only and _has_independent_rows(spec):
        rows = _Observations.by_row(spec)
        pointwise = partial(_log_likelihood, spec, draws.points)
        groups["log_likelihood"] = rows.by_draw(coords, pointwise, float)

    if (seen := _Observations.comparable(spec)) is not None:
        if not solution.prior_only:
            groups |= seen.groups
        for name, points in sources.items():
            seed = solution.random_seed, 4, int(name == "prior")
            simulate = partial(seen.simulated, points, seed)
            groups[f"{name}_predictive"] = seen.by_draw(coords, simulate, seen.values.dtype)

    for name, group in groups.items():
        tree[name] = group
    return tree


def _has_independent_rows(spec: ModelSpec) -> bool:
    """Whether the likelihood is a product over rows whose covariates are known."""
    return spec.sampling.are_independent_people and spec.imputations is None


def _sample_coords(draws: Draws) -> dict[str, Array]:
    return dict(zip(_SAMPLE, map(np.arange, draws.by_chain.shape), strict=False))


def _parameters(spec: ModelSpec, draws: Draws) -> xr.Dataset:
    design, names = spec.design, spec.data.variable_names
    size, held = len(design.names), draws.by_chain
    reported = draws.map(spec.data.reported).by_chain
    variables: dict[str, Any] = {"coef": ((*_SAMPLE, "term"), reported[..., :size])}
    coords: dict[str, Any] = {**_sample_coords(draws), "term": design.names}
    for place, name in enumerate(names.scalars, size):
        variables[name] = (_SAMPLE, reported[..., place])
    terms = zip(design.groups, design.layout.terms, names.dimensions, names.effects, strict=True)
    for group, term, dimension, columns in terms:
        coords[dimension] = list(group.levels)
        for name, places in zip(columns, term.effects, strict=True):
            variables[name] = ((*_SAMPLE, dimension), held[..., places])
    return xr.Dataset(variables, coords)


def _log_likelihood(spec: ModelSpec, points: Array, draws: Array, rows: Array) -> Array:
    chosen, values = points[draws], np.empty((len(draws), len(rows)))
    for block in slices(len(rows), BLOCK_CELLS // len(draws)):
        values[:, block] = spec.data.pointwise_log_likelihood(chosen, rows[block])
    return values


def _log_prior(spec: ModelSpec, points: Array, draws: Array) -> Array:
    """Of the priors as they were stated, without the Jacobians of the samplers' coordinates."""
    theta = spec.scaling.theta(points[draws])
    twice, once = (s.combinations.joint.log_density(theta) for s in (spec.tempered(2, 1), spec))
    return twice - once


@dataclass(frozen=True, eq=False)
class _PriorDraws:
    """Those of `sample_prior` with the fit's seed, made when first needed."""

    solution: PosteriorSample

    @property
    def is_proper(self) -> bool:
        spec = self.solution.spec
        with numerical_work():
            if not spec.combinations.joint.flat.any():
                return True
            posterior = spec.log_posterior(self.solution.extra_rows)
            unseen = replace(posterior, likelihood=posterior.likelihood.without_outcomes())
            try:
                unseen.require_proper(spec.design.names)
            except BayesbinError:
                return False
        return True

    @cached_property
    def _draws(self) -> Draws:
        solution = self.solution
        settings = replace(solution.run.settings, sampler="auto")
        prior = PosteriorSample.of(solution.spec, settings, solution.extra_rows, prior_only=True)
        for caution in prior.cautions:
            warn(f"For the prior: {caution}")
        return prior.coefficients

    def points(self) -> Array:
        return self._draws.points

    def like(self, posterior: xr.Dataset) -> xr.Dataset:
        variables = {
            name: lazy_variable(dict(values.sizes), partial(self._values, name))
            for name, values in posterior.data_vars.items()
        }
        return xr.Dataset(variables, posterior.coords)

    def _values(self, name: Any, draws: Array, *places: Array) -> Array:
        values = _parameters(self.solution.spec, self._draws)[name].values
        return values.reshape(-1, *values.shape[2:])[np.ix_(draws, *places)]


@dataclass(frozen=True, eq=False)
class _Observations:
    """The entries along `obs`."""

    spec: ModelSpec
    row: Array  # of each, among the rows used
    events: Array
    people: Array

    @classmethod
    def by_row(cls, spec: ModelSpec) -> "_Observations":
        frame = spec.frame
        return cls(spec, np.arange(len(frame.people)), frame.events, frame.people)

    @classmethod
    def comparable(cls, spec: ModelSpec) -> "_Observations | None":
        """Those that simulated data can be set beside, if any can."""
        frame = spec.frame
        if not _has_independent_rows(spec) or spec.sampling.by_outcome:
            return None
        if spec.weights is None:
            return cls.by_row(spec)
        # The people of such a row are together because they had one outcome, which no replicate of
        # the row would repeat.
        repeats = pick(frame.table, spec.weights).iloc[frame.used].to_numpy(float)
        if repeats.sum() > _MOST_REPEATS:
            return None
        row = np.repeat(np.arange(len(repeats)), np.rint(repeats).astype(int))
        return cls(spec, row, (frame.events / repeats)[row], (frame.people / repeats)[row])

    @property
    def values(self) -> Array:
        return self.spec.family.observations(self.events, self.people)

    @property
    def _coords(self) -> dict[str, Array]:
        return {"obs": self.spec.frame.used[self.row]}

    @property
    def groups(self) -> dict[str, xr.Dataset]:
        outcome, people = self.spec.data.outcome_name, np.rint(self.people).astype(int)
        return {
            "observed_data": xr.Dataset({outcome: ("obs", self.values)}, self._coords),
            "constant_data": xr.Dataset({"people": ("obs", people)}, self._coords),
        }

    def by_draw(self, sample: dict[str, Array], compute: Callable, dtype: Any) -> xr.Dataset:
        coords = sample | self._coords
        variable = lazy_variable({n: len(values) for n, values in coords.items()}, compute, dtype)
        return xr.Dataset({self.spec.data.outcome_name: variable}, coords)

    def simulated(
        self, source: Callable[[], Array], seed: tuple[int, ...], draws: Array, places: Array
    ) -> Array:
        data, points = self.spec.data, source()
        values = np.empty((len(draws), len(places)), self.values.dtype)
        for down, across in product(_tiles(draws, _TILE_DRAWS), _tiles(places, _TILE_OBSERVATIONS)):
            some, people = points[down.span], np.rint(self.people[across.span]).astype(int)
            rng = np.random.default_rng([*seed, down.span.start, across.span.start])
            eta = data.rows[self.row[across.span]].eta(some)
            totals = simulated_totals(data.likelihood.family_at(some), eta, people, rng)
            values[np.ix_(down.asked, across.asked)] = totals[np.ix_(down.own, across.own)]
        return values


@dataclass(frozen=True, eq=False)
class _Tile:
    span: slice
    asked: Array  # the places, among those asked for, that lie in it
    own: Array  # and where in it they lie


def _tiles(places: Array, size: int) -> list[_Tile]:
    found = []
    for start in np.unique(places // size) * size:
        asked = np.flatnonzero((places >= start) & (places < start + size))
        found.append(_Tile(slice(start, start + size), asked, places[asked] - start))
    return found
