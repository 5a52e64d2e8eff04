"""Sphinx settings for the manual, which `make docs` builds.

The source folder is the repository's root. So the notebooks and the changelog join the site where
they lie, and one relative link serves both the site and a reader of the repository.
"""

import hashlib
import os
import sys
from pathlib import Path

from numpydoc.xref import DEFAULT_LINKS

import bayesbin

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS / "_ext"))

project = "bayesbin"
release = bayesbin.__version__

extensions = [
    "myst_nb",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
    "api_pages",
    "mathml",
    "navigation",
]
root_doc = "docs/index"
include_patterns = [
    "docs/*.md",
    "docs/api/*.rst",
    "examples/*.ipynb",
    "examples/README.md",
    "data/README.md",
    "tests/reference/README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
]
exclude_patterns = [".*", "build", "docs/_build"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3


def fingerprint():
    """A digest of what the examples' output rests on, besides their own code."""
    root = DOCS.parent
    sources = [*root.glob("bayesbin/**/*.*"), *root.glob("data/*.csv"), root / "pyproject.toml"]
    digest = hashlib.sha256((DOCS / "_ext" / "kernel_startup.py").read_bytes())
    for path in sorted(sources):
        if path.is_file() and path.suffix != ".pyc":
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


# The cache notices only a change to a page's code, so each state of the package has its own.
nb_execution_cache_path = str(DOCS / "_build" / ".cache" / fingerprint())
nb_execution_mode = "cache"
nb_execution_excludepatterns = ["*.ipynb"]  # the tutorials keep their stored output
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_execution_show_tb = True
nb_merge_streams = True
nb_output_stderr = "warn"
os.environ["PYTHONSTARTUP"] = str(DOCS / "_ext" / "kernel_startup.py")
os.environ["TQDM_DISABLE"] = "1"

default_role = "code"
smartquotes = False  # curled quotes would spoil the strings that docstrings name
autodoc_typehints = "none"
autosummary_generate = False  # api_pages writes the pages
numpydoc_show_class_members = False
numpydoc_xref_param_type = True
numpydoc_xref_ignore = "all"
# These types would link to Python's and NumPy's manuals, which an offline build cannot see.
numpydoc_xref_aliases = {name: name for name in DEFAULT_LINKS}
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 88

html_theme = "pydata_sphinx_theme"
html_title = "bayesbin"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_copy_source = False
html_show_copyright = False
html_sidebars = {"docs/index": [], "docs/getting-started": []}
html_theme_options = {
    "navbar_align": "left",
    "secondary_sidebar_items": ["page-toc"],
    "show_toc_level": 2,
    "footer_start": [],
    "footer_end": ["sphinx-version", "theme-version"],
}
copybutton_exclude = ".linenos, .gp, .go"
