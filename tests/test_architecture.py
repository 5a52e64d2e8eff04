"""Little loads up front, editors see the names, and a wheel holds everything."""

import ast
import re
import subprocess
import sys
import tomllib
import zipfile
from collections import Counter
from shutil import copytree, ignore_patterns

import pytest
from mypy import api

import bayesbin as bb
from tests.cases import ROOT

PACKAGE = ROOT / "bayesbin"
TRIAL = "bb.logistic('outcome ~ rx', bb.load_data('indo_rct'))"


def nodes(kind):
    for path in PACKAGE.rglob("*.py"):
        yield from ((path, n) for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, kind))


def test_the_layers_above_are_imported_only_inside_methods():
    """import-linter lets a result's methods reach for the plots, and cannot see from where."""
    upper = {"cli", "report", "teaching", "plots"}
    for path, module in nodes(ast.Module):
        if path.relative_to(PACKAGE).parts[0] not in {*upper, "__main__.py"}:
            imported = {n.module for n in module.body if isinstance(n, ast.ImportFrom)}
            assert not [
                n for n in imported if n.startswith("bayesbin.") and n.split(".")[1] in upper
            ]


def test_no_two_classes_have_one_name():
    counts = Counter(node.name for _, node in nodes(ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_models_and_fits_offer_only_a_few_documented_names():
    model = bb.logistic("outcome ~ rx", bb.load_data("indo_rct"))
    robust = bb.classical.modified_poisson("outcome ~ rx", bb.load_data("indo_rct"))
    for thing in (model, model.fit(random_seed=1), model.fit_ml(), robust):
        repr(thing)  # which must leave nothing behind
        names = {name for name in dir(thing) if not name.startswith("_")}
        assert len(names) <= 36
        for name in names - {"model", "solution"}:
            assert getattr(type(thing), name).__doc__


@pytest.mark.slow
def test_a_type_checker_sees_the_names_and_their_options(tmp_path):
    (tmp_path / "user.py").write_text(
        "import bayesbin as bb\n"
        "fit = bb.logistic('y ~ a', {}).fit()\n"
        "reveal_type(fit.effects().fit)\n"
        "bb.logistc\n"
        "bb.logistic('y ~ a', {}, exposur='a')\n"
        "fit.curve('a', populaton='exposed')\n"
    )
    found = api.run([str(tmp_path / "user.py"), "--config-file", str(ROOT / "pyproject.toml")])[0]
    assert "posterior.Posterior" in found
    assert re.findall(r"user.py:(\d): error", found) == ["4", "5", "6"]


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, **options
    ).stdout


@pytest.mark.slow
def test_heavy_libraries_load_only_when_needed():
    loaded = "import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    assert (
        "numpy" not in python(f"import bayesbin.cli; bayesbin.cli.build_parser(); {loaded}").split()
    )
    fit = f"import bayesbin as bb; {TRIAL}.fit().effects()"
    assert not {"pymc", "pytensor", "matplotlib", "statsmodels"} & set(
        python(f"{fit}; {loaded}").split()
    )


def test_every_package_is_listed_for_the_build():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")}
    assert set(listed) == found | {"bayesbin.data"}


@pytest.mark.slow
def test_a_wheel_runs_from_another_folder(tmp_path):
    source = copytree(
        ROOT, tmp_path / "source", ignore=ignore_patterns(".*", "tests", "*.egg-info")
    )
    python(
        f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})", cwd=source
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = (
        f"import bayesbin as bb; print(bb.__file__, {TRIAL}.fit_ml().report('r.html').read_text())"
    )
    printed = python(code, cwd=tmp_path / "site")
    assert str(tmp_path) in printed
    assert "0.540" in printed
