"""Many small triangular matrices at once: each entry is an array, with one value for each.

NumPy's stacked linear algebra loops over the matrices, which is far slower for so few entries.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np


def dot(first: Iterable[Any], second: Iterable[Any]) -> Any:
    """As far as the shorter goes, and 0 if that is empty."""
    products = [a * b for a, b in zip(first, second, strict=False)]
    return reduce(add, products) if products else 0.0


@dataclass(frozen=True, eq=False)
class Triangle:
    """A lower triangular matrix, by rows."""

    rows: list[list[Any]]

    @classmethod
    def cholesky(cls, lower: list[list[Any]]) -> "Triangle":
        rows: list[list[Any]] = []
        for entries in lower:
            row: list[Any] = []
            for earlier, entry in zip(rows, entries, strict=False):
                row.append((entry - dot(row, earlier)) / earlier[-1])
            rows.append([*row, np.sqrt(entries[-1] - dot(row, row) if row else entries[-1])])
        return cls(rows)

    def column(self, j: int) -> list[Any]:
        """From the diagonal down."""
        return [row[j] for row in self.rows[j:]]

    def times(self, vector: Sequence[Any]) -> list[Any]:
        return [dot(row, vector) for row in self.rows]

    def transposed_times(self, vector: Sequence[Any]) -> list[Any]:
        return [dot(self.column(j), vector[j:]) for j in range(len(self.rows))]

    def solve(self, vector: Sequence[Any]) -> list[Any]:
        found: list[Any] = []
        for row, entry in zip(self.rows, vector, strict=True):
            found.append((entry - dot(row, found) if found else entry) / row[-1])
        return found

    def transposed_solve(self, vector: Sequence[Any]) -> list[Any]:
        found: list[Any] = []
        for j in reversed(range(len(self.rows))):
            diagonal, *below = self.column(j)
            found.insert(0, (vector[j] - dot(below, found) if found else vector[j]) / diagonal)
        return found
