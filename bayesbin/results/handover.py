"""Conveniences on a fit whose work is done in the layers above it, imported when called."""

from pathlib import Path
from typing import Any


class Handover:
    def plot(self: Any, ax: Any = None, **options: Any) -> Any:
        """Draw the coefficients. Returns the axes."""
        from bayesbin.plots.coefficients import plot_coefficients

        return plot_coefficients(self, ax, **options)

    def check(self: Any, **options: Any) -> Any:
        """Run the model checks that apply, and say in plain words what is wrong."""
        from bayesbin.checks.review import review

        return review(self, **options)

    def compare_priors(self: Any, priors: Any, exposure: str | None = None, **options: Any) -> Any:
        """The effects under several named priors. See `bb.sensitivity.compare_priors`."""
        from bayesbin.sensitivity.comparison import compare_priors

        return compare_priors(self, priors, exposure, **options)

    def power_scale(self: Any, exposure: str | None = None, **options: Any) -> Any:
        """How much the priors matter. See `bb.sensitivity.power_scale`."""
        from bayesbin.sensitivity.power import power_scale

        return power_scale(self, exposure, **options)

    def tipping_point(self: Any, exposure: str | None = None, **options: Any) -> Any:
        """How sceptical a prior must be to undo the result. See `bb.sensitivity.tipping_point`."""
        from bayesbin.sensitivity.tipping import tipping_point

        return tipping_point(self, exposure, **options)

    def report(self: Any, path: str | Path, **options: Any) -> Path:
        """Write one self-contained HTML page on the whole analysis. Returns its path."""
        from bayesbin.report.page import write_report

        return write_report(self, path, **options)

    def save(self: Any, path: str | Path) -> None:
        """Write one netCDF file, with only the columns that the model uses. See `bb.load`."""
        from bayesbin.storage import save

        save(self, path)
