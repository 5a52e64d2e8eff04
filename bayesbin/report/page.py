"""One self-contained page on a whole analysis."""

from pathlib import Path
from typing import Any

import jinja2

from bayesbin.io.atomic import write_whole
from bayesbin.io.rounding import formatted, is_figure
from bayesbin.model import Fit
from bayesbin.report.destination import destination
from bayesbin.report.findings import gather
from bayesbin.report.paragraph import paragraph
from bayesbin.report.sections import sections
from bayesbin.results.display import printed


def write_report(fit: Fit, path: str | Path, exposure: str | None, options: dict[str, Any]) -> Path:
    path, found = destination(path), gather(fit, exposure, options)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesbin.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(formatted=formatted, is_figure=is_figure)
    page = environment.get_template("page.html").render(
        formula=fit.spec.formula,
        title=printed(fit).title,
        warnings=found.warnings,
        failed=found.failed,
        paragraph=paragraph(found),
        sections=sections(found),
    )
    write_whole(path, page.encode(errors="replace"))
    return path
