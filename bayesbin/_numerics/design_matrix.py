"""Rows of a design, and their linear predictors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


def take_rows(matrix: Any, which: Any) -> Any:
    """`matrix[which]`, kept column by column in memory, where work on tall matrices is quickest."""
    if isinstance(which, slice) or not matrix.flags.f_contiguous:
        return matrix[which]
    which = np.asarray(which)
    return matrix.T.take(np.flatnonzero(which) if which.dtype == bool else which, axis=1).T


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A design matrix with its offsets, as arrays or as PyTensor variables.

    Each entry of `groups` is one varying term: for every row, the place of its group's effect
    among the parameters, and the number that multiplies that effect.
    """

    matrix: Any
    offset: Any
    groups: tuple[tuple[Any, Any], ...] = ()

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, which: Any) -> "DesignMatrix":
        groups = tuple((place[which], loading[which]) for place, loading in self.groups)
        return DesignMatrix(take_rows(self.matrix, which), self.offset[which], groups)

    @cached_property
    def _has_offset(self) -> bool:
        return not isinstance(self.offset, np.ndarray) or bool(self.offset.any())

    @cached_property
    def lengths(self) -> Any:
        return np.sqrt(np.einsum("ij,ij->i", self.matrix, self.matrix))

    def eta(self, parameters: Any) -> Any:
        """The linear predictors. The coefficients come first among the parameters."""
        eta = parameters[..., : self.matrix.shape[1]] @ self.matrix.T
        if self._has_offset:
            eta += self.offset
        for place, loading in self.groups:
            eta += parameters.take(place, axis=-1) * loading
        return eta

    def sparse(self) -> Any:
        """As one sparse matrix, with a column for each parameter up to the last group's effect."""
        from scipy.sparse import csr_array

        fixed = np.broadcast_to(np.arange(self.matrix.shape[1]), self.matrix.shape)
        places = np.column_stack([fixed, *(place for place, _ in self.groups)])
        values = np.column_stack([self.matrix, *(loading for _, loading in self.groups)])
        return csr_array(
            (values.ravel(), places.ravel(), np.arange(len(self) + 1) * places.shape[1])
        )

    def mean(self, weights: Any) -> "DesignMatrix":
        """One row, whose linear predictor is these rows' weighted mean, without group effects."""
        share = (weights / weights.sum())[None]
        return DesignMatrix(share @ self.matrix, share @ self.offset)

    def affine(self, times: Any = 1.0, plus: Any = 0.0) -> "DesignMatrix":
        """Rows whose linear predictors are these, times a number for each row, plus another."""
        groups = tuple((place, loading * times) for place, loading in self.groups)
        is_kept = isinstance(times, float) and times == 1  # spares a copy of a large matrix
        return DesignMatrix(
            self.matrix if is_kept else (self.matrix.T * times).T,
            self.offset * times + plus,
            groups,
        )

    @property
    def columns(self) -> list[Any]:
        """Everything that tells one row from another."""
        return [*self.matrix.T, self.offset, *(part for pair in self.groups for part in pair)]

    @staticmethod
    def stack(parts: "list[DesignMatrix]") -> "DesignMatrix":
        groups = tuple(
            (np.concatenate([place for place, _ in term]), np.concatenate([x for _, x in term]))
            for term in zip(*(part.groups for part in parts), strict=True)
        )
        matrix = np.hstack([part.matrix.T for part in parts]).T
        return DesignMatrix(matrix, np.concatenate([part.offset for part in parts]), groups)
