"""Conveniences on a fit whose work is done in the layers above it, imported when called."""

from pathlib import Path
from typing import Any


class Handover:
    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the coefficients. Returns the axes."""
        from bayesbin.plots.coefficients import plot_coefficients

        return plot_coefficients(self, ax, **options)

    def check(self, **options: Any) -> Any:
        """Run the model checks that apply, and say in plain words what is wrong."""
        from bayesbin.checks.review import review

        return review(self, **options)

    def report(self, path: str | Path, **options: Any) -> Path:
        """Write one self-contained HTML page on the whole analysis. Returns its path."""
        from bayesbin.report.page import write_report

        return write_report(self, path, **options)

    def save(self, path: str | Path) -> None:
        """Write one netCDF file, with only the columns that the model uses. See `bb.load`."""
        from bayesbin.storage import save

        save(self, path)
