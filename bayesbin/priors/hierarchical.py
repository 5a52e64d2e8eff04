"""Priors whose scale is learnt from the coefficients that share it, and those scales' own prior."""

from dataclasses import asdict, dataclass
from math import inf

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.errors import BayesbinError, finite_number

_NARROWEST, _WIDEST = 0.001, 100  # the samplers' range of scales reaches far beyond both


@dataclass(frozen=True, repr=False)
class HierarchicalPrior:
    def __repr__(self) -> str:
        shown = (f"{name}={x:.4g}" for name, x in asdict(self).items() if x is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _require_scale(self, name: str) -> None:
        label = f"{type(self).__name__}'s {name}"
        value = finite_number(label, getattr(self, name), positive=True)
        if not _NARROWEST <= value <= _WIDEST:
            raise BayesbinError(f"{label} must be from {_NARROWEST} to {_WIDEST}, not {value:g}.")
        object.__setattr__(self, name, value)


@dataclass(frozen=True, repr=False)
class Shrinkage(HierarchicalPrior):
    """A normal prior for a term's coefficients, centred on 0, whose SD is learnt from them.

    Give it to a term in `priors=`, or to a tuple of terms that are to share the SD. The SD is that
    of a contrast: between two levels, or across two SDs of a continuous column. So reference
    levels and units do not matter. Shrinking an interaction leaves the average effects wide.

    Parameters
    ----------
    scale : float, default 1.0
        The SD's own prior is `HalfNormal(scale)`. It is on the link's scale or, for a Gaussian
        outcome, in SDs of the outcome.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial, priors = bb.load_data("indo_rct"), {"rx:factor(site)": bb.Shrinkage()}
    >>> model = bb.logistic("outcome ~ rx * factor(site)", trial, priors=priors)
    >>> set(model.given_priors.values())
    {Shrinkage(scale=1)}
    """

    scale: float = 1.0

    def __post_init__(self) -> None:
        self._require_scale("scale")


@dataclass(frozen=True, repr=False)
class Horseshoe(HierarchicalPrior):
    """The regularised horseshoe of Piironen and Vehtari, for many terms of which few matter.

    Give it to a tuple of terms in `priors=`. They share a global scale, and each has a local one,
    which a factor's levels share. Both are half-Cauchy. Contrasts are sized as for `Shrinkage`.

    Or give it to one term with several coefficients, such as ``"a:site"``. Then each level's
    contrast with the most typical level has a local scale.

    Parameters
    ----------
    nonzero : float, optional
        A guess at how many of the terms, or of one term's contrasts, matter. It sets the global
        scale's prior. By default a tenth of them, and at least 1.
    slab : float, default 2.5
        The SD of the normal prior that is left on a term that escapes shrinkage. It is on the
        link's scale or, for a Gaussian outcome, in SDs of the outcome.

    Examples
    --------
    >>> import bayesbin as bb
    >>> priors = {("age", "risk", "male"): bb.Horseshoe(nonzero=1)}
    >>> trial = bb.load_data("indo_rct")
    >>> bb.logistic("outcome ~ rx + age + risk + male", trial, priors=priors).priors["age"]
    Horseshoe(nonzero=1, slab=2.5)
    """

    nonzero: float | None = None
    slab: float = 2.5

    def __post_init__(self) -> None:
        self._require_scale("slab")
        if self.nonzero is not None:
            count = finite_number("Horseshoe's nonzero", self.nonzero, positive=True)
            object.__setattr__(self, "nonzero", count)


HIERARCHICAL = {kind.__name__: kind for kind in (Shrinkage, Horseshoe)}


@dataclass(frozen=True)
class ScalePrior:
    """Of one block's scale: half-normal or, under a horseshoe, half-Cauchy times a global scale."""

    width: float  # of the half-normal, or of the global scale's own half-Cauchy
    horseshoe: int | None = None  # which global scale
    slab: float = inf  # the block's precision is that of its scale plus that of the slab

    @property
    def sd(self) -> float:
        """Of a combination, over all the values of its scale."""
        if self.horseshoe is None:
            return self.width
        # The log of a product of two half-Cauchy variables has a density like x / sinh(x).
        x = np.linspace(-40, 40, 400)
        variance = 1 / (np.exp(-2 * x) / self.width**2 + self.slab**-2)
        return float(np.sqrt(np.average(variance, weights=x / np.sinh(x))))


@dataclass(frozen=True)
class Hyperprior:
    """Of all the learnt scales. Their logs run over the blocks, then over the global scales."""

    of_blocks: tuple[ScalePrior, ...] = ()

    @property
    def horseshoes(self) -> list[list[int]]:
        """The blocks under each global scale."""
        found: dict[int, list[int]] = {}
        for block, prior in enumerate(self.of_blocks):
            if prior.horseshoe is not None:
                found.setdefault(prior.horseshoe, []).append(block)
        return list(found.values())

    @property
    def size(self) -> int:
        return len(self.of_blocks) + len(self.horseshoes)

    @property
    def widths(self) -> Array:
        firsts = [self.of_blocks[blocks[0]] for blocks in self.horseshoes]
        return np.array([prior.width for prior in (*self.of_blocks, *firsts)])

    @property
    def floors(self) -> Array:
        """Each block's least precision."""
        return np.array([prior.slab**-2 for prior in self.of_blocks])

    def log_density(self, log_scales: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """Up to a constant."""
        total, widths = 0, np.log(self.widths)
        if plain := [j for j, prior in enumerate(self.of_blocks) if prior.horseshoe is None]:
            total += log_half_normal(log_scales[..., plain] - widths[plain], xp).sum(axis=-1)
        for j, blocks in enumerate(self.horseshoes, len(self.of_blocks)):
            local = log_scales[..., blocks] - log_scales[..., j : j + 1]
            total += log_half_cauchy(local, xp).sum(axis=-1)
            total += log_half_cauchy(log_scales[..., j] - widths[j], xp)
        return total

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Each block's SD, by draw."""
        scales = rng.standard_normal((len(self.of_blocks), size)).T
        for blocks in self.horseshoes:
            shared = rng.standard_cauchy((size, 1))
            scales[:, blocks] = shared * rng.standard_cauchy((size, len(blocks)))
        return ((scales * self.widths[: len(self.of_blocks)]) ** -2 + self.floors) ** -0.5


def log_half_normal(x: Tensor, xp: Namespace = NUMPY) -> Tensor:
    """The log density of the log of a standard half-normal variable, up to a constant."""
    return x - xp.exp(2 * x) / 2


def log_half_cauchy(x: Tensor, xp: Namespace = NUMPY) -> Tensor:
    """The same for a standard half-Cauchy variable."""
    return x - xp.softplus(2 * x)
