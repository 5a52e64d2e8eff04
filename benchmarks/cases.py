"""Work that has a peer or a target. Each function yields rows of the table."""

import tempfile
from itertools import count, product

import numpy as np
import pandas as pd

import bayesbin as bb
from benchmarks import peers
from benchmarks.calibration.defaults import many_covariates
from benchmarks.harness import WELLS, cohort, least_ess, matched, process, row, timed

LINKS = ["logit", "log", "identity"]


def analysis(formula, data, exposure=None, **options):
    """A function of the draws that builds, fits and summarises, and returns the fit."""
    seeds = count()  # a run that misses the gate is repeated, so one seed would not be typical

    def run(draws=1000):
        model = bb.Model(formula, data, exposure=exposure, **options)
        fit = model.fit(draws=draws, random_seed=next(seeds))
        (fit.effects() if exposure else fit).summary()
        return fit

    return run


def wells():
    data = bb.load_data("wells")
    runs = {link: analysis(WELLS, data, "assoc", link=link) for link in LINKS}
    for link, run in runs.items():
        yield row(f"Wells, {link}, fit and effects, default draws", timed(run, 9), rows=len(data))
    seconds, _, effective = timed(lambda: peers.bambi_wells(data), 1)
    # bambi does not keep risks valid, so every link is set beside its logit fit.
    for link, run in runs.items():
        work = f"Wells, {link}, fit and effects"
        yield row(work, matched(run, effective, 9), "bambi, logit", seconds)
        if link != "identity" and (found := peers.rstanarm_wells(link)) is not None:
            yield row(work, matched(run, found[1], 9), "rstanarm", found[0])


def nutpie():
    for rows, columns in [(3000, 4), (30_000, 7)]:
        formula, data = cohort(rows, columns)
        _, seconds, effective = peers.plain_nutpie(data, repeats=3 if rows < 10_000 else 1)
        work = f"Logit, {rows:,} rows, {columns + 1} coefficients, fit and summary"
        ours = matched(analysis(formula, data), effective)
        yield row(work, ours, "nutpie, compiled", seconds, rows)


def families():
    for family, rows in product(["poisson", "negative_binomial", "gaussian"], [3000, 100_000]):
        formula, data = cohort(rows, 6, family=family)
        _, seconds, effective = peers.plain_nutpie(data, family=family)
        ours = matched(analysis(formula, data, family=family), effective)
        work = f"{family}, {rows:,} rows, 7 coefficients, fit and summary"
        yield row(work, ours, "nutpie, compiled", seconds, rows)


def common_outcome():
    formula, data = cohort(100_000, 59, log_odds=-0.4)
    ours = timed(analysis(formula, data, link="log"), 1, warm=False)
    work = f"100,000 rows by 59, log, risk {data.y.mean():.1f}, {ours.result.sampler}"
    yield row(f"{work}, ESS {ours.result.diagnostics.ess.min():.0f}", ours, rows=len(data))


def large():
    for rows, links in [(100_000, LINKS), (1_000_000, LINKS[:2])]:
        formula, data = cohort(rows, 10)
        for link in links:
            run = analysis(formula, data, "x0", link=link)
            # The fit is dropped, so that one's memory is not counted with the next.
            ours = timed(lambda run=run: run() and None, 3, warm=rows < 1e6)
            yield row(f"{rows:,} rows by 10, {link}, fit and effects", ours, rows=rows)


def large_bambi():
    formula, data = cohort(100_000, 10)
    seconds, _, (_, idata) = timed(lambda: peers.bambi_fit(formula, data), 1, False)
    ours = matched(analysis(formula, data, "x0"), least_ess(idata.posterior), 1)
    yield row("100,000 rows by 10, logit, fit and effects", ours, "bambi, fit alone", seconds)


def factors():
    rng, rows = np.random.default_rng(3), 1_000_000
    levels = {"a": "ab", "b": "abcde", "c": "abcd"}
    data = pd.DataFrame({name: rng.choice(list(some), rows) for name, some in levels.items()})
    data["y"] = rng.binomial(1, 0.2, rows)
    ours = timed(analysis("y ~ a + b + c", data, "a"), 9)
    theirs = timed(lambda: data.groupby(list(levels)).y.agg(["sum", "size"]), 9)
    yield row("1,000,000 rows of three factors, fit and effects", ours, "pandas groupby", theirs)


def wide():
    for columns in (29, 99):
        formula, data = cohort(5000, columns)
        for link in LINKS:
            ours = timed(analysis(formula, data, link=link), 1, columns < 50)
            compiling, seconds, effective = peers.plain_nutpie(data, link)
            # The peer's time is not scaled up, though at a boundary few of its draws are effective.
            work = f"5,000 rows, {columns + 1} coefficients, {link}, {ours.result.sampler}"
            work += f", ESS {ours.result.diagnostics.ess.min():.0f}"
            peer = f"nutpie with compiling, ESS {effective:.0f}"
            yield row(work, ours, peer, compiling + seconds, len(data))


def learnt_scale():
    for link, risks in [("log", (0.4, 0.6)), ("log", (0.1, 0.2)), ("identity", (0.1, 0.2))]:
        study = many_covariates(np.random.default_rng(5), link, 500, 20, risks)
        data = study.data.drop(columns="n")
        ours = timed(analysis(study.formula, data, "a", link=link), 5)
        _, seconds, effective = peers.plain_nutpie(data, link)
        fits = ours.result, ours.result.effects().fit
        ess = min(fit.diagnostics.ess.min() for fit in fits)
        work = f"500 rows by 20, {link}, risks {risks}, fit and effects, per 1,000 effective draws"
        yield row(work, ours.times(1000 / ess), "nutpie, compiled", seconds * 1000 / effective)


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

        work, found = f"Maximum likelihood and effects, {name}", timed(ours, 15)
        yield row(work, found, "statsmodels, formula and fit", timed(lambda: built().fit(), 15))
        yield row(work, found, "statsmodels, fit alone", timed(built().fit, 15))


def curve():
    import bambi

    data, formula = bb.load_data("wells"), "switch ~ assoc + arsenic + dist"
    fit, grid = bb.logistic(formula, data).fit(random_seed=1), np.linspace(0.5, 9.6, 50)
    ours = timed(lambda: fit.curve("arsenic", grid=grid).summary())
    model, idata = peers.bambi_fit(formula, data)

    def theirs():
        # The whole curve at once needs more memory than most machines have, so take it in pairs.
        for pair in grid.reshape(-1, 2):
            bambi.interpret.comparisons(model, idata, {"arsenic": pair}, average_by="all")

    work = "Wells, standardised 50-point curve"
    yield row(work, ours, "bambi interpret", timed(theirs, 1, False), len(grid) * len(data))


def command_line():
    def command(*arguments, repeats=3):
        return process("-m", "bayesbin", *arguments, repeats=repeats)

    numpy = process("-c", "import numpy", repeats=7)
    yield row("import bayesbin", process("-c", "import bayesbin", repeats=7), "import numpy", numpy)
    yield row("bayesbin --help", command("--help", repeats=7), "import numpy", numpy)
    on_wells = ["fit", "wells", WELLS, "--exposure", "assoc"]
    script = "import bayesbin, benchmarks.peers as p; p.bambi_wells(bayesbin.load_data('wells'))"
    bare, theirs = command(*on_wells), process("-c", script, repeats=1)
    yield row("bayesbin fit on wells, whole process", bare, "bambi script, warm cache", theirs)
    with tempfile.TemporaryDirectory() as folder:
        reporting = command(*on_wells, "--report", f"{folder}/page.html")
        yield row("The same with --report", reporting, "bare bayesbin fit", bare)
        formula, data = cohort(100_000, 10)
        data.to_csv(path := f"{folder}/large.csv", index=False)
        on_file = command("fit", path, formula, "--exposure", "x0", repeats=1)
        yield row("bayesbin fit on a 100,000-row file", on_file)
    yield row("bayesbin study, 100 replicates", command("study", "--replicates", "100", repeats=1))


def designs_on_the_command_line():
    survey = "--survey-weights weight --survey-strata stratum --survey-psu psu"
    for name, formula, options in [
        ("indo_rct", "outcome ~ rx + risk", "--exposure rx"),
        ("indo_rct", "outcome ~ rx + risk", "--exposure rx --margin RD=0.05"),
        ("indo_rct", "outcome ~ rx + (1 | site)", "--exposure rx"),
        ("pbc", "dead ~ hepato + age + log(copper) + log(chol)", "--exposure hepato --impute"),
        ("nhanes", "high_chol ~ female + factor(age_group)", f"--exposure female {survey}"),
        ("infert", "case ~ spontaneous + induced + strata(set)", "--exposure spontaneous"),
    ]:
        arguments = "-m", "bayesbin", "fit", name, formula, *options.split()
        work = f"bayesbin fit {name} {formula.replace('|', '&#124;')} {options}"
        yield row(work, bare := process(*arguments, repeats=1))
        with tempfile.TemporaryDirectory() as folder:
            reporting = process(*arguments, "--report", f"{folder}/page.html", repeats=1)
        yield row("The same with --report", reporting, "without it", bare)


CASES = [wells, nutpie, large, factors, maximum_likelihood, command_line]
CASES += [designs_on_the_command_line, learnt_scale, curve, families, common_outcome, wide]
CASES += [large_bambi]
