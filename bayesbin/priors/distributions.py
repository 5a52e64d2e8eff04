"""Prior distributions for single coefficients, with PyMC's argument names."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from math import hypot, lgamma, log, pi
from typing import Any

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.errors import BayesbinError, finite_number


@dataclass(frozen=True, repr=False)
class Prior(ABC):
    """The base of the prior distributions, such as `Normal` and `StudentT`.

    Give them to a model in `priors=`, by coefficient or by term. A prior that you give is on the
    link's scale and in the data's units, and is never rescaled.

    Examples
    --------
    >>> import bayesbin as bb
    >>> priors = {"rx": bb.Normal(0, 0.5)}
    >>> bb.logistic("outcome ~ rx", bb.load_data("indo_rct"), priors=priors).priors["rx"]
    Normal(mu=0, sigma=0.5)
    """

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value:.4g}" for name, value in self.parameters().items())
        return f"{type(self).__name__}({shown})"

    def parameters(self) -> dict[str, Any]:
        """The distribution's arguments, by name.

        :meta private:
        """
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def proper(self) -> bool:
        """Whether the density has a finite area, as all but `Flat` do."""
        return True

    @property
    def mixture(self) -> "Mixture | None":
        """The mixture that this prior is, or is made from.

        :meta private:
        """
        return None

    def standard(self) -> tuple["Prior", float, float]:
        """A shape, a location and a scale. Priors of one shape share their compiled code.

        :meta private:
        """
        return self, 0.0, 1.0

    def rivals(self) -> tuple["Prior", ...]:
        """Stand-ins under which to seek each mode that this prior could give a posterior.

        :meta private:
        """
        return ()

    def affine(self, times: float, plus: float = 0.0) -> "Prior":
        """The distribution of `times * x + plus`. For the priors that a coefficient can have.

        :meta private:
        """
        return self

    def widened(self, factor: float) -> "Prior":
        """With its scale multiplied, about the same centre.

        :meta private:
        """
        return self.affine(factor, (1 - factor) * self.standard()[1])

    def blurred(self, sd: float) -> "Prior":
        """With independent normal noise added: exactly, if it is normal or a mixture of those.

        :meta private:
        """
        scale = self.standard()[2]
        return self.widened(hypot(scale, sd) / scale)

    @abstractmethod
    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """The log density at `x`, in NumPy or as a symbolic graph.

        :meta private:
        """

    def log_jacobian(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """The part of `log_density` that comes of a change of scale. The rest is the kernel.

        Modes are those of the kernel, and a power acts on it alone.

        :meta private:
        """
        return 0

    def jacobian_gradient(self, x: Array) -> Array:
        """The gradient of `log_jacobian`.

        :meta private:
        """
        return np.zeros(())

    @abstractmethod
    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """The kernel's gradient, and a curvature that is never negative, for Newton steps.

        :meta private:
        """

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Independent draws from the distribution.

        :meta private:
        """


@dataclass(frozen=True, repr=False)
class _LocationScale(Prior):
    """Subclasses name their location and scale last, and describe the standard distribution."""

    def __post_init__(self) -> None:
        location = list(self.parameters())[-2]
        for name, value in self.parameters().items():
            label = f"{type(self).__name__}'s {name}"
            object.__setattr__(self, name, finite_number(label, value, positive=name != location))

    @cached_property
    def _placement(self) -> tuple[float, float]:
        *_, location, scale = self.parameters().values()
        return location, scale

    @cached_property
    def _shape(self) -> Prior:
        *_, location, scale = self.parameters()
        return replace(self, **{location: 0.0, scale: 1.0})

    def standard(self) -> tuple[Prior, float, float]:
        return self._shape, *self._placement

    def affine(self, times: float, plus: float = 0.0) -> Prior:
        if (times, plus) == (1, 0):
            return self
        (*_, location, scale), (centre, width) = self.parameters(), self._placement
        return replace(self, **{location: times * centre + plus + 0.0, scale: abs(times) * width})

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        location, scale = self._placement
        return self._log_density((x - location) / scale, xp) - log(scale)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        location, scale = self._placement
        precision = self._precision((x - location) / scale) / scale**2
        return precision * (location - x), precision

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        location, scale = self._placement
        return location + scale * self._draw(rng, size)

    @abstractmethod
    def _log_density(self, z: Tensor, xp: Namespace) -> Tensor: ...

    @abstractmethod
    def _precision(self, z: Array) -> Array:
        """That of the normal distribution that has the same gradient at z."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, size: int) -> Array: ...


@dataclass(frozen=True, repr=False)
class Normal(_LocationScale):
    """A normal prior.

    About 95% of it lies within two standard deviations of the mean.

    Parameters
    ----------
    mu : float, default 0.0
        The mean.
    sigma : float, default 1.0
        The standard deviation, above 0.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.Normal(0, 0.5)
    Normal(mu=0, sigma=0.5)
    """

    mu: float = 0.0
    sigma: float = 1.0

    def _log_density(self, z: Tensor, xp: Namespace) -> Tensor:
        return -(z**2 + log(2 * pi)) / 2

    def _precision(self, z: Array) -> Array:
        return np.ones_like(z)

    def _draw(self, rng: np.random.Generator, size: int) -> Array:
        return rng.standard_normal(size)


@dataclass(frozen=True, repr=False)
class _HeavyTailed(_LocationScale):
    @cached_property
    def _nu(self) -> float:
        return self.parameters().get("nu", 1.0)

    def rivals(self) -> tuple[Prior, ...]:
        # In conflict with the data, one mode stays at the prior's peak and one follows the data.
        location, scale = self._placement
        return Normal(location, 1000 * scale), Normal(location, scale)

    def _log_density(self, z: Tensor, xp: Namespace) -> Tensor:
        nu = self._nu
        constant = lgamma((nu + 1) / 2) - lgamma(nu / 2) - log(nu * pi) / 2
        return constant - (nu + 1) / 2 * xp.log1p(z**2 / nu)

    def _precision(self, z: Array) -> Array:
        return (self._nu + 1) / (self._nu + z**2)

    def _draw(self, rng: np.random.Generator, size: int) -> Array:
        return rng.standard_t(self._nu, size)


@dataclass(frozen=True, repr=False)
class StudentT(_HeavyTailed):
    """A Student t prior, whose heavy tails let surprising data overrule it.

    Parameters
    ----------
    nu : float
        The degrees of freedom, above 0. Fewer give heavier tails.
    mu : float, default 0.0
        The centre.
    sigma : float, default 1.0
        The scale, above 0.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.StudentT(3, 0, 2.5)
    StudentT(nu=3, mu=0, sigma=2.5)
    """

    nu: float
    mu: float = 0.0
    sigma: float = 1.0


@dataclass(frozen=True, repr=False)
class Cauchy(_HeavyTailed):
    """A Cauchy prior: a Student t with one degree of freedom, and so very heavy tails.

    Parameters
    ----------
    alpha : float, default 0.0
        The centre.
    beta : float, default 1.0
        The scale, above 0. Half of the prior lies within it of the centre.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.Cauchy(0, 2.5)
    Cauchy(alpha=0, beta=2.5)
    """

    alpha: float = 0.0
    beta: float = 1.0


@dataclass(frozen=True, repr=False)
class Laplace(_LocationScale):
    """A double-exponential prior, which has a sharp peak at its centre.

    Parameters
    ----------
    mu : float, default 0.0
        The centre.
    b : float, default 1.0
        The scale, above 0: the mean distance from the centre.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.Laplace(0, 1)
    Laplace(mu=0, b=1)
    """

    mu: float = 0.0
    b: float = 1.0

    def _log_density(self, z: Tensor, xp: Namespace) -> Tensor:
        return -xp.abs(z) - log(2)

    def _precision(self, z: Array) -> Array:
        # Rounding the cusp keeps the curvature near that of the distribution as a whole.
        return 1 / np.sqrt(z**2 + 1)

    def _draw(self, rng: np.random.Generator, size: int) -> Array:
        return rng.laplace(size=size)


@dataclass(frozen=True, repr=False)
class HalfNormal(Prior):
    """A prior for a standard deviation: the positive half of a normal distribution.

    Parameters
    ----------
    sigma : float, default 1.0
        The scale of that normal distribution, above 0.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.HalfNormal(0.5)
    HalfNormal(sigma=0.5)
    """

    sigma: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "sigma", finite_number("HalfNormal's sigma", self.sigma, positive=True)
        )

    def standard(self) -> tuple[Prior, float, float]:
        return HalfNormal(), 0.0, self.sigma

    def widened(self, factor: float) -> Prior:
        return HalfNormal(self.sigma * factor)

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return Normal(0, self.sigma).log_density(x, xp) + log(2)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        return Normal(0, self.sigma).derivatives(x)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        return np.abs(rng.normal(0, self.sigma, size))


@dataclass(frozen=True, repr=False)
class Exponential(Prior):
    """An exponential prior, for a standard deviation.

    Parameters
    ----------
    lam : float, default 1.0
        The rate, above 0. The mean is 1 / `lam`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.Exponential(2)
    Exponential(lam=2)
    """

    lam: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "lam", finite_number("Exponential's lam", self.lam, positive=True))

    def standard(self) -> tuple[Prior, float, float]:
        return Exponential(), 0.0, 1 / self.lam

    def widened(self, factor: float) -> Prior:
        return Exponential(self.lam / factor)

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return log(self.lam) - self.lam * x

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        return np.full_like(x, -self.lam), np.zeros_like(x)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        return rng.exponential(1 / self.lam, size)


@dataclass(frozen=True, repr=False)
class Beta(Prior):
    """A prior for a risk, to give for "risk0" or "risk1" in `priors=`.

    It says as much as `alpha` people with the outcome and `beta` without. With one on each of two
    arms and no covariates, the posterior is the conjugate one under every link.

    Parameters
    ----------
    alpha, beta : float, default 1.0
        The shapes, above 0. The mean is `alpha / (alpha + beta)`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> priors = {"risk0": bb.Beta(11, 32)}
    >>> model = bb.logistic("outcome ~ rx", bb.load_data("indo_rct"), priors=priors)
    >>> "worth about 43 people" in str(model)
    True
    """

    alpha: float = 1.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        for name, value in self.parameters().items():
            object.__setattr__(self, name, finite_number(f"Beta's {name}", value, positive=True))

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        constant = float(special.betaln(self.alpha, self.beta))
        return (self.alpha - 1) * xp.log(x) + (self.beta - 1) * xp.log1p(-x) - constant

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        gradient = (self.alpha - 1) / x - (self.beta - 1) / (1 - x)
        return gradient, self.alpha / x**2 + self.beta / (1 - x) ** 2

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        return rng.beta(self.alpha, self.beta, size)


@dataclass(frozen=True, repr=False)
class Flat(Prior):
    """A prior with the same density everywhere.

    It is refused where it would leave the posterior improper, as under separation.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.Flat()
    Flat()
    """

    @property
    def proper(self) -> bool:
        return False

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return 0 * x

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        return np.zeros_like(x), np.zeros_like(x)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        raise BayesbinError("A flat prior cannot be drawn from. Give a proper prior instead.")


@dataclass(frozen=True, repr=False)
class Mixture(Prior):
    """A mixture of proper priors.

    Mixing a wide prior into a narrow one lets data that contradict the narrow one overrule it.

    Parameters
    ----------
    weights : sequence of float
        The probability of each component. They sum to 1.
    components : sequence of Prior
        The priors that are mixed. None may be `Flat`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.Mixture([0.8, 0.2], [bb.Normal(-0.7, 0.1), bb.Normal(0, 1.5)])
    Mixture([0.8, 0.2], [Normal(mu=-0.7, sigma=0.1), Normal(mu=0, sigma=1.5)])
    """

    weights: Sequence[float]
    components: Sequence[Prior]

    def __post_init__(self) -> None:
        if not (np.iterable(self.weights) and np.iterable(self.components)):
            raise BayesbinError("Mixture takes a list of weights and a list of priors.")
        weights = [finite_number("A Mixture's weight", weight) for weight in self.weights]
        components = list(self.components)
        if not all(isinstance(part, Prior) and part.proper for part in components):
            raise BayesbinError("A Mixture's components must be proper priors, such as Normal.")
        if len(weights) != len(components) or abs(sum(weights) - 1) > 1e-6 or min(weights) < 0:
            raise BayesbinError(
                "A Mixture needs one weight for each component, none negative, that sum to 1. "
                f"It has {len(components)} components and the weights {weights}."
            )
        used = [index for index, weight in enumerate(weights) if weight > 0]
        object.__setattr__(self, "weights", tuple(weights[index] for index in used))
        object.__setattr__(self, "components", tuple(components[index] for index in used))

    def __repr__(self) -> str:
        weights = ", ".join(f"{weight:.4g}" for weight in self.weights)
        return f"Mixture([{weights}], {list(self.components)})"

    @property
    def mixture(self) -> "Mixture":
        return self

    def rivals(self) -> tuple[Prior, ...]:
        return tuple(rival for part in self.components for rival in part.rivals() or (part,))

    def affine(self, times: float, plus: float = 0.0) -> Prior:
        return Mixture(self.weights, [part.affine(times, plus) for part in self.components])

    def blurred(self, sd: float) -> Prior:
        return Mixture(self.weights, [part.blurred(sd) for part in self.components])

    def _summands(self, x: Tensor, xp: Namespace) -> list[Tensor]:
        pairs = zip(self.weights, self.components, strict=True)
        return [log(weight) + part.log_density(x, xp) for weight, part in pairs]

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return reduce(xp.logaddexp, self._summands(x, xp))

    def log_jacobian(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return self.components[0].log_jacobian(x, xp)  # they are all on one scale

    def jacobian_gradient(self, x: Array) -> Array:
        return self.components[0].jacobian_gradient(x)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        shares = special.softmax(self._summands(x, NUMPY), axis=0)
        gradients, curvatures = zip(*(part.derivatives(x) for part in self.components), strict=True)
        return (shares * gradients).sum(axis=0), (shares * curvatures).sum(axis=0)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        chosen = rng.choice(len(self.weights), size, p=np.divide(self.weights, sum(self.weights)))
        return np.array([part.draw(rng, size) for part in self.components])[chosen, np.arange(size)]


def parts_of(prior: Prior) -> list[tuple[float, Any]]:
    """The weights and the components of a mixture, however nested, or else the prior alone."""
    if not isinstance(prior, Mixture):
        return [(1.0, prior)]
    pairs = zip(prior.weights, prior.components, strict=True)
    return [(outer * inner, part) for outer, some in pairs for inner, part in parts_of(some)]


def mixture_of(parts: list[tuple[float, Any]]) -> Prior:
    return parts[0][1] if len(parts) == 1 else Mixture(*zip(*parts, strict=True))


def is_made_of(prior: object, kind: type) -> bool:
    return isinstance(prior, Prior) and all(isinstance(p, kind) for _, p in parts_of(prior))


@dataclass(frozen=True, repr=False)
class Powered(Prior):
    """Another prior's density raised to a power, for power-scaling."""

    base: Prior
    power: float

    def __repr__(self) -> str:
        return f"{self.base} to the power {self.power:g}"

    def standard(self) -> tuple[Prior, float, float]:
        shape, location, scale = self.base.standard()
        return Powered(shape, self.power), location, scale

    @property
    def mixture(self) -> Mixture | None:
        return self.base.mixture

    def rivals(self) -> tuple[Prior, ...]:
        return tuple(Powered(rival, self.power) for rival in self.base.rivals())

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        unpowered = (1 - self.power) * self.log_jacobian(x, xp)
        return self.power * self.base.log_density(x, xp) + unpowered

    def log_jacobian(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return self.base.log_jacobian(x, xp)

    def jacobian_gradient(self, x: Array) -> Array:
        return self.base.jacobian_gradient(x)

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        gradient, curvature = self.base.derivatives(x)
        return self.power * gradient, self.power * curvature

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        raise BayesbinError("A power-scaled prior cannot be drawn from. Use the original model.")


# Those that users give, by the names that saved fits and the command line know them by.
PRIORS: dict[str, type[Prior]] = {
    kind.__name__: kind
    for kind in (Normal, StudentT, Cauchy, Laplace, Flat, HalfNormal, Exponential, Beta, Mixture)
}
