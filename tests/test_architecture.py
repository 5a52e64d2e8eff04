"""Imports point one way, little loads up front, and a wheel holds everything."""

import ast
import subprocess
import sys
import tomllib
import zipfile
from shutil import copytree, ignore_patterns

import pytest

import bayesbin as bb
from tests.cases import ROOT

PACKAGE = ROOT / "bayesbin"
TRIAL = "bb.logistic('outcome ~ rx', bb.load_data('indo_rct'))"
# From the bottom up. A module may import from its own entry, and from any entry before it.
LAYERS = [
    *["errors", "limits", "naming", "rows", "blocks", "extremes", "arrays", "layout"],
    "expansion",
    *["links", "priors", "families", "uncertainty", "design", "inference", "effects", "results"],
    *["model", "builders", "datasets"],
    *["storage", "classical", "sensitivity", "checks", "simulation"],
    *["plots", "report", "cli", "__main__"],
]
# A result's convenience methods reach up for these, inside the method's own body.
CALLED_FROM_BELOW = {"plots", "report", "storage", "checks", "sensitivity"}


def imports(node, deferred=False):
    """Each bayesbin module that is imported at run time, and whether only inside a function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING":
            continue
        if isinstance(child, ast.ImportFrom) and child.module.startswith("bayesbin"):
            parts = child.module.split(".")[1:2] or [alias.name for alias in child.names]
            yield from ((part, deferred) for part in parts if part != "__version__")
        yield from imports(child, deferred or isinstance(child, ast.FunctionDef))


def test_imports_point_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for target, deferred in imports(ast.parse(path.read_text())):
            allowed = LAYERS.index(target) <= LAYERS.index(own)
            assert allowed or (deferred and target in CALLED_FROM_BELOW), f"{path} imports {target}"


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, **options
    ).stdout


def test_heavy_libraries_load_only_when_needed():
    loaded = "import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    assert (
        "numpy" not in python(f"import bayesbin.cli; bayesbin.cli.build_parser(); {loaded}").split()
    )
    fit = f"import bayesbin as bb; {TRIAL}.fit().effects()"
    assert not {"pymc", "pytensor", "matplotlib", "statsmodels"} & set(
        python(f"{fit}; {loaded}").split()
    )


@pytest.mark.parametrize("name", bb.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert getattr(bb, name).__doc__


def test_every_package_is_listed_for_the_build():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")}
    assert set(listed) == found | {"bayesbin.data"}


def test_a_wheel_runs_from_another_folder(tmp_path):
    source = copytree(
        ROOT, tmp_path / "source", ignore=ignore_patterns(".*", "tests", "*.egg-info")
    )
    python(
        f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})", cwd=source
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = f"import bayesbin as bb; print(bb.__file__, {TRIAL}.fit_ml().effects())"
    printed = python(code, cwd=tmp_path / "site")
    assert str(tmp_path) in printed
    assert "0.540" in printed
