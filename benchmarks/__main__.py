"""Time bayesbin beside its peers: `python -m benchmarks [CASE ...]`. Prints a Markdown table.

Each case runs in a process of its own.
"""

import logging
import subprocess
import sys
import warnings

from bayesbin._numerics.blocks import without_progress
from bayesbin.io.rounding import number
from benchmarks import (
    cases,
    features,
    imputation,
    multilevel,
    sensitivity,
    sequential,
    study,
    surveys,
)
from benchmarks.harness import HEADINGS

_MODULES = cases, multilevel, features, sensitivity, surveys, imputation
_ALL = [*(case for module in _MODULES for case in module.CASES), study.study, sequential.sequential]
CASES = {case.__name__: case for case in _ALL}


def run(name):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with without_progress():
        for found in CASES[name]():
            cells = (v if isinstance(v, str) else "" if v is None else number(v, 2) for v in found)
            print(f"| {' | '.join(cells)} |", flush=True)


def main(names):
    if names[:1] == ["--here"]:
        return run(names[1])
    if not set(names) <= set(CASES):
        return f"Choose from: {', '.join(CASES)}"
    print(f"| {' | '.join(HEADINGS)} |\n{'| --- ' * len(HEADINGS)}|", flush=True)
    runs = [
        subprocess.run([sys.executable, "-m", "benchmarks", "--here", n]) for n in names or CASES
    ]
    return max(done.returncode for done in runs)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
