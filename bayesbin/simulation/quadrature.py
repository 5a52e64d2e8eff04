"""Posteriors of two arms' risks, integrated on a grid, so that no Monte Carlo noise blurs a rule.

Tables with nearly the same counts share a grid, on which the prior and the rule are worked out
once. The trapezoid rule converges very quickly on smooth functions, so the nodes follow a smooth
map, and a rule's edge is a smooth step. Every second node gives a coarser answer to check against.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.uncertainty import WeightedDraws
from bayesbin.links import Link
from bayesbin.model import ModelSpec
from bayesbin.priors.beta import parts_of
from bayesbin.priors.joint import JointPrior
from bayesbin.simulation.frames import Frame, Ridges, frame_for
from bayesbin.simulation.rule import is_inside

type Pair = tuple[int, int]  # a count in the reference arm, and in the other
type Span = tuple[float, float]
type Asked = Mapping[str, list[Span]]  # for a measure or a coefficient, the probabilities wanted

_TILE = 3  # standard errors of a count
_SPACING = 0.25  # of the nodes, in posterior standard deviations
_PEAK_STEP, _PILOT_STEP = 0.2, 0.45  # by which gaps grow away from a peak, on the log scale
_MOST_PILOTS = 12
_FAR = 1e6
_TAIL = 1e-6  # of the posterior, left beyond the grid
_LEAST_RISK = 1e-14  # nearer a boundary than this, the coefficients have lost its digits
_BANDWIDTH = 0.65  # of a rule's edge, in cells
_AGREEMENT = 0.0015  # with the coarser answer, which errs at least four times as much
_MOST_NODES = 500_000
_BINS = 256
_PLASTIC = 1.324717957244746  # whose powers spread points evenly over a square


@dataclass(frozen=True, eq=False)
class Integrated(WeightedDraws):
    """A quantity's posterior as a fine histogram, with the probabilities that were asked for."""

    shares: dict[Span, float] = field(kw_only=True)

    def probability(self, low: float, high: float) -> Array:
        return np.array([self.shares[low, high]])


class _Peak(NamedTuple):
    """A place that needs nodes: `step` times `width` apart there, and ever further apart beyond."""

    centre: float
    width: float
    step: float


class Axis(NamedTuple):
    peaks: list[_Peak]
    low: float = -_FAR
    high: float = _FAR

    def _count(self, x: Array) -> Array:
        return np.sum([np.arcsinh((x - c) / w) / step for c, w, step in self.peaks], axis=0)

    def _density(self, x: Array) -> Array:
        return np.sum([1 / (np.hypot(x - c, w) * step) for c, w, step in self.peaks], axis=0)

    @property
    def length(self) -> int:
        """In gaps between nodes."""
        return 2 * ceil(np.ptp(self._count(np.array([self.low, self.high]))) / 2)

    def nodes(self, fineness: int) -> tuple[Array, Array]:
        """Their places and their weights."""
        first, last = self._count(np.array([self.low, self.high]))
        counts = np.linspace(first, last, fineness * self.length + 1)
        reach = np.sinh(np.linspace(-40, 40, 801))
        guide = np.sort(np.concatenate([c + w * reach for c, w, _ in self.peaks]))
        x = np.interp(counts, self._count(guide), guide)
        for _ in range(2):
            x -= (self._count(x) - counts) / self._density(x)
        return x, 1 / self._density(x)


class GridLayout(NamedTuple):
    frame: Frame
    axes: list[Axis]


@dataclass(frozen=True, eq=False)
class TwoArms:
    """The posteriors of all tables with these arms and this prior."""

    link: Link
    prior: JointPrior
    people: Pair
    to_theta: Array  # from the arms' linear predictors
    to_coefficient: dict[str, Array]  # likewise

    @classmethod
    def of(cls, spec: ModelSpec, rows: Array, people: Pair) -> "TwoArms":
        """`rows` are the arms' rows of the design."""
        inverse = np.linalg.inv(rows)
        to_coefficient = dict(zip(spec.design.names, inverse, strict=True))
        to_theta = spec.scaling.theta(inverse.T).T
        return cls(spec.family.link, spec.log_posterior().prior, people, to_theta, to_coefficient)

    @staticmethod
    def can_integrate(spec: ModelSpec) -> bool:
        """Whether two rows of this model would settle all its parameters."""
        design = spec.design
        is_plain = not (design.groups or design.formula.offsets or spec.combinations.blocks)
        return is_plain and len(design.names) == 2 and spec.likelihood_power == 1

    def tile(self, events: Pair) -> tuple[Pair, ...]:
        """The corners of the block of tables that share a grid with this one."""
        first, second = map(_run_of_counts, events, self.people)
        return tuple(product(first, second))

    def risks(self, events: Pair) -> tuple[Array, Array] | None:
        """The arms' risks at each node of one table's posterior, and the nodes' masses."""
        if (layout := self.layout((events,))) is None:
            return None
        grid = RiskGrid(self, layout, 2, {})
        masses = grid.masses(events)
        risks = np.nan_to_num(np.exp(grid.log_p)).clip(0, 1).reshape(2, -1)
        return (risks, masses) if masses @ grid.edge < _AGREEMENT else None

    def _ridges(self, errors: Array) -> list[Ridges]:
        """For each of the two priors. `errors` are the data's, on the arms' linear predictors."""
        prior, found = self.prior, []
        for j, row in enumerate(prior.matrix @ self.to_theta):
            shape, at, unit = prior.shapes[j], prior.location[j], prior.scale[j]
            parts = [part.standard()[1:] for _, part in parts_of(shape.mixture or shape)]
            widest = shape.proper * np.minimum(1.5 * np.hypot(*row * errors), np.abs(row).max())
            placed = [(at + unit * centre, abs(unit) * scale) for centre, scale in parts]
            found.append(Ridges(row, [part for part in placed if part[1] < widest]))
        return found

    def layout(self, tables: tuple[Pair, ...]) -> GridLayout | None:
        """One that holds the tables' posteriors. None if one has no end, as an improper one."""
        events, people = np.mean(tables, axis=0) + 0.5, np.add(self.people, 1.0)
        risks = events / people
        errors = np.diag(risks * (1 - risks) / np.sqrt(4 * events * (1 - risks) + 4))
        ridges = self._ridges(
            np.ptp(self.link.apply(risks + np.array([-errors, errors])), axis=0).diagonal()
        )
        frame = frame_for(self.link, ridges)
        centres = frame.place(risks)
        moves = [frame.place(risks + error) - centres for error in (*errors, *-errors)]
        widths = np.sqrt(2) * np.linalg.norm(moves, axis=0)

        def axis(j: int, bulk: _Peak, width: float, *ends: float) -> Axis:
            narrow = [part for part in frame.along(j, ridges) if part[1] < width]
            return Axis([bulk, *(_Peak(*part, _PEAK_STEP) for part in narrow)], *ends)

        for _ in range(_MOST_PILOTS):
            bulks = map(_Peak, centres, 1.5 * widths, [_PILOT_STEP] * 2)
            grid = RiskGrid(
                self, GridLayout(frame, list(map(axis, range(2), bulks, widths))), 1, {}
            )
            masses = np.array([grid.masses(table) for table in tables])
            if not (masses @ grid.edge < 0.01).all():
                return None
            masses = masses.reshape(len(tables), *grid.shape)
            found = [_extent(grid.nodes[j], masses.sum(axis=2 - j)) for j in range(2)]
            centres, spreads, narrowest, lows, highs = np.array(found).T
            if (narrowest > 0.55 * widths).all():
                bulks = map(_Peak, centres, 2 * spreads, _SPACING * narrowest / (2 * spreads))
                return GridLayout(frame, list(map(axis, range(2), bulks, narrowest, lows, highs)))
            if not ((widths := narrowest) > 0).all():
                break
        return None


@lru_cache(maxsize=4096)
def _run_of_counts(events: int, people: int) -> Pair:
    """The first and last count of its tile. An arm with one outcome has a long tail of its own."""
    if events in (0, people):
        return events, events
    # On the arcsine scale, a count has the same standard error at any risk.
    step = _TILE / (2 * people**0.5)
    place = np.arcsin((events / people) ** 0.5) // step + np.arange(2)
    first, after = np.ceil(people * np.sin(np.minimum(place * step, np.pi / 2)) ** 2)
    return min(max(int(first), 1), events), max(min(int(after), people) - 1, events)


def _extent(nodes: Array, masses: Array) -> tuple[float, ...]:
    """Of some posteriors on an axis: their centre, joint and least spread, and two ends."""
    reached = masses.cumsum(axis=1)
    edges = np.append(nodes[0], (nodes + np.append(nodes[1:], nodes[-1])) / 2)
    low, high = np.array([np.interp([0.05, 0.95], np.append(0, r), edges) for r in reached]).T
    first = max(int((reached.max(axis=0) > _TAIL).argmax()) - 1, 0)
    last = min(int((reached.min(axis=0) > 1 - _TAIL).argmax()) + 1, len(nodes) - 1)
    spreads = (high.max() - low.min()) / 3.29, (high - low).min() / 3.29
    return (high.max() + low.min()) / 2, *spreads, nodes[first], nodes[last]


class RiskGrid:
    def __init__(self, arms: TwoArms, layout: GridLayout, fineness: int, asked: Asked) -> None:
        self.arms, self.asked = arms, asked
        (a, a_gaps), (b, b_gaps) = (axis.nodes(fineness) for axis in layout.axes)
        self.nodes, self.shape, link = (a, b), (len(a), len(b)), arms.link
        self.etas, log_jacobian = layout.frame.etas(a[:, None], b[None, :])
        self.log_p, self.log_q = link.log_p(self.etas, NUMPY), link.log_q(self.etas, NUMPY)
        log_prior = arms.prior.log_density((arms.to_theta @ self.etas.reshape(2, -1)).T)
        height = log_prior.reshape(self.shape) + log_jacobian + np.log(np.outer(a_gaps, b_gaps))
        is_lost = ~np.isfinite(height + (self.log_p + self.log_q).sum(axis=0))
        if link.bounded:
            nearest = np.minimum(self.log_p, self.log_q) if link.is_linear else self.log_q
            is_lost |= nearest.min(axis=0) < np.log(_LEAST_RISK)
        terms = np.where(is_lost, 0, [*self.log_p, *self.log_q, height])
        terms[-1, is_lost] = -np.inf
        self._terms = terms.reshape(5, -1)
        beyond = np.ones(np.add(self.shape, 2), dtype=bool)
        beyond[1:-1, 1:-1] = is_lost
        edge = beyond[:-2, 1:-1] | beyond[2:, 1:-1] | beyond[1:-1, :-2] | beyond[1:-1, 2:]
        self.edge = fineness * edge.ravel()

    def masses(self, events: Pair) -> Array:
        spared = self.arms.people[0] - events[0], self.arms.people[1] - events[1]
        heights = np.array([*events, *spared, 1.0]) @ self._terms
        masses = np.exp(np.maximum(heights - heights.max(), -200))  # underflow is slow
        return masses / masses.sum()

    def _values(self, target: str) -> Array:
        """Of a coefficient or a measure, and of a ratio its log."""
        if target not in MEASURES:
            return np.tensordot(self.arms.to_coefficient[target], self.etas, 1)
        if (of_log_odds := MEASURES[target].log_of_log_odds) is not None:
            return of_log_odds(*(self.log_p - self.log_q))
        return MEASURES[target].of(*np.exp(self.log_p))

    def _below(self, target: str, limit: float) -> Array:
        """How much of each cell lies below a limit: on this grid, then on the coarser one."""
        measure = MEASURES.get(target)
        if measure is not None and limit == measure.null:
            # Every contrast has the sign of this one, which keeps its digits at any risk.
            gaps = self.etas[0] - self.etas[1]
        elif measure is None and np.isfinite(limit):
            gaps = limit - self._values(target)
        elif measure is not None and is_inside(measure, limit):
            gaps = measure.scale.apply(limit) - self._values(target)
        else:
            return np.full((2, self.edge.size), 1.0 * (limit > 0))
        z = gaps / (_BANDWIDTH * np.hypot(*np.gradient(gaps)))
        z = np.clip(np.nan_to_num(z, nan=0), -20, 20).ravel() / [[1], [2]]
        # The second term undoes the spread that smoothing adds, which leaves a fourth-order error.
        return special.ndtr(z) + z * np.exp(-(z**2) / 2) / np.sqrt(8 * np.pi)

    @cached_property
    def _sums(self) -> Array:
        """Rows to sum masses by: the edge, the coarser grid, then each probability on both."""
        is_coarse = np.zeros(self.shape)
        is_coarse[::2, ::2] = 4
        rows = [self.edge, is_coarse.ravel()]
        for target, spans in self.asked.items():
            for low, high in spans:
                fine, coarse = self._below(target, high) - self._below(target, low)
                rows += [fine, coarse * rows[1]]
        return np.array(rows)

    @cached_property
    def _histograms(self) -> dict[str, tuple[Array, Array]]:
        """For each target, the bin of each cell and the value of each bin."""
        found, cells = {}, np.arange(self.edge.size)
        # A cell stands at some point within itself, or a quantile would move in whole rows.
        within = (cells / [[_PLASTIC], [_PLASTIC**2]] % 1 - 0.5).reshape(2, *self.shape)
        for target in self.asked:
            values = self._values(target)
            values = (values + (within * np.gradient(values)).sum(axis=0)).ravel()
            values = np.clip(np.nan_to_num(values), -700, 700)
            bins = np.empty_like(cells)
            bins[values.argsort()] = cells * min(_BINS, len(cells)) // len(cells)
            means = np.bincount(bins, values) / np.bincount(bins)
            if target in MEASURES:
                means = MEASURES[target].scale.inverse(means, NUMPY)
            found[target] = bins, means[:, None]
        return found

    def posterior(self, events: Pair) -> dict[str, Integrated] | None:
        """Each target's, or None if this grid is too coarse or too small for the table."""
        masses = self.masses(events)
        at_edge, total, *sums = (self._sums @ masses).tolist()
        errors = [f - c / total for f, c in zip(sums[::2], sums[1::2], strict=True) if total]
        if not all(abs(x) < _AGREEMENT for x in (30 * at_edge, (total - 1) / 4, *errors)):
            return None
        shares = (min(max(share, 0.0), 1.0) for share in sums[::2])
        return {
            target: Integrated(
                values,
                weights=np.bincount(bins, masses),
                shares={span: next(shares) for span in self.asked[target]},
            )
            for target, (bins, values) in self._histograms.items()
        }


class Quadrature:
    """Integrates table after table, and keeps the grids that they share.

    A table's figures depend on nothing but its own tile, so not on which others came before.
    """

    _KEPT = 128

    def __init__(self, asked: Asked) -> None:
        self.asked = asked
        self._layouts: dict[tuple, GridLayout | None] = {}
        self._grids: dict[tuple, RiskGrid | None] = {}

    def posterior(self, arms: TwoArms, events: Pair) -> dict[str, Integrated] | None:
        """Each target's, or None if no grid settles them."""
        for grid in self._ever_finer(arms, events):
            if grid is not None and (found := grid.posterior(events)) is not None:
                return found
        return None

    def _ever_finer(self, arms: TwoArms, events: Pair) -> Iterator[RiskGrid | None]:
        if (shared := (arms, arms.tile(events))) not in self._layouts:
            self._layouts[shared] = arms.layout(shared[1])
        for fineness in (1, 2):
            key = *shared, fineness
            grid = self._grids.pop(key, None) or self._grid(arms, self._layouts[shared], fineness)
            self._grids[key] = grid
            if len(self._grids) > self._KEPT:
                del self._grids[next(iter(self._grids))]
            yield grid
        own = arms.layout((events,))
        yield from (self._grid(arms, own, fineness) for fineness in (2, 4, 8, 16))

    def _grid(self, arms: TwoArms, layout: GridLayout | None, fineness: int) -> RiskGrid | None:
        if layout is None or np.prod([a.length * fineness for a in layout.axes]) > _MOST_NODES:
            return None
        return RiskGrid(arms, layout, fineness, self.asked)
