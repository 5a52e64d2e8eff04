"""Two-arm trials with four looks, beside a NumPy loop that draws conjugate Betas at each look."""

import numpy as np

import bayesbin as bb
from benchmarks.harness import row, timed

LOOKS, DRAWS = (100, 200, 300, 400), 4000
SUCCESS, FUTILITY = 0.975, 0.8


def numpy_loop(risks, trials):
    """The chance of success. A trial that stops is spared its later looks."""
    rng, successes = np.random.default_rng(1), 0
    for _ in range(trials):
        events, seen = np.zeros(2), 0
        for n in LOOKS:
            events += rng.binomial(n // 2 - seen, risks)
            seen = n // 2
            control, treated = (rng.beta(1 + y, 1 + seen - y, DRAWS) for y in events)
            benefit = (treated < control).mean()
            successes += benefit >= SUCCESS
            if benefit >= SUCCESS or 1 - benefit >= FUTILITY:
                break
    return successes / trials


def ours(risks, trials):
    sim = bb.simulation
    return sim.sequential_trial(
        sim.two_arm_trial(*risks),
        looks=LOOKS,
        success=sim.Rule("RR", below=1, probability=SUCCESS),
        futility=sim.Rule("RR", above=1, probability=FUTILITY),
        method=sim.Bayes({"risk0": bb.Beta(1, 1), "risk1": bb.Beta(1, 1)}),
        replicates=trials,
        random_seed=1,
    ).chance


def sequential(trials=10_000):
    for truth, risks in {"no effect": (0.3, 0.3), "a benefit": (0.3, 0.18)}.items():
        own = timed(lambda risks=risks: ours(risks, trials))
        peer = timed(lambda risks=risks: numpy_loop(risks, trials), 1, warm=False)
        work = f"{trials:,} trials with four looks, {truth}"
        yield row(work, own, f"NumPy loop, {DRAWS:,} Beta draws an arm", peer)
