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


def expanded_average(job: Averaging, coef: Array, differenced: bool = False) -> Array | None:
    """The job's means, or None where the polynomial would be no quicker or not accurate.

    If they will be `differenced`, the change from each scenario to the next must be accurate too.
    """
    scenarios, people, weights, bootstrap = job.scenarios, job.people, job.weights, job.bootstrap
    coef = coef[:, : scenarios[0].matrix.shape[1]]
    degree = affordable_degree(len(people), coef.shape[1], len(coef))
    if degree is None or scenarios[0].groups or not coef.std(axis=0).all():
        return None
    centre, root = coef.mean(axis=0), covariance_root(np.atleast_2d(np.cov(coef.T)))
    z, shares = np.linalg.solve(root, (coef - centre).T).T, people * weights / people.sum()
    by_row: list[RowPolynomials] = []
    for j, rows in enumerate(scenarios):
        part = RowPolynomials.of(lambda eta, _: job.quantity(eta), rows, centre, root, degree)
        # Scenarios that differ only in their offsets need not each hold the directions.
        twins = [p for p, r in zip(by_row, scenarios[:j], strict=True) if r.matrix is rows.matrix]
        by_row.append(replace(part, directions=twins[0].directions) if twins else part)
    # In rows, the combinations of the scenarios that are judged.
    judged = np.eye(len(by_row)) - differenced * np.eye(len(by_row), k=-1)
    gradients = np.array([(shares * p.coefficients[1]) @ p.directions for p in by_row])
    spread = np.linalg.norm(gradients, axis=1).min()
    allowed = _TOLERANCE * (np.linalg.norm(judged @ gradients, axis=1) if differenced else spread)
    is_rough = rough_rows(
        shares * np.max([p.errors for p in by_row], axis=0), _TOLERANCE * spread / 50
    )
    if is_rough is None:
        return None
    for values in judged @ [p.coefficients[0] for p in by_row]:
        deviation = values - np.average(values, weights=shares)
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
    if not (np.abs(errors[:_CHECKED] @ judged.T) < allowed).all():
        return None
    totals[furthest, :-1] += errors
    totals += rough_totals(coef, bootstrap)
    if bootstrap is not None:
        totals += _bootstrap_noise(by_row, judged, smooth / np.sqrt(people), z, bootstrap)
    return totals[:, :-1] / totals[:, -1:]


def _bootstrap_noise(
    by_row: list[RowPolynomials], judged: Array, scale: Array, z: Array, seed: tuple[int, ...]
) -> Array:
    """The change that gamma weights make to the totals, which over so many rows is normal."""
    size = z.shape[1] + 1
    covariance = np.zeros((len(by_row) * size + 1,) * 2)
    for start in range(0, len(scale), 8192):
        block = slice(start, start + 8192)
        # Each row's value and its gradient in every scenario, then its own weight.
        terms = np.ones((len(covariance), len(scale[block])))
        by_scenario = terms[:-1].reshape(len(by_row), size, -1)
        for own, p in zip(by_scenario, by_row, strict=True):
            own[0], own[1:] = (
                p.coefficients[0, block],
                p.coefficients[1, block] * p.directions[block].T,
            )
        # A small difference is taken first, or the covariance's rounding would swamp it.
        by_scenario[:] = np.tensordot(judged, by_scenario, 1)
        terms *= scale[block]
        covariance += terms @ terms.T
    standard = np.random.default_rng([*seed, len(scale)]).standard_normal((len(z), len(covariance)))
    noise = standard @ covariance_root(covariance).T
    linear = noise[:, :-1].reshape(len(z), len(by_row), size)
    changes = linear[..., 0] + np.vecdot(linear[..., 1:], z[:, None])
    return np.column_stack([changes @ np.linalg.inv(judged).T, noise[:, -1]])
