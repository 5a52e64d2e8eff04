"""Pictures of several results at once. Every single result draws itself, with `.plot()`."""

from bayesbin.plots.missing import missing_values
from bayesbin.plots.subgroup_forest import subgroups
from bayesbin.plots.together import forest, links

__all__ = ["forest", "links", "missing_values", "subgroups"]
