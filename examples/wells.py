"""Do households in a community group switch from an unsafe well more often? Three links answer."""

import bayesbin as bb

wells = bb.load_data("wells")
for build in (bb.logistic, bb.log_binomial, bb.identity_binomial):
    fit = build("switch ~ assoc + arsenic", wells, exposure="assoc").fit(random_seed=1)
    effects = fit.effects()
    print(fit, effects, sep="\n\n")
    print(f"\nProbability that RR < 1: {effects.probability('RR', below=1):.2f}\n")
