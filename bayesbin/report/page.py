"""One self-contained page on a whole analysis."""

from pathlib import Path
from typing import Any

import jinja2

from bayesbin.io.atomic import write_whole
from bayesbin.io.rounding import formatted, is_figure
from bayesbin.model.solutions.solution import Fit
from bayesbin.report.destination import destination
from bayesbin.report.findings import gather
from bayesbin.report.paragraph import paragraph
from bayesbin.report.sections import sections
from bayesbin.report.template import TEMPLATE


def write_report(fit: Fit, path: str | Path, exposure: str | None = None, **options: Any) -> Path:
    """Write the page of `fit.report`, and return its path. `options` are those of `fit.effects`.

    >>> import bayesbin as bb, pathlib, tempfile
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = fit.report(pathlib.Path(folder, "trial.html")).read_text("utf-8")
    >>> "the risk ratio was 0.540" in page
    True
    """
    path, found = destination(path), gather(fit, exposure, options)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(formatted=formatted, is_figure=is_figure)
    page = environment.from_string(TEMPLATE).render(
        formula=fit.model.formula,
        title=fit.sheet().title,
        warnings=found.warnings,
        failed=found.failed,
        paragraph=paragraph(found),
        sections=sections(found),
    )
    write_whole(path, page.encode(errors="replace"))
    return path
