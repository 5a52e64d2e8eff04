"""Results for other people: `fit.report(path)` writes a page, and these export any table."""

from bayesbin.io.export import to_csv, to_markdown

__all__ = ["to_csv", "to_markdown"]
