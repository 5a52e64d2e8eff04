"""Oversized requests are refused before their memory is asked for."""

import json
import os
import subprocess
import sys

import pytest

from tests.cases import ROOT

XS = [f"x{i}" for i in range(30)]
FORMULAS = {
    "text identifier": ("name", "Levels"),
    "numeric identifier": ("factor(id)", "Levels"),
    "continuous factor": ("relevel(x0, 1)", "Levels"),
    "polynomial": ("poly(x0, 10000)", "from 1 to 50"),
    "spline": ("ns(x0, 1000000000)", "from 1 to 50"),
    "many knots": (f"bs(x0, knots=c({', '.join(['0'] * 500)}))", "limit"),
    "crossed factors": ("g * h", "Coefficients"),
    "crossed bases": ("poly(x0, 40):ns(x1, 40)", "Coefficients"),
    "many bases": (" + ".join(f"poly({x}, 50)" for x in XS), "Coefficients"),
    "crossed terms": (" * ".join(XS), "Terms"),
    "power of a sum": (f"({' + '.join(XS)})^9", "Terms"),
    "one long interaction": (":".join(f"factor({x} > 0)" for x in XS), "limit"),
    "nested bases": ("poly(poly(poly(x0, 50), 50), 50)", "stand alone"),
    "basis in arithmetic": ("I(poly(x0, 1) * x1)", "stand alone"),
    "nested functions": ("abs(" * 150 + "x0" + ")" * 150, "Nest"),
    "nested brackets": ("(" * 5000 + "x0" + ")" * 5000, "Nest"),
    "long formula": (" + ".join(["x0"] * 10_000), "Characters"),
}
REQUESTS = {name: (f"bb.Model({'y ~ ' + f!r}, data)", why) for name, (f, why) in FORMULAS.items()}
REQUESTS |= {
    "draws": ("small.fit(draws=10**9)", "Draws"),
    "draws times rows": ("large.fit(draws=250_000)", "Draws x"),
    "draws times new rows": ("many_draws.predict(data)", "Draws x rows"),
    "subgroups": ("large.fit_ml().effects('x0', by='id')", "Subgroups"),
}
SCRIPT = """
import json, resource, sys
import numpy as np, pandas as pd, bayesbin as bb

rng, n = np.random.default_rng(0), 120_000
data = pd.DataFrame({f"x{i}": rng.normal(size=n) for i in range(30)})
data = data.assign(y=rng.integers(0, 2, n), id=np.arange(n), name=lambda d: "p" + d.id.astype(str))
data = data.assign(g="g" + (data.id % 400).astype(str), h="h" + (data.id % 399).astype(str))
small, large = bb.Model("y ~ ns(x0, 1)", data[:20]), bb.Model("y ~ x0", data)
many_draws = bb.Model("y ~ x0", data[:20]).sample_prior(draws=250_000, random_seed=1)

with open("/proc/self/statm") as file:
    in_use = int(file.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 400 * 2**20,) * 2)
answers = {}
for name, request in json.load(sys.stdin).items():
    try:
        eval(request)
        answers[name] = "accepted"
    except Exception as error:
        answers[name] = f"{type(error).__name__}: {error}"
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def answers():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps({name: request for name, (request, _) in REQUESTS.items()}),
        # Arrow's own allocator reserves address space by the gigabyte, which the cap would count.
        env=os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize("name", REQUESTS)
def test_an_oversized_request_is_refused_under_a_cap_on_memory(answers, name):
    assert answers[name].startswith("BayesbinError")
    assert REQUESTS[name][1] in answers[name]
