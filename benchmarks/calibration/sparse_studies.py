"""Bias and coverage of a pooled effect near a risk of 0 or 1, for docs/meta-analysis.md."""

import argparse

import numpy as np

import bayesbin as bb

PEOPLE = 100  # in an arm
# The measure, the studies, the mean risks of the rarer outcome, and the SD of its log baseline.
SCENARIOS = [
    ("RD", 20, (0.02, 0.005), 0.0),
    ("RD", 20, (0.02, 0.01), 0.7),
    ("RD", 40, (0.2, 0.1), 0.4),
    ("RD", 20, (0.03, 0.015), 1.3),
    ("RR", 40, (0.12, 0.06), 0.5),
]


def bias_and_coverage(measure, studies, means, sd, replicates, rng):
    """The mean estimate over the truth, on the link's scale, and the intervals' coverage."""
    link = np.log if measure == "RR" else np.positive

    def risks(count):
        rare = np.outer(rng.lognormal(-(sd**2) / 2, sd, count), means).clip(max=0.6)
        return 1 - rare if measure == "RR" else rare

    truth, found = np.diff(link(risks(1_000_000))).mean(), []
    table = {"study": np.arange(studies).repeat(2), "arm": [0, 1] * studies}
    for _ in range(replicates):
        counts = {"y": rng.binomial(PEOPLE, risks(studies)).ravel(), "n": [PEOPLE] * 2 * studies}
        options = {"study": "study", "trials": "n", "measure": measure, "random_seed": rng}
        pooled = bb.meta_analysis("y ~ arm", table | counts, **options).summary().loc["pooled"]
        found.append(link(pooled[["estimate", "ci_lower", "ci_upper"]].to_numpy()))
    estimate, lower, upper = np.transpose(found)
    return estimate.mean() / truth, np.mean((lower < truth) & (truth < upper))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=range(len(SCENARIOS)))
    parser.add_argument("--replicates", type=int, default=200)
    arguments = parser.parse_args()
    for row in arguments.rows:
        found = bias_and_coverage(*SCENARIOS[row], arguments.replicates, np.random.default_rng(row))
        print(*SCENARIOS[row], *(f"{figure:.2f}" for figure in found), flush=True)
