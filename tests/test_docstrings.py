"""Everything public has a NumPy-style docstring that passes numpydoc's validation."""

import inspect
from functools import cached_property

import pytest
from numpydoc.docscrape import get_doc_object
from numpydoc.validate import Validator, validate

import bayesbin as bb

IGNORED = {
    "ES01",  # a summary line is often explanation enough
    "SA01",  # related calls are named in the text, and grouped in the reference
}
IGNORED_FOR_PROPERTIES = {"EX01"}  # the example is their class's
HIDDEN = ":meta private:"
PROPERTY = property | cached_property


def documented(cls, name):
    """A member as bayesbin defines it. An override without a docstring has the one it inherits."""
    defined = [
        vars(base)[name]
        for base in cls.__mro__
        if name in vars(base) and base.__module__.partition(".")[0] == "bayesbin"
    ]
    members = [getattr(member, "__func__", member) for member in defined]
    members = [one for one in members if inspect.isfunction(one) or isinstance(one, PROPERTY)]
    return next((one for one in members if one.__doc__), members[0] if members else None)


def walk(name, thing):
    yield name, thing
    if inspect.ismodule(thing):
        for member in thing.__all__:
            yield from walk(f"{name}.{member}", getattr(thing, member))
    elif inspect.isclass(thing):
        for member in dir(thing):
            if member.startswith("_"):
                continue
            found = documented(thing, member)
            if found is not None and HIDDEN not in (found.__doc__ or ""):
                yield f"{name}.{member}", found


def public():
    """Each public object once, under the first name that leads to it."""
    names = {}
    for name, thing in walk("bb", bb):
        names.setdefault(thing, name)
    return {name: thing for thing, name in names.items()}


def is_received(thing):
    """Whether this is a class that users do not build, and which lists Attributes instead."""
    sections = Validator(get_doc_object(thing)).section_titles if inspect.isclass(thing) else []
    return "Attributes" in sections and "Parameters" not in sections


def errors(thing):
    if inspect.ismodule(thing):  # numpydoc cannot validate one that only imports names
        return {} if thing.__doc__ else {"GL08": "The module has no docstring"}
    ignored = set(IGNORED)
    if isinstance(thing, PROPERTY):
        ignored |= IGNORED_FOR_PROPERTIES
        # numpydoc cannot find the source of a cached property.
        thing = property(thing.func) if isinstance(thing, cached_property) else thing
    elif is_received(thing):
        ignored.add("PR01")  # its constructor's parameters are not for users
    found = validate(get_doc_object(thing))["errors"]
    return {code: message for code, message in found if code not in ignored}


PUBLIC = public()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_passes_validation(name):
    assert errors(PUBLIC[name]) == {}


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if is_received(thing)])
def test_the_listed_attributes_exist(name):
    cls = PUBLIC[name]
    known = {*dir(cls), *(key for base in cls.__mro__ for key in inspect.get_annotations(base))}
    entries = get_doc_object(cls)["Attributes"]
    assert {part for entry in entries for part in entry.name.split(", ")} <= known


def test_the_walk_reaches_methods_and_properties_and_skips_hidden_ones():
    reached = set(PUBLIC.values())
    assert {bb.Effects.nnt, bb.Effects.to_csv, bb.Effects.draws, bb.checks.Check.passed} <= reached
    assert not {bb.Normal.standard, bb.HalfNormal.standard} & reached


def test_a_summary_alone_is_not_enough_for_a_function():
    def double(x):
        """Double a number."""
        return 2 * x

    assert set(errors(double)) == {"PR01", "RT01", "EX01"}


@pytest.mark.parametrize(
    "name", [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)]
)
def test_every_option_is_a_named_parameter(name):
    # Thresholds are keyed by measure, and the measures' names differ with the outcome.
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    kinds = {parameter.kind for parameter in parameters if parameter.name != "thresholds"}
    assert inspect.Parameter.VAR_KEYWORD not in kinds
