"""The API reference says what the docstrings say."""

import runpy

import bayesbin as bb
from tests.cases import ROOT

PAGE = ROOT / "docs" / "api.md"


def test_the_page_is_current():
    made = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    assert PAGE.read_text("utf-8") == made, "Run: python docs/make_api.py"


def test_every_public_name_has_an_entry():
    headings = {line.lstrip("# ") for line in PAGE.read_text("utf-8").splitlines()}
    for name in bb.__all__:
        members = getattr(getattr(bb, name), "__all__", ())
        assert {f"bb.{name}", *(f"bb.{name}.{member}" for member in members)} <= headings
