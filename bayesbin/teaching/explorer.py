"""The picture of prior, likelihood and posterior, with sliders."""

import warnings
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from bayesbin.errors import BayesbinError, BayesbinWarning
from bayesbin.model import Fit, Model
from bayesbin.plots.style import panels, text
from bayesbin.plots.updating import add_key, draw_updating, heading
from bayesbin.priors.distributions import Normal
from bayesbin.teaching.sources import SIZES, Choices, CourseSource, ModelSource, Scene

if TYPE_CHECKING:
    import ipywidgets

_INCHES, _DOTS, _PIXELS = (7.2, 3.4), 150, 760


def explore(model: Model | Fit | None = None) -> "ipywidgets.VBox":
    """Show a prior, a likelihood and a posterior in a notebook, with sliders on the prior.

    The prior is normal, on the exposure's average effect on the link's scale. It needs ipywidgets,
    which the `explore` extra installs.

    Parameters
    ----------
    model : Model or Fit, optional
        A model with an exposure, to explore priors on its data. By default the course's example,
        which also has a slider for the sample size and a button for new data.

    Returns
    -------
    ipywidgets.VBox
        The widget. It shows when it is the last line of a cell.

    Examples
    --------
    >>> import bayesbin as bb
    >>> widget = bb.explore()
    >>> widget = bb.explore(bb.logistic("outcome ~ rx", bb.load_data("indo_rct")))
    """
    try:
        import ipywidgets
    except ImportError:
        raise BayesbinError(
            "explore() needs ipywidgets for its sliders. Run `pip install ipywidgets`, or "
            '`pip install ".[explore]"` in a clone of bayesbin, and then restart Jupyter. '
            "fit.plot_updating() draws the same picture without it."
        ) from None
    model = model.model if isinstance(model, Fit) else model
    if not (model is None or isinstance(model, Model)):
        raise BayesbinError(
            "explore() takes a model, such as bb.logistic('y ~ a', data), or nothing for the "
            f"course's example. This is a {type(model).__name__}."
        )
    # Every warning is also a note under the picture, and would pile up as the sliders move.
    with warnings.catch_warnings(action="ignore", category=BayesbinWarning):
        return _Explorer(ipywidgets, CourseSource() if model is None else ModelSource(model)).box


class _Explorer:
    def __init__(self, widgets: Any, source: CourseSource | ModelSource) -> None:
        self.source, self.data_seed, self.is_adjusting = source, 0, False
        self.figure = Figure(_INCHES, _DOTS)
        self.figure.subplots_adjust(0.03, 0.15, 0.97, 0.9)
        (self.ax,) = panels(self.figure.subplots())
        self.canvas = FigureCanvasAgg(self.figure)

        def slider(kind: Any, description: str, **options: Any) -> Any:
            return kind(description=description, layout={"width": "420px"}, **options)

        def menu(description: str, options: Any, value: Any) -> Any:
            layout = {"width": "270px"}
            return widgets.Dropdown(
                description=description, options=options, value=value, layout=layout
            )

        self.size = slider(widgets.SelectionSlider, "Sample size", options=SIZES, value=100)
        self.mean = slider(widgets.FloatSlider, "Prior mean")
        self.sd = slider(widgets.FloatSlider, "Prior SD")
        self.link = menu("Link", source.links, source.link)
        self.measure = menu("Measure", source.measures, source.measure)
        self.contrast = menu("Contrast", [(c, j) for j, c in enumerate(source.contrasts)], 0)
        new_data = widgets.Button(description="New data", layout={"margin": "2px 0 0 90px"})
        self.picture = widgets.Image(format="png", layout={"width": f"{_PIXELS}px"})
        self.caption = widgets.HTML(layout={"max_width": f"{_PIXELS}px"})

        sliders = [self.size] * source.is_simulated + [self.mean, self.sd]
        menus = [one for one in (self.link, self.measure, self.contrast) if len(one.options) > 1]
        columns = [widgets.VBox(sliders), widgets.VBox(menus + [new_data] * source.is_simulated)]
        controls = widgets.HBox(columns, layout={"flex_flow": "row wrap"})
        self.box = widgets.VBox([controls, self.picture, self.caption])

        self._place_sliders(source.prior, exactly=True)
        self._show()
        for control in (*sliders, *menus):
            control.observe(self._changed, "value")
        new_data.on_click(self._new_data)

    def _place_sliders(self, prior: Normal, exactly: bool = False) -> None:
        """Give the sliders the range that suits the link and the contrast, and this prior."""
        self.placed_for = self.link.value, self.contrast.value
        reach = self.source.reach(*self.placed_for)
        most = 1.001 * min(reach / 50, prior.sigma)
        steps = 10.0 ** (power := int(np.floor(np.log10(most)))) * np.array([1, 2, 5])
        step = steps[steps <= most].max()

        def on_a_step(value: float) -> float:
            return float(np.round(step * np.round(value / step), -power))

        mean, sd = (x if exactly else on_a_step(x) for x in (prior.mu, prior.sigma))
        end, widest = (on_a_step(max(reach, x + step)) for x in (abs(mean), sd))
        self.is_adjusting = True
        for control, *values in (self.mean, -end, end, mean), (self.sd, step, widest, sd):
            # Sent one by one, a new range would make the browser answer with the old value.
            with control.hold_sync(), control.hold_trait_notifications():
                control.min, control.max, control.value = values
                control.step, control.readout_format = step, f".{max(-power, 0)}f"
        self.is_adjusting = False

    def _new_data(self, _: Any) -> None:
        self.data_seed += 1
        self._changed(None)

    def _changed(self, _: Any) -> None:
        if self.is_adjusting:
            return
        try:
            with warnings.catch_warnings(action="ignore", category=BayesbinWarning):
                link, contrast = self.link.value, self.contrast.value
                if (link, contrast) != self.placed_for:
                    # Another link has other units, and the prior keeps about its meaning in them.
                    reach, (old_link, _) = self.source.reach, self.placed_for
                    ratio = reach(link, contrast) / reach(old_link, contrast)
                    self._place_sliders(Normal(ratio * self.mean.value, ratio * self.sd.value))
                self._show()
        except BayesbinError as error:
            # The last picture would pass for the answer to these settings.
            self.picture.layout.visibility = "hidden"
            self.caption.value = _paragraphs([str(error)])

    def _show(self) -> None:
        prior, link = Normal(self.mean.value, self.sd.value), self.link.value
        menus = link, self.measure.value, self.contrast.value
        scene = self.source.scene(prior, Choices(*menus, self.size.value, self.data_seed))
        self.picture.value, self.picture.layout.visibility = self._png(scene), "visible"
        on = f"{self.source.subject}, on the scale of the {link} link"
        said = f"{scene.data} The prior is Normal({prior.mu:.3g}, {prior.sigma:.3g}) for {on}."
        self.caption.value = _paragraphs([said, *dict.fromkeys(scene.updating.notes)])

    def _png(self, scene: Scene) -> bytes:
        # Clearing the axes would take longer than all the statistics.
        for artist in [*self.ax.lines, *self.ax.collections]:
            artist.remove()
        if not scene.updating.subject.measure.log_scale:
            self.ax.set_xscale("linear")
        add_key(self.ax, draw_updating(self.ax, scene.updating, scene.view, scene.truth))
        self.ax.set_title(text(heading(scene.updating, ";  ")), size="medium", y=1.02)
        self.canvas.print_png(buffer := BytesIO(), pil_kwargs={"compress_level": 1})
        return buffer.getvalue()


def _paragraphs(sentences: list[str]) -> str:
    style = 'style="line-height: 1.4; margin: 0 0 0.4em"'
    return "".join(f"<p {style}>{escape(sentence)}</p>" for sentence in sentences)
