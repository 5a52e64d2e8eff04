"""Write docs/api.md from the docstrings. Run `python docs/make_api.py` after changing one."""

import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

from bayesbin.results.ml import MaximumLikelihood
from bayesbin.results.posterior import Posterior

import bayesbin as bb
from bayesbin.results.curve import Curve
from bayesbin.results.display import Shown

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

Made from the docstrings by `python docs/make_api.py`. `help(bb.Model)` shows the same text in a
session. Examples assume `import bayesbin as bb`, and may call the entry itself by its bare name.
"""
MODULES = ["checks", "classical", "plots", "report", "sensitivity", "simulation"]
# Each class, what the manual calls one, and its members that are for users.
CLASSES = {
    "Models": (
        bb.Model,
        "model",
        "fit fit_ml sample_prior to_pymc from_draws priors prior_summary with_priors",
    ),
    "Every fit": (
        bb.Fit,
        "fit",
        "summary notes effects conditional_effects group_effects predict curve slopes "
        "attributable_fraction individual_effects plot check report save",
    ),
    "Posteriors": (
        Posterior,
        "fit",
        "summary sampler diagnostics random_seed idata compare_priors power_scale tipping_point",
    ),
    "Maximum-likelihood fits": (
        MaximumLikelihood,
        "fit",
        "summary on_boundary separated log_likelihood deviance aic",
    ),
    "Effects": (
        bb.Effects,
        "effects",
        "summary draws probability p_values nnt e_value modification plot",
    ),
    "Curves": (Curve, "curve", "plot"),
    "Every result": (Shown, "result", "to_csv to_markdown"),
}


def signature(thing):
    """The arguments and their defaults, without the types."""
    if isinstance(thing, property | cached_property) or (
        inspect.isclass(thing) and (issubclass(thing, Exception) or thing in (bb.Fit, bb.Effects))
    ):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def described(thing):
    """The docstring, with its examples fenced."""
    text = inspect.getdoc(thing).replace(">>> import bayesbin as bb\n", "")
    return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text, flags=re.MULTILINE) + "\n"


def entry(name, thing):
    call = f"`{name}{arguments}`\n\n" if (arguments := signature(thing)) else ""
    return f"### {name}\n\n{call}{described(thing)}"


def page():
    top = [name for name in bb.__all__ if not inspect.ismodule(getattr(bb, name))]
    sections = {"bb": [entry(f"bb.{name}", getattr(bb, name)) for name in top]}
    for title, (owner, called, members) in CLASSES.items():
        sections[title] = [entry(f"{called}.{n}", getattr(owner, n)) for n in members.split()]
    for name in MODULES:
        module = import_module(f"bayesbin.{name}")
        prefix = f"bb.{name}"
        sections[prefix] = [described(module)] + [
            f"### {prefix}.{member}\n\nThe same as `bb.{member}`.\n"
            if member in top and getattr(bb, member) is getattr(module, member)
            else entry(f"{prefix}.{member}", getattr(module, member))
            for member in module.__all__
        ]
    contents = "".join(
        f"- [{title}](#{title.lower().replace('.', '').replace(' ', '-')})\n" for title in sections
    )
    body = [text for title, parts in sections.items() for text in (f"## {title}\n", *parts)]
    return "\n".join([INTRODUCTION, contents, *body])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
