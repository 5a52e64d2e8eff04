"""Time the redraws of `bb.explore()` beside a fit: `python -m benchmarks.explorer`."""

import time
import warnings

import numpy as np

import bayesbin as bb

MOVES = 60


def models():
    trial, wells = bb.load_data("indo_rct"), bb.load_data("wells")
    yield "The course's example, any control", None
    yield (
        "Wells, the prior",
        bb.logistic("switch ~ assoc + arsenic + dist", wells, exposure="assoc"),
    )
    yield "A multicentre trial, the prior", bb.logistic("outcome ~ rx + (1 | site)", trial)


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def move(control, rng):
    """To anywhere in its range, which is further than a hand moves between two redraws."""
    if hasattr(control, "click"):
        control.click()
    elif hasattr(control, "options"):
        others = [option for option in control.options if option != control.value]
        control.value = others[rng.integers(len(others))]
    else:
        control.value = rng.uniform(control.min, control.max)


def main():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(1)
    print(
        "| CPU seconds | Median redraw | Slowest | A fit and its effects |\n" + "| --- " * 4 + "|"
    )
    for name, model in models():
        sliders, menus = (column.children for column in bb.explore(model).children[0].children)
        controls = sliders + (menus if model is None else ())
        times = [seconds(move, controls[j % len(controls)], rng) for j in range(MOVES)]
        model = model or bb.logistic("y ~ x", bb.load_data("prior_study_n1000"))
        fit = seconds(lambda model: model.fit(random_seed=1).effects(), model)
        print(f"| {name} | {np.median(times):.2f} | {max(times):.2f} | {fit:.2f} |")


if __name__ == "__main__":
    main()
