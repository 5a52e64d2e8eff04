"""Fits and effects as users meet them: labels, summaries and printing."""
