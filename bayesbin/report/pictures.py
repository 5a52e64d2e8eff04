"""The package's own pictures, as images to embed.

Each panel is an image of its own, so that panels wrap on a narrow screen and keep their size.
"""

import warnings
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from bayesbin.model import Fit, Posterior
from bayesbin.plots.checks import panel_count
from bayesbin.plots.effects import contrasting, plot_effects
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.comparison import PriorComparison

_MOST_DENSITIES, _MOST_PANELS, _MOST_ROWS = 6, 12, 40
# The browser sets the text, in any script, and the same fit gives the same bytes.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "bayesbin"}


@dataclass(frozen=True)
class Picture:
    source: str
    description: str
    is_wide: bool


def of_effects(effects: Effects) -> list[Picture]:
    count, names = len(contrasting(effects.measures)), effects.cell_names
    if len(names) == 1 and isinstance(effects.fit, Posterior):
        names = []
    bare = replace(effects, notes=())  # the page prints them beside the pictures
    return _drawn(lambda axes: plot_effects(bare, axes, 0.95), count, names)


def of_coefficients(fit: Fit) -> list[Picture]:
    count = len(fit.spec.marginal_priors)
    if isinstance(fit, Posterior) and count <= _MOST_DENSITIES:
        known = fit.sampler != "supplied"
        return _drawn(lambda axes: fit.plot(axes, kind="density", prior=known), count)
    return _drawn(lambda axes: fit.plot(axes, kind="forest"), 1, fit.spec.design.names)


def of_priors(comparison: PriorComparison) -> list[Picture]:
    if len(next(iter(comparison.effects.values())).labels) > 1:
        return []
    return _drawn(lambda axes: comparison.plot(axes, kind="density"), len(comparison.effects))


def of_check(check: Any) -> list[Picture]:
    names = list(check.table.group.unique()) if "group" in check.table else []
    return _drawn(check.plot, panel_count(check), names)


def _drawn(draw: Callable[[list[Axes]], Any], count: int, rows: Any = ()) -> list[Picture]:
    """`rows` are the labels of a forest, which needs room for them."""
    if count > _MOST_PANELS or len(rows) > _MOST_ROWS:
        return []
    margin = min(0.075 * max(map(len, rows), default=0), 6)
    is_wide = margin > 1.4
    size = 4.5 + margin if is_wide else 3.9, max(2.9, 1.2 + 0.28 * len(rows))
    with (
        style.context(["default", _SETTINGS]),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        # About glyphs that matplotlib's font lacks, or labels too long to lay out.
        warnings.simplefilter("ignore", UserWarning)
        axes = [Figure(size).add_subplot() for _ in range(count)]
        draw(axes)
        return [_embedded(one, is_wide) for one in axes]


def _embedded(ax: Axes, is_wide: bool) -> Picture:
    figure, image = ax.get_figure(root=True), BytesIO()
    assert figure is not None
    ax.tick_params(labelleft=True)
    # Laid out once here: an engine left on the figure would draw everything twice.
    TightLayoutEngine(pad=0.6).execute(figure)
    figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    words = ": ".join(filter(None, [ax.get_title(), ax.get_xlabel()])).replace(r"\$", "$")
    return Picture(
        f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}", words, is_wide
    )
