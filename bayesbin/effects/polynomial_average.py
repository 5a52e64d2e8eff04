"""Average risks of very many people, with the smooth rows summed as a polynomial."""

from dataclasses import replace

import numpy as np

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.polynomial import RowPolynomials, affordable_degree, rough_rows
from bayesbin.effects.averaging import Averaging

_TOLERANCE = 1e-3  # of the posterior's standard deviation
_CHECKED = 16
_MENDED = 8  # the very furthest draws, which take the direct average instead
_LARGEST_SHARE = 0.01  # of the bootstrap's variance, for a row to count as one of many


def expanded_average(job: Averaging, coef: Array) -> Array | None:
    """The job's means, or None where the polynomial would be no quicker or not accurate."""
    scenarios, people, weights, bootstrap = job.scenarios, job.people, job.weights, job.bootstrap
    coef = coef[:, : scenarios[0].matrix.shape[1]]
    degree = affordable_degree(len(people), coef.shape[1], len(coef))
    if degree is None or scenarios[0].groups or not coef.std(axis=0).all():
        return None
    centre, root = coef.mean(axis=0), covariance_root(np.atleast_2d(np.cov(coef.T)))
    z, shares = np.linalg.solve(root, (coef - centre).T).T, people * weights / people.sum()
    by_row = [
        RowPolynomials.of(lambda eta, _: job.quantity(eta), r, centre, root, degree)
        for r in scenarios
    ]
    spread = min(np.linalg.norm((shares * p.coefficients[1]) @ p.directions) for p in by_row)
    is_rough = rough_rows(
        shares * np.max([p.errors for p in by_row], axis=0), _TOLERANCE * spread / 50
    )
    if is_rough is None:
        return None
    for part in by_row:
        deviation = part.coefficients[0] - np.average(part.coefficients[0], weights=shares)
        variance = (shares * deviation) ** 2 / people
        is_rough |= variance > _LARGEST_SHARE * variance.sum()

    smooth = np.where(is_rough, 0, shares)
    totals = np.column_stack(
        [*(p.summed(smooth)(z) for p in by_row), np.full(len(z), smooth.sum())]
    )

    rough = Averaging(
        job.quantity, [rows[is_rough] for rows in scenarios], people[is_rough], weights[is_rough]
    )

    def rough_totals(draws: Array, seed: tuple[int, ...] | None) -> Array | float:
        share = rough.people.sum() / people.sum()
        return share and share * replace(rough, bootstrap=seed).totals(draws)

    furthest = np.argsort(np.einsum("ij,ij->i", z, z))[-_CHECKED - _MENDED :]
    fixed = totals[furthest] + rough_totals(coef[furthest], None)
    errors = job.fixed.means(coef[furthest]) * fixed[:, -1:] - fixed[:, :-1]
    if not np.abs(errors[:_CHECKED]).max() < _TOLERANCE * spread:
        return None
    totals[furthest, :-1] += errors
    totals += rough_totals(coef, bootstrap)
    if bootstrap is not None:
        totals += _bootstrap_noise(by_row, smooth / np.sqrt(people), z, bootstrap)
    return totals[:, :-1] / totals[:, -1:]


def _bootstrap_noise(
    by_row: list[RowPolynomials], scale: Array, z: Array, seed: tuple[int, ...]
) -> Array:
    """The change that gamma weights make to the totals, which over so many rows is normal."""
    size = z.shape[1] + 1
    covariance = np.zeros((len(by_row) * size + 1,) * 2)
    for start in range(0, len(scale), 8192):
        block = slice(start, start + 8192)
        # Each row's value and its gradient in every scenario, then its own weight.
        columns = [
            column
            for p in by_row
            for column in (
                p.coefficients[0, block],
                p.coefficients[1, block, None] * p.directions[block],
            )
        ]
        terms = np.column_stack([*columns, np.ones(len(scale[block]))]) * scale[block, None]
        covariance += terms.T @ terms
    standard = np.random.default_rng([*seed, len(scale)]).standard_normal((len(z), len(covariance)))
    noise = standard @ covariance_root(covariance).T
    linear = noise[:, :-1].reshape(len(z), len(by_row), size)
    return np.column_stack([linear[..., 0] + np.vecdot(linear[..., 1:], z[:, None]), noise[:, -1]])
