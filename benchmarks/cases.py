"""Each function times one piece of work, and yields rows of the table."""

import tempfile
import tracemalloc
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbin as bb
from benchmarks import peers
from benchmarks.harness import WELLS, cohort, least_ess, matched, peak_mb, process, row, timed

LINKS = ["logit", "log", "identity"]


def analysis(formula, data, exposure=None, **options):
    """A function of the draws that builds, fits and summarises, and returns the fit."""

    seeds = count()  # a run that misses the gate is repeated, so one seed would not be typical

    def run(draws=1000):
        fit = bb.Model(formula, data, exposure=exposure, **options).fit(
            draws=draws, random_seed=next(seeds)
        )
        (fit.effects() if exposure else fit).summary()
        return fit

    return run


def wells():
    data = bb.load_data("wells")
    runs = {link: analysis(WELLS, data, "assoc", link=link) for link in LINKS}
    for link, run in runs.items():
        yield row(
            f"Wells, {link}, fit and effects, default draws", timed(run, 9)[0], peak=peak_mb()
        )
    found = {"bambi, logit": timed(lambda: peers.bambi_wells(data), 1)}
    yield row(
        "Wells, logit, fit and effects",
        matched(runs["logit"], found["bambi, logit"][1], 9),
        "bambi",
        found["bambi, logit"][0],
    )
    if (logit := peers.rstanarm_wells("logit")) is not None:
        yield row(
            "Wells, logit, fit and effects",
            matched(runs["logit"], logit[1], 9),
            "rstanarm",
            logit[0],
        )
    # Neither peer keeps risks valid, so the bounded links are set beside bambi's logit fit.
    for link in LINKS[1:]:
        seconds, effective = found["bambi, logit"]
        yield row(
            f"Wells, {link}, fit and effects",
            matched(runs[link], effective, 9),
            "bambi, logit",
            seconds,
        )
    if (log := peers.rstanarm_wells("log")) is not None:
        yield row(
            "Wells, log, fit and effects", matched(runs["log"], log[1], 9), "rstanarm", log[0]
        )


def nutpie():
    for rows, columns in [(3000, 4), (30_000, 7)]:
        formula, data = cohort(rows, columns)
        _, seconds, effective = peers.plain_nutpie(data, repeats=3 if rows < 10_000 else 1)
        work = f"Logit, {rows:,} rows, {columns + 1} coefficients, fit and summary"
        yield row(work, matched(analysis(formula, data), effective), "nutpie, compiled", seconds)


def large():
    for rows in (100_000, 1_000_000):
        formula, data = cohort(rows, 10)
        for link in LINKS[:2]:
            seconds, _ = timed(analysis(formula, data, "x0", link=link), 1, rows < 1e6)
            yield row(f"{rows:,} rows by 10, {link}, fit and effects", seconds, peak=peak_mb())


def large_bambi():
    formula, data = cohort(100_000, 10)
    seconds, (_, idata) = timed(lambda: peers.bambi_fit(formula, data), 1, False)
    ours = matched(analysis(formula, data, "x0"), least_ess(idata.posterior), 1)
    yield row("100,000 rows by 10, logit, fit and effects", ours, "bambi, fit alone", seconds)


def factors():
    rng, rows = np.random.default_rng(3), 1_000_000
    data = pd.DataFrame(
        {n: rng.choice(list("abcde"[:k]), rows) for n, k in zip("abc", (2, 5, 4), strict=True)}
    )
    data["y"] = rng.binomial(1, 0.2, rows)
    ours, _ = timed(analysis("y ~ a + b + c", data, "a"))
    theirs, _ = timed(lambda: data.groupby(["a", "b", "c"]).y.agg(["sum", "size"]))
    yield row(
        "1,000,000 rows of three factors, fit and effects",
        ours,
        "pandas groupby",
        theirs,
        peak_mb(),
    )


def wide():
    for columns in (29, 99):
        formula, data = cohort(5000, columns)
        for link in LINKS:
            ours, fit = timed(analysis(formula, data, link=link), 1, columns < 50)
            compiling, seconds, effective = peers.plain_nutpie(data, link)
            # Where the peer falls short of our effective draws, its sampling time is scaled up.
            share = fit.diagnostics.ess.min() / effective
            work = f"5,000 rows, {columns + 1} coefficients, {link} ({fit.sampler})"
            yield row(work, ours, "nutpie, with compiling", compiling + seconds * share)


def maximum_likelihood():
    import statsmodels.api as sm

    for name, exposure, (formula, data) in [
        ("wells", "assoc", (WELLS, bb.load_data("wells"))),
        ("100,000 rows by 10", "x0", cohort(100_000, 10)),
    ]:

        def ours(formula=formula, data=data, exposure=exposure):
            return bb.logistic(formula, data).fit_ml().effects(exposure).summary()

        def built(formula=formula, data=data):
            return sm.GLM.from_formula(formula, data, family=sm.families.Binomial())

        work, seconds = f"Maximum likelihood and effects, {name}", timed(ours, 9)[0]
        yield row(work, seconds, "statsmodels, formula and fit", timed(lambda: built().fit(), 9)[0])
        yield row(work, seconds, "statsmodels, fit alone", timed(built().fit, 9)[0])


def curve():
    import bambi

    data, formula = bb.load_data("wells"), "switch ~ assoc + arsenic + dist"
    fit, grid = bb.logistic(formula, data).fit(random_seed=1), np.linspace(0.5, 9.6, 50)
    ours, _ = timed(lambda: fit.curve("arsenic", grid=grid).summary())
    for points in (50, 400):
        tracemalloc.start()
        seconds, _ = timed(
            lambda points=points: fit.curve("arsenic", grid=points).summary(), 1, False
        )
        yield row(
            f"Wells, {points}-point curve, traced allocations",
            seconds,
            peak=tracemalloc.get_traced_memory()[1] / 2**20,
        )
        tracemalloc.stop()
    model, idata = peers.bambi_fit(formula, data)

    def theirs():
        # The whole curve at once needs more memory than most machines have, so take it in pairs.
        for pair in grid.reshape(-1, 2):
            bambi.interpret.comparisons(model, idata, {"arsenic": pair}, average_by="all")

    yield row(
        "Wells, standardised 50-point curve", ours, "bambi interpret", timed(theirs, 1, False)[0]
    )


def clustered():
    data = pd.read_csv(Path(__file__).parent.parent / "tests" / "reference" / "contraception.csv")
    formula = "use ~ urban + age + (1 | district)"
    ours, fit = timed(analysis(formula, data), 1)
    theirs, (_, idata) = timed(
        lambda: peers.bambi_fit(formula, data.astype({"district": "category"})), 1
    )
    rates = fit.diagnostics.ess.min() / ours, least_ess(idata.posterior) / theirs
    yield row(
        "Contraception by district, repeat fit, per 1,000 effective draws",
        1000 / rates[0],
        "bambi",
        1000 / rates[1],
    )


def command_line():
    numpy = process("-c", "import numpy", repeats=7)
    yield row("import bayesbin", process("-c", "import bayesbin", repeats=7), "import numpy", numpy)
    yield row(
        "bayesbin --help", process("-m", "bayesbin", "--help", repeats=7), "import numpy", numpy
    )
    command = ["-m", "bayesbin", "fit", "wells", WELLS, "--exposure", "assoc"]
    script = "import bayesbin, benchmarks.peers as p; p.bambi_wells(bayesbin.load_data('wells'))"
    bare = process(*command)
    yield row(
        "bayesbin fit on wells, whole process",
        bare,
        "bambi script, warm cache",
        process("-c", script, repeats=1),
    )
    with tempfile.TemporaryDirectory() as folder:
        yield row(
            "The same with --report",
            process(*command, "--report", f"{folder}/page.html"),
            "bare bayesbin fit",
            bare,
        )
        formula, data = cohort(100_000, 10)
        data.to_csv(f"{folder}/large.csv", index=False)
        seconds = process(
            "-m", "bayesbin", "fit", f"{folder}/large.csv", formula, "--exposure", "x0", repeats=1
        )
        yield row("bayesbin fit on a 100,000-row file", seconds)
    yield row(
        "bayesbin study, 100 replicates",
        process("-m", "bayesbin", "study", "--replicates", "100", repeats=1),
    )


def study():
    from benchmarks.study import run

    for found in run():
        yield row(found["work"], found["ours_s"], found["peer"], found["peer_s"])


def features():
    """Everything else, which has no peer, on wells and on 100,000 rows."""
    for name, exposure, variable, (formula, data) in [
        ("wells", "assoc", "arsenic", (WELLS, bb.load_data("wells"))),
        ("100,000 rows", "x0", "x1", cohort(100_000, 10)),
    ]:
        yield from _features(name, formula, data, exposure, variable)


def _features(name, formula, data, exposure, variable):
    model = bb.logistic(formula, data, exposure=exposure)
    fit, other = model.fit(random_seed=1), bb.log_binomial(formula, data).fit(random_seed=1)
    priors = {str(sigma): bb.Normal(0, sigma) for sigma in (0.05, 0.1, 0.25, 0.5, 1)}
    five_fits, _ = timed(lambda: [model.fit(random_seed=1).effects().summary() for _ in priors], 1)
    ours, _ = timed(lambda: fit.compare_priors(priors).summary(), 1)
    yield row(f"Five-prior table, {name}", ours, "five fits with effects", five_fits)
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "predict": fit.predict,
            "slopes": lambda: fit.slopes(variable).summary(),
            "individual_effects": fit.individual_effects,
            "sample_prior and effects": lambda: (
                model.sample_prior(random_seed=1).effects().summary()
            ),
            "power_scale": fit.power_scale,
            "tipping_point": fit.tipping_point,
            "check": fit.check,
            "compare, two links": lambda: bb.compare({"logit": fit, "log": other}),
            "compare_methods": lambda: bb.compare_methods(formula, data, exposure, random_seed=1),
            "save and load": lambda: (fit.save(f"{folder}/fit.nc"), bb.load(f"{folder}/fit.nc")),
            "report": lambda: fit.report(f"{folder}/page.html"),
        }
        for work, call in calls.items():
            yield row(f"{work}, {name}", timed(call, 1, name == "wells")[0], peak=peak_mb())


CASES = {
    case.__name__: case
    for case in (
        *(wells, nutpie, large, factors, maximum_likelihood, command_line, study),
        *(curve, clustered, features, wide, large_bambi),
    )
}
