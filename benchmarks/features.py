"""Every other public call, on wells and on 100,000 rows. Few of them have a peer."""

import tempfile

import matplotlib.pyplot as plt
import pandas as pd

import bayesbin as bb
from benchmarks.harness import WELLS, cohort, row, timed


def _on_both(calls):
    for name, exposure, variable, (formula, data) in [
        ("wells", "assoc", "arsenic", (WELLS, bb.load_data("wells"))),
        ("100,000 rows", "x0", "x1", cohort(100_000, 10)),
    ]:
        data = data.assign(band=pd.qcut(data[variable], 5, labels=False))
        fit = bb.logistic(formula, data, exposure=exposure).fit(random_seed=1)
        with tempfile.TemporaryDirectory() as folder:
            for work, call in calls(fit, data, variable, folder).items():
                # Printing makes a result work out whatever it had put off.
                found = timed(lambda call=call: repr(call()), 1, warm=name == "wells")
                yield row(f"{work}, {name}", found, rows=len(data))
                plt.close("all")


def _of_a_posterior(fit, data, variable, folder):
    model, path = fit.model, f"{folder}/fit.nc"
    other = bb.log_binomial(model.formula, data).fit(random_seed=1)
    priors = {str(sigma): bb.Normal(0, sigma) for sigma in (0.05, 0.1, 0.25, 0.5, 1)}
    data.to_csv(f"{folder}/data.csv", index=False)
    return {
        "read_data": lambda: bb.read_data(f"{folder}/data.csv"),
        "effects": fit.effects,
        "effects by five subgroups": lambda: fit.effects(by="band"),
        "attributable_fraction": fit.attributable_fraction,
        "curve of 50 points": lambda: fit.curve(variable),
        "slopes": lambda: fit.slopes(variable),
        "predict": fit.predict,
        "individual_effects": fit.individual_effects,
        "sample_prior and effects": lambda: model.sample_prior(random_seed=1).effects(),
        "a stated prior": lambda: model.with_priors({model.exposure: bb.sceptical("RR", 0.8)}),
        "compare_priors, five": lambda: fit.compare_priors(priors),
        "power_scale": fit.power_scale,
        "tipping_point": fit.tipping_point,
        "probabilities": lambda: fit.effects().probabilities(RR=[1, 0.9], rope=("OR", 0.9, 1.1)),
        "odds_ratios by five subgroups": lambda: fit.odds_ratios(by="band"),
        "dose-response curve": lambda: fit.curve(variable, reference=data[variable].median()),
        "bb.table, two fits": lambda: bb.table(
            {"Logit": fit, "Log": other.effects(model.exposure, check_link=False)}
        ),
        "plot_updating": lambda: fit.plot_updating().figure.savefig(f"{folder}/plot.png"),
        "check": fit.check,
        "compare, two links": lambda: bb.compare({"logit": fit, "log": other}),
        "effects().plot": lambda: fit.effects().plot()[0].figure.savefig(f"{folder}/plot.png"),
        "to_pymc": model.to_pymc,
        "save and load": lambda: (fit.save(path), bb.load(path)),
        "report": lambda: fit.report(f"{folder}/page.html"),
    }


def _classical(fit, data, variable, folder):
    model, methods = fit.model, bb.classical
    adjusted = model.formula, data, model.exposure
    crude = f"{model.spec.data.outcome_name} ~ {model.exposure}", data
    return {
        "two_by_two": lambda: methods.two_by_two(*crude),
        "table_one": lambda: methods.table_one(data, model.exposure),
        "mantel_haenszel": lambda: methods.mantel_haenszel(*crude, strata="band"),
        "direct_standardisation": lambda: methods.direct_standardisation(*crude, strata="band"),
        "smr": lambda: methods.smr(*crude, strata="band"),
        "linear_probability": lambda: methods.linear_probability(*adjusted).effects(),
        "modified_poisson": lambda: methods.modified_poisson(*adjusted).effects(),
        "iptw": lambda: methods.iptw(*adjusted),
        "Firth's fit and effects": lambda: model.fit_ml(firth=True).effects(),
        "profile intervals": lambda: model.fit_ml().summary(interval="profile"),
        "bootstrap, 100 resamples": lambda: methods.bootstrap(model, resamples=100, random_seed=1),
        "compare_methods": lambda: bb.compare_methods(*adjusted, random_seed=1),
    }


def features():
    yield from _on_both(_of_a_posterior)


def classical():
    yield from _on_both(_classical)


def trial_design():
    simulation = bb.simulation
    asked = simulation.two_arm_trial(0.2, 0.1), simulation.Rule("RR", below=1)
    for work, call in {
        "chance_of_success, 1,000 trials of 400": lambda: simulation.chance_of_success(
            *asked, sizes=400, random_seed=1
        ),
        "smallest_n": lambda: simulation.smallest_n(*asked, random_seed=1),
        "simulate, 100 cohorts of 5,000, two methods": lambda: bb.simulate(
            simulation.confounded_cohort(), sizes=5000, replicates=100, random_seed=1
        ),
    }.items():
        yield row(work, timed(call, 1, warm=False))


CASES = [features, classical, trial_design]
