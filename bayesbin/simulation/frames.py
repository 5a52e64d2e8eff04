"""Axes for a grid over two arms' risks.

A prior that is narrower than the likelihood is a ridge, which a grid resolves only if it runs along
an axis. Without one, the axes are the arms, along which the likelihood's long tails run.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.links import Link

type Part = tuple[float, float]  # a centre and a scale

_ARMS, _EFFECT = np.eye(2), np.array([-1.0, 1.0])


class Ridges(NamedTuple):
    """The narrow parts of a prior on one combination of the arms' linear predictors."""

    row: Array
    parts: list[Part]

    def on(self, row: Array) -> list[Part]:
        """In the units of another row, and none if that points elsewhere."""
        times = self.row @ row / (row @ row)
        if np.abs(self.row - times * row).max() > 1e-9 * np.abs(self.row).max():
            return []
        return [(centre / times, scale / abs(times)) for centre, scale in self.parts]


@dataclass(frozen=True, eq=False)
class Frame(ABC):
    link: Link

    @abstractmethod
    def etas(self, a: Array, b: Array) -> tuple[Array, Array]:
        """The arms' linear predictors at a column and a row of places, and the log Jacobian."""

    @abstractmethod
    def place(self, risks: Array) -> Array:
        """Roughly where on the axes these risks lie."""

    @abstractmethod
    def along(self, axis: int, ridges: list[Ridges]) -> list[Part]:
        """Roughly where ridges cross an axis, and their widths there."""


@dataclass(frozen=True, eq=False)
class _Linear(Frame):
    """Two combinations of the linear predictors. A bounded link's boundary cuts across them."""

    rows: Array

    def etas(self, a: Array, b: Array) -> tuple[Array, Array]:
        back = np.linalg.inv(self.rows)[..., None, None]
        return back[:, 0] * a + back[:, 1] * b, np.zeros(1)

    def place(self, risks: Array) -> Array:
        return self.rows @ self.link.apply(risks)

    def along(self, axis: int, ridges: list[Ridges]) -> list[Part]:
        return [part for one in ridges for part in one.on(self.rows[axis])]


class _LogOdds(Frame):
    """Each arm's log odds, which never leave a bounded link's valid risks."""

    def etas(self, a: Array, b: Array) -> tuple[Array, Array]:
        (first, one), (second, other) = _valid(self.link, a), _valid(self.link, b)
        return np.array(np.broadcast_arrays(first, second)), one + other

    def place(self, risks: Array) -> Array:
        return special.logit(risks)

    def along(self, axis: int, ridges: list[Ridges]) -> list[Part]:
        found = []
        for centre, scale in (part for one in ridges for part in one.on(_ARMS[axis])):
            risk = np.clip(self.link.inverse(np.float64(centre), NUMPY), 1e-9, 1 - 1e-9)
            slope = (1 - risk) * (risk if self.link.is_linear else 1)
            found.append((special.logit(risk), scale / slope))
        return found


class _Effect(Frame):
    """A bounded link's effect, and before it the place among the risks that it leaves valid."""

    def etas(self, a: Array, b: Array) -> tuple[Array, Array]:
        first, log_jacobian = _valid(self.link, a)
        if not self.link.is_linear:
            return np.array([first - np.maximum(b, 0), first + np.minimum(b, 0)]), log_jacobian
        b = np.tanh(b)
        lower = first * (room := 1 - np.abs(b))
        etas = np.array([lower - np.minimum(b, 0), lower + np.maximum(b, 0)])
        return etas, log_jacobian + np.log(room * (1 - b**2))

    def place(self, risks: Array) -> Array:
        anchor = risks.min() if self.link.is_linear else risks.max()
        return np.array([special.logit(anchor), _EFFECT @ self.link.apply(risks)])

    def along(self, axis: int, ridges: list[Ridges]) -> list[Part]:
        parts = [part for one in ridges for part in one.on(_EFFECT) if axis]
        if not self.link.is_linear:
            return parts
        return [(np.arctanh(np.clip(centre, -0.999, 0.999)), scale) for centre, scale in parts]


def _valid(link: Link, log_odds: Array) -> tuple[Array, Array]:
    """A bounded link's linear predictor, and the log Jacobian."""
    log_p, log_q = special.log_expit(log_odds), special.log_expit(-log_odds)
    return (np.exp(log_p), log_p + log_q) if link.is_linear else (log_p, log_q)


def frame_for(link: Link, ridges: list[Ridges]) -> Frame:
    narrow = [one for one in ridges if one.parts]
    if all(one.on(_ARMS[0]) or one.on(_ARMS[1]) for one in narrow):
        return _LogOdds(link) if link.bounded else _Linear(link, _ARMS)
    if link.bounded and all(one.on(_EFFECT) for one in narrow):
        return _Effect(link)
    return _Linear(link, np.array([one.row for one in ridges]))
