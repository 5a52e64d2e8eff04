"""One self-contained page on a whole analysis."""

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from bayesbin.io.atomic import write_whole
from bayesbin.io.rounding import formatted, is_figure
from bayesbin.io.typesetting import html_table
from bayesbin.model import Fit
from bayesbin.report.destination import destination
from bayesbin.report.findings import Absent, Request, gather
from bayesbin.report.methods_paragraph import methods_paragraph
from bayesbin.report.results_paragraph import headline, results_paragraph
from bayesbin.report.sections import sections
from bayesbin.report.terms import outcome_in_words
from bayesbin.results.display import printed
from bayesbin.results.paper import PaperTable


def write_report(
    fit: Fit, path: str | Path, exposure: str | None, options: dict[str, Any], request: Request
) -> Path:
    path, found = destination(path), gather(fit, exposure, options, request)
    title = outcome_in_words(fit.spec, found.labels)
    if exposure := getattr(found.effects, "exposure", None):
        title += f", by {found.labels.variable(exposure)}"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesbin.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(formatted=formatted, is_figure=is_figure, typeset=_typeset)
    page = environment.get_template("page.html").render(
        title=title if request.title is None else str(request.title),
        subtitle=printed(fit).title,
        headline=headline(found),
        paper_table=None if isinstance(found.paper_table, Absent) else found.paper_table,
        warnings=found.warnings,
        failed=found.failed,
        methods=methods_paragraph(found),
        results=results_paragraph(found),
        sections=sections(found),
    )
    write_whole(path, page.encode(errors="replace"))
    return path


def _typeset(table: PaperTable) -> Markup:
    """As it pastes into a word processor. Warnings stay in their box."""
    return Markup(html_table(table.title, table.table, getattr(table, "footnotes", table.notes)))
