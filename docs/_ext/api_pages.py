"""Write docs/api/: a page for each name in `bayesbin.__all__`, and in its subpackages' `__all__`.

The pages hold only directives. Their text comes from the docstrings.
"""

import inspect
import shutil
from collections import Counter
from functools import cached_property
from pathlib import Path

import bayesbin

KINDS = ["Functions", "Classes", "Errors and warnings"]
PROPERTIES = (property, cached_property)


def exports(module):
    return {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}


def kind(thing):
    if not inspect.isclass(thing):
        return "Functions"
    return "Errors and warnings" if issubclass(thing, Exception) else "Classes"


def members(cls):
    """The public methods and properties, with those inherited within the package."""
    docstrings = {}
    for base in reversed(cls.__mro__):
        if base.__module__.partition(".")[0] != "bayesbin":
            continue
        for name, member in vars(base).items():
            member = getattr(member, "__func__", member)
            if (inspect.isfunction(member) or isinstance(member, PROPERTIES)) and member.__doc__:
                docstrings[name] = member.__doc__
    return sorted(
        name
        for name, docstring in docstrings.items()
        if not name.startswith("_") and ":meta private:" not in docstring
    )


def heading(text, rule="="):
    return f"{text}\n{rule * len(text)}\n"


def directive(name, argument="", options=(), content=()):
    lines = [f".. {name}:: {argument}".rstrip(), *(f"   {option}" for option in options), ""]
    return "\n".join([*lines, *(f"   {line}" for line in content), ""])


def object_page(path, thing):
    module, name = path.rsplit(".", 1)
    parts = [heading(path.replace("bayesbin", "bb", 1)), directive("currentmodule", module)]
    if not inspect.isclass(thing):
        return [*parts, directive("autofunction" if callable(thing) else "autodata", name)]
    # Users receive a result and do not build it, so a class without parameters shows no signature.
    signature = "" if "\nParameters\n" in (inspect.getdoc(thing) or "") else "()"
    auto = "autoexception" if issubclass(thing, Exception) else "autoclass"
    parts.append(directive(auto, name + signature))
    if listed := members(thing):
        table = [f"~{name}.{member}" for member in listed]
        parts.append(directive("rubric", "Methods and properties"))
        parts.append(directive("autosummary", options=[":nosignatures:"], content=table))
        for member in listed:
            is_method = not isinstance(getattr(thing, member), PROPERTIES)
            parts.append(
                directive("automethod" if is_method else "autoproperty", f"{name}.{member}")
            )
    return parts


def module_page(module, homes):
    """A table of the module's names. One that is documented elsewhere gets a link."""
    name = module.__name__
    parts = [heading(name.replace("bayesbin", "bb", 1)), directive("automodule", name)]
    things = {path: thing for path, thing in exports(module).items() if not inspect.ismodule(thing)}
    own = [path for path, thing in things.items() if homes[id(thing)] == path]
    for title in KINDS:
        if names := [path.rsplit(".", 1)[1] for path in own if kind(things[path]) == title]:
            options = [":toctree:", ":nosignatures:"]
            parts += [heading(title, "-"), directive("autosummary", "", options, names)]
    if shared := [homes[id(thing)] for path, thing in things.items() if path not in own]:
        links = ", ".join(f":py:obj:`~{path}`" for path in shared)
        parts.append(f"Also importable from here: {links}.\n")
    return parts


def write_pages(app, config):
    modules = [bayesbin, *filter(inspect.ismodule, exports(bayesbin).values())]
    things, homes = {}, {}
    for module in modules:
        for path, thing in exports(module).items():
            if not inspect.ismodule(thing) and homes.setdefault(id(thing), path) == path:
                things[path] = thing

    # A function and its result class may differ only in case, which some file systems ignore.
    spellings = Counter(path.lower() for path in things)
    files = {
        path: f"{path}-class" if spellings[path.lower()] > 1 and inspect.isclass(thing) else path
        for path, thing in things.items()
    }
    config.autosummary_filename_map = files
    config.numpydoc_xref_aliases.update(
        {path.rsplit(".", 1)[1]: path for path, thing in things.items() if inspect.isclass(thing)}
    )

    pages = {files[path]: object_page(path, thing) for path, thing in things.items()}
    pages |= {module.__name__: module_page(module, homes) for module in modules}
    folder = Path(app.confdir, "api")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file, parts in pages.items():
        (folder / f"{file}.rst").write_text("\n".join(parts), "utf-8")
    subpackages = [module.__name__ for module in modules]
    introduction = "Every public name, from its docstring. ``bb`` is ``import bayesbin as bb``.\n"
    contents = directive("toctree", options=[":maxdepth: 1"], content=subpackages)
    index = [heading("API reference"), introduction, contents]
    (folder / "index.rst").write_text("\n".join(index), "utf-8")


def setup(app):
    app.connect("config-inited", write_pages, priority=400)  # before numpydoc reads its aliases
    return {"parallel_read_safe": True}
