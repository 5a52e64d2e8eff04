"""Time `read_data` beside `pandas.read_csv` on a million rows: `python -m benchmarks.reading`."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbin as bb

ROWS = 1_000_000
FORMULA = "died ~ arm + dose + age"


def files():
    """Each file's name, its text, and what pandas must be told in order to read it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "died": rng.integers(2, size=ROWS),
            "arm": rng.choice(["Málaga", "Zürich", "placebo"], ROWS),
            "dose": rng.uniform(0, 9, ROWS).round(2),
            "age": rng.integers(40, 80, ROWS),
            "score": rng.normal(size=ROWS),
        }
    )
    plain = table.to_csv(index=False)
    yield "Numbers and labels", plain, {}
    yield (
        "Whole numbers",
        table.assign(arm=table.id % 3).round().convert_dtypes().to_csv(index=False),
        {},
    )
    gaps = {name: table[name].mask(rng.random(ROWS) < 0.1) for name in ("dose", "score")}
    yield "With NA", table.assign(**gaps).to_csv(index=False, na_rep="NA"), {}
    yield "Text identifiers", table.assign(id="P" + table.id.astype(str)).to_csv(index=False), {}
    yield (
        "A title and a footnote",
        f"Our cohort\n\n{plain}\nSource: the registry\n",
        {"skiprows": 2, "low_memory": False},
    )
    continental = {"sep": ";", "decimal": ","}
    yield "Decimal commas", table.to_csv(index=False, **continental), continental


def least_times(*calls, repeats=5):
    """Each call's least processor time and least elapsed time, taking the calls in turn."""
    times = np.empty((repeats, len(calls), 2))
    for repeat, place in np.ndindex(repeats, len(calls)):
        start = np.array([time.process_time(), time.perf_counter()])
        calls[place]()
        times[repeat, place] = np.array([time.process_time(), time.perf_counter()]) - start
    return times.min(axis=0)


def main():
    print("| File | pandas, processor s | Processor time, ratio | With formula= | Elapsed, ratio |")
    print("| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cohort.csv")
        for name, text, options in files():
            path.write_text(text, encoding="utf-8")
            theirs, ours, with_formula = least_times(
                partial(pd.read_csv, path, **options),
                partial(bb.read_data, path),
                partial(bb.read_data, path, formula=FORMULA),
            )
            figures = (
                theirs[0],
                ours[0] / theirs[0],
                with_formula[0] / theirs[0],
                ours[1] / theirs[1],
            )
            print(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main()
